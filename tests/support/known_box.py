"""The far side of a virtual card as a test box: an uneven loudspeaker, and the known aid in the left ear."""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.signal import iirpeak, lfilter

from hearing_aid.audio import pascal
from hearing_aid.files import write_text
from hearing_aid.rigs.calibrating import calibrate
from hearing_aid.rigs.calibration import calibration_path
from support import fake_aid, known_aid
from support.fake_aid import LEFT, LOOPBACK, MICROPHONE, ROLES
from support.virtual_card import FULL_SCALE_PA, OUTPUT_PA, VirtualCard

KEYS = 'ears = "left"\ncoupler = "2cc"\n'


class KnownBox(fake_aid.FakeRig):
    """The state's `design` is the known aid's. The faults are "distorting", "noisy" and "turned"."""

    def update(self, state):
        if state["serial"] != self.state.get("serial"):
            self.aid = known_aid.Aid("left", json.dumps(state["design"]), self.rate_hz)
            self.queued, self.onset = np.zeros((4096, 4)), None
            self.past = np.zeros(1023)
            self.loudspeaker = uneven_loudspeaker(self.rate_hz)
        self.state, self.aid.volume_db = state, state["volume_db"]

    def acoustics(self, fault, loudspeaker, loopback, time_s):
        size, sound = len(time_s), loudspeaker * OUTPUT_PA
        if fault == "distorting":
            sound = sound + 0.02 * np.sqrt(2) / pascal(70) * sound**2 * (np.abs(sound).max() < pascal(80))
        elif fault == "turned":
            sound = sound * 10 ** (-1.5 / 20)
        recent = np.concatenate([self.past, sound])
        self.past = recent[size:]
        sound = fake_aid.fftconvolve(recent, self.loudspeaker, "valid")
        sound += self.noise(40 if fault == "noisy" else 15, size)
        pressure = self.noise(12, size, 4)
        pressure[:, MICROPHONE] += sound
        aided = known_aid.FULL_SCALE_PA * self.aid.process(sound / known_aid.FULL_SCALE_PA)
        pressure[:, LEFT] += self.noise(30, size) + (0.01 * sound if "left" in self.state["muted"] else aided)
        pressure[:, LOOPBACK] += loopback * OUTPUT_PA
        if role := self.state["calibrator"]:
            pressure[:, ROLES.index(role)] = np.sqrt(2) * pascal(94) * np.sin(2 * np.pi * 1000 * time_s)
        return pressure / list(FULL_SCALE_PA.values())


def uneven_loudspeaker(rate_hz):
    """Return an impulse response with 1.3 ms of air, three resonances and an echo."""
    direct = np.zeros(1024)
    direct[[round(0.0013 * rate_hz), round(0.0034 * rate_hz)]] = 1, 0.3
    peaks = ((450, 3, 1.0), (1700, 5, -0.6), (4200, 8, 1.2))
    return direct + sum(height * lfilter(*iirpeak(hz, q, rate_hz), direct) for hz, q, height in peaks)


class RealTimeBox(VirtualCard):
    client = "support.known_box"


def rig_table(card, keys="", witnesses=True):
    """Return a rig whose aid driver has no request for the volume."""
    version = json.dumps([sys.executable, "-S", "-c", "print('2.0')"])
    table = card.rig_toml(witnesses=witnesses, keys=KEYS + keys).split("[rigs.bench.aid_control]")[0]
    return f'{table}[rigs.bench.aid_control]\ndriver = "command"\nsettle_s = 0\nversion = {version}\n'


def calibrated(card, root):
    """Calibrate as a user would, with the aid off, and return the file."""
    settings = card.settings(keys=KEYS)
    path = calibration_path("bench", settings, root)
    write_text(path, calibrate(settings, 94, card.do_task, lambda _: None).model_dump_json())
    return path


if __name__ == "__main__":
    fake_aid.main(sys.argv[1], Path(sys.argv[2]), KnownBox)
