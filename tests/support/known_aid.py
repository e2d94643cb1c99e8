"""An aid whose figures are known on paper. It is a Python build, and the aid behind a virtual card too."""

import json
from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load when they are used, which saves a second in most builds' processes.

from hearing_aid.audio import pascal

RATE_HZ, BLOCK, FULL_SCALE_PA = 24_000, 240, 20.0
TAPS = np.arange(-120, 121)
HOLD_MS = 5
"""Its level detector holds a peak for this long, which adds to the release time."""


@dataclass
class Design:
    gain_db: float = 30
    limit_db_spl: float = 115
    """It clips at the peak of a tone of this level."""
    square_percent: float = 0
    """The second harmonic that it makes of 70 dB SPL at its microphone."""
    noise_db_spl: float = 25
    """At its microphone, from 200 to 5000 Hz."""
    ratio: float = 1
    """Of compression, over 55 dB SPL. The gain in dB follows with these time constants."""
    attack_ms: float = 5
    release_ms: float = 50
    delay_ms: float = 2
    shift_hz: float = 0
    canceller_step: float = 0
    pole: float = 0
    """Of a first-order low-pass filter."""
    volume: str = "none"
    """It "serves" a request for the volume, "ignores" it, or has "none"."""


class Aid:
    def __init__(self, ear, settings, rate_hz=RATE_HZ):
        self.design, self.rate_hz = Design(**json.loads(settings or "{}")), rate_hz
        self.random = np.random.default_rng(len(ear))
        self.volume_db = self.cut_db = self.samples = 0
        self.recent = np.zeros(HOLD_MS * rate_hz // 1000)
        self.waiting = np.zeros(round(self.design.delay_ms * rate_hz / 1000))
        self.quadrature = np.sinc(TAPS / 2) * 1j**TAPS * np.hanning(len(TAPS))
        self.shifting, self.smoothing = np.zeros(240, dtype=complex), np.zeros(1)
        self.played, self.weights = np.zeros(BLOCK + 32), np.zeros(32)

    def request(self, text):
        if text == "program test":
            self.design.canceller_step = 0
            return True
        if text == "program test-box" and self.design.volume == "serves":
            raise ValueError("it expects only the volume")
        if self.design.volume == "serves":
            self.volume_db = float(text.removeprefix("volume "))
        return self.design.volume != "none" and text.startswith("volume")

    def process(self, microphone):
        design, sound = self.design, FULL_SCALE_PA * microphone.astype(float)
        noise_pa = pascal(design.noise_db_spl) * np.sqrt(self.rate_hz / 2 / 4800)
        sound = sound + noise_pa * self.random.standard_normal(len(sound))
        sound = self.cancelled(sound) if design.canceller_step else sound
        gain_db = design.gain_db + self.volume_db - (self.compression_db(sound) if design.ratio > 1 else 0)
        sound = sound + sound**2 * design.square_percent / 100 * np.sqrt(2) / pascal(70)
        sound = self.shifted(sound) if design.shift_hz else sound
        if pole := design.pole:
            sound, self.smoothing = scipy.signal.lfilter([1 - pole], [1, -pole], sound, zi=self.smoothing)
        peak_pa = np.sqrt(2) * pascal(design.limit_db_spl)
        sound = np.clip(sound * 10 ** (gain_db / 20), -peak_pa, peak_pa)
        sound, self.waiting = np.split(np.concatenate([self.waiting, sound]), [len(sound)])
        self.played = np.concatenate([self.played[-32:], sound])
        return sound / FULL_SCALE_PA

    def compression_db(self, sound):
        design, hold = self.design, len(self.recent)
        sizes = np.concatenate([self.recent, np.abs(sound)])
        self.recent = sizes[-hold:]
        peaks = scipy.ndimage.maximum_filter1d(sizes, hold, origin=(hold - 1) // 2)[hold + 7 :: 8]
        wanted_db = (1 - 1 / design.ratio) * np.maximum(20 * np.log10(peaks / np.sqrt(2) / pascal(55)), 0)
        attack, release = (
            -np.expm1(-8000 / self.rate_hz / ms) for ms in (design.attack_ms, design.release_ms)
        )
        cuts_db = [self.cut_db]
        for one in wanted_db.tolist():
            cuts_db.append(cuts_db[-1] + (one - cuts_db[-1]) * (attack if one > cuts_db[-1] else release))
        self.cut_db = cuts_db[-1]
        return np.interp(np.arange(len(sound)) / 8, np.arange(len(cuts_db)), cuts_db)

    def shifted(self, sound):
        """This delays the sound by 120 samples more."""
        self.shifting = np.concatenate([self.shifting[-240:], sound])
        analytic = np.convolve(self.shifting, self.quadrature, "valid")
        time_s = (self.samples + np.arange(len(sound))) / self.rate_hz
        self.samples += len(sound)
        return (analytic * np.exp(2j * np.pi * self.design.shift_hz * time_s)).real

    def cancelled(self, sound):
        """A block NLMS filter, which takes a tone for feedback."""
        heard = np.lib.stride_tricks.sliding_window_view(self.played[1:], 32)
        error = sound - heard @ self.weights
        power = np.sum(heard**2) + 10 ** (self.design.gain_db / 10) * 32 * np.sum(error**2)
        self.weights += self.design.canceller_step * (error @ heard) / (power + 1e-12)
        return error


def aid_table(name, more="", **design):
    return f"""
[aids.{name}]
audiogram = "N3"
{more}
[aids.{name}.build]
python = "known_aid:Aid"
rate_hz = {RATE_HZ}
block = {BLOCK}
settle_s = 0.2
settings = '{json.dumps(design)}'
"""
