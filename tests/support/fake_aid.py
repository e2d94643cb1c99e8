"""The far side of the virtual card: a JACK client that is loudspeaker, aids, ears and reference microphone.

It takes its state from a JSON file, which it reads before every block. See virtual_card.py.
"""

import json
import signal
import sys
import threading
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve, lfilter

from hearing_aid.audio import pascal
from hearing_aid.audio.events import EARS
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.project.design import AidDesign
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import standard_acoustics
from hearing_aid.simulator.ear import Controls
from hearing_aid.simulator.loudspeaker import ways_to_ear
from hearing_aid.simulator.takes import built_in_loop
from support.virtual_card import FULL_SCALE_PA, OUTPUT_PA

ROLES = list(FULL_SCALE_PA)
LEFT, RIGHT, MICROPHONE, LOOPBACK = range(4)


class StreamedEar:
    """An aid in its room, a block at a time."""

    def __init__(self, ear, design, audiogram, rate_hz, rng):
        acoustics = standard_acoustics(audiogram, EARS.index(ear), rate_hz, rng)
        self.loop = built_in_loop(ear, design, audiogram, acoustics, rate_hz, 0)
        self.ways = ways_to_ear(acoustics, rate_hz)
        self.past = np.zeros(self.ways.shape[1] - 1, dtype=np.float32)

    def process(self, sound):
        recent = np.concatenate([self.past, sound], dtype=np.float32)
        self.past = recent[len(sound) :]
        return self.loop.process(fftconvolve(recent[None], self.ways, "valid", axes=1))


class FakeRig:
    def __init__(self, rate_hz):
        self.rate_hz = rate_hz
        self.rng = np.random.default_rng(0)
        self.state = {}
        self.position = 0
        self.tilt = np.zeros(1)
        self.queued = np.zeros((0, 4))

    def update(self, state):
        if state["serial"] != self.state.get("serial"):
            rng, design = np.random.default_rng(0), AidDesign(**state["design"])
            self.ears = [
                StreamedEar(ear, design, STANDARD_AUDIOGRAMS[name], self.rate_hz, rng)
                for ear, name in zip(EARS, state["audiograms"], strict=True)
            ]
            self.onset, self.struck, self.moved = None, False, 0
            self.queued = np.zeros((4096, 4))
        self.state = state
        self.set_controls()
        for movement in state["movements"][self.moved :]:
            for ear in self.ears:
                ear.loop.move(Movement(**movement, start_s=0))
        self.moved = len(state["movements"])

    def set_controls(self, dead=()):
        design = AidDesign(**self.state["design"])
        for loop in (ear.loop for ear in self.ears):
            loop.muted = loop.ear in (*design.dead_ears, *self.state["muted"], *dead)
            loop.aid.adjust(Controls(volume_db=self.state["volume_db"]))

    def noise(self, level_db_spl, *shape):
        return self.rng.standard_normal(shape) * pascal(level_db_spl)

    def process(self, loudspeaker, loopback):
        """Digital samples in, and the four inputs' digital samples out."""
        size = len(loudspeaker)
        if self.onset is None and loudspeaker.any():
            self.onset = self.position
        since_s = -1 if self.onset is None else (self.position - self.onset) / self.rate_hz
        due = self.state["at_s"] is None or 0 <= since_s - self.state["at_s"] < self.state["for_s"]
        fault = self.state["fault"] if due else None
        time_s = (self.position + np.arange(size)) / self.rate_hz
        self.position += size
        inputs = self.wiring(fault, self.acoustics(fault, loudspeaker, loopback, time_s), loudspeaker)
        return self.buffering(fault, np.clip(inputs, -1, 1))

    def acoustics(self, fault, loudspeaker, loopback, time_s):
        size = len(time_s)
        sound = loudspeaker * OUTPUT_PA
        if fault == "stimulus-low":
            sound = sound * 10 ** (-10 / 20)
        elif fault == "wrong-stimulus":
            sound = self.noise(70, size) * (np.sin(2 * np.pi * 2.3 * time_s) > 0)
        elif fault == "loudspeaker-off":
            sound = 0 * sound
        elif fault == "dull-loudspeaker":
            sound, self.tilt = lfilter([0.25], [1, -0.75], sound, zi=self.tilt)
        elif fault == "limiter":
            sound = np.tanh(sound / pascal(72)) * pascal(72)
        elif fault == "room-noise":
            sound = sound + self.noise(80, size)

        if self.state["fault"] == "aid-dies":
            self.set_controls(dead=["left"] if fault else [])
        pressure = self.noise(25, size, 4) + sound[:, None]
        if self.state["aids"] == "in":
            pressure[:, :2] = np.stack([ear.process(sound) for ear in self.ears], axis=1)
        if fault == "ear-hum":
            pressure[:, LEFT] += pascal(58) * np.sin(2 * np.pi * 250 * time_s)
        pressure[:, LOOPBACK] = loopback * OUTPUT_PA + self.noise(5, size)
        if role := self.state["calibrator"]:
            pressure[:, ROLES.index(role)] = np.sqrt(2) * pascal(94) * np.sin(2 * np.pi * 1000 * time_s)
        return pressure / list(FULL_SCALE_PA.values())

    def wiring(self, fault, inputs, loudspeaker):
        if fault == "left-unplugged":
            inputs[:, LEFT] = self.noise(15, len(inputs)) / FULL_SCALE_PA["left"]
        elif fault == "loopback-unplugged":
            inputs[:, LOOPBACK] = 0
        elif fault == "ears-muted":
            inputs[:, :2] = 0
        elif fault == "wired-through":
            inputs[:, :2] = loudspeaker[:, None]
        elif fault == "duplicated":
            inputs[:, RIGHT] = inputs[:, LEFT]
        elif fault == "swapped":
            inputs[:, :2] = inputs[:, [RIGHT, LEFT]]
        elif fault == "ear-gain":
            inputs[:, :2] *= 500
        elif fault == "crosstalk":
            inputs[:, :2] += 0.1 * inputs[:, [RIGHT, LEFT]]
        return inputs

    def buffering(self, fault, inputs):
        """A queue between converter and program, in which one block can go astray."""
        size, previous = len(inputs), self.queued[-len(inputs) :]
        if fault and fault.startswith("block-") and not self.struck:
            self.struck = True
            inputs = {
                "block-dropped": inputs[:0],
                "block-partly-dropped": inputs[256:],
                "block-repeated": np.vstack([inputs, inputs]),
                "block-stale": previous,
                "block-blank": 0 * inputs,
                "block-nan": np.nan * inputs,
            }[fault]
        out, self.queued = np.split(np.vstack([self.queued, inputs]), [size])
        return out


def main(server, state_path, kind=FakeRig):
    import jack

    client = jack.Client("card", servername=server, no_start_server=True, use_exact_name=True)
    sinks = [client.inports.register(name) for name in ("loudspeaker", "loopback_out")]
    sources = [client.outports.register(role) for role in ROLES]
    rig = kind(client.samplerate)
    stopped = threading.Event()
    sounded = state_path.with_name("sounded").open("wb", buffering=0)

    def process(loudspeaker, loopback):
        if (state := json.loads(state_path.read_text())) != rig.state:
            rig.update(state)
        if loudspeaker.any():
            sounded.write(b".")
        return rig.process(loudspeaker, loopback)

    @client.set_process_callback
    def _(frames):
        for port, samples in zip(sources, process(*(port.get_array() for port in sinks)).T, strict=True):
            port.get_array()[:] = samples

    process(np.zeros(client.blocksize), np.zeros(client.blocksize))  # Compiles the simulator.
    client.set_shutdown_callback(lambda *_: stopped.set())
    signal.signal(signal.SIGTERM, lambda *_: stopped.set())
    with client:
        print("ready", flush=True)
        stopped.wait()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
