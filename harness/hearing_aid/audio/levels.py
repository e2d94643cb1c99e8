"""Third-octave levels of what was played and what was heard, side by side in the stimulus's time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hearing_aid.audio import REFERENCE_PA, Audio
from hearing_aid.audio.events import FRAME_S, frame_count
from hearing_aid.audio.spectra import BIN_HZ, BINS, power_spectrogram
from hearing_aid.audio.stimulus import SILENCE_S, marker_spans_s

BANDS_HZ = np.array([250, 400, 500, 630, 800, 1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300])
_EDGES_HZ = [150, *1000 * 10 ** ((np.arange(len(BANDS_HZ)) - 4.5) / 10)]
_IN_BAND = np.digitize(np.arange(BINS) * BIN_HZ, _EDGES_HZ)[:, None] == 1 + np.arange(len(BANDS_HZ))
CLIPPED = 0.99
"""A sample this large, in digital full scale, has reached the converter's limit."""
FLOOR = 1e-15
"""Far below any microphone's noise, in pascal squared."""


def db(power: ArrayLike) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, FLOOR))


def db_spl(power: ArrayLike) -> np.ndarray:
    """Return the level of a mean square that is in pascal squared."""
    return db(np.divide(power, REFERENCE_PA**2))


def band_power(sound: Audio) -> np.ndarray:
    """Return the mean square, shaped (channels, frames, bands)."""
    return in_bands(power_spectrogram(sound))


def in_bands(power: np.ndarray) -> np.ndarray:
    """Sum a spectrogram's bins into the mean square of each band."""
    return power @ (_IN_BAND * np.float32(4 / 3)) + FLOOR


def frames_of(span_s: tuple[float, float]) -> slice:
    return slice(frame_count(span_s[0]), frame_count(span_s[1]))


def in_stimulus_time(values: np.ndarray, frames: int, lag_s: float, drift_ppm: float = 0) -> np.ndarray:
    """Return the recording's frames, along the first axis, that match this many of the stimulus."""
    picked = np.arange(frames) * (1 + drift_ppm * 1e-6) + lag_s / FRAME_S
    return values.take(np.rint(picked).astype(int), axis=0, mode="clip")


@dataclass(frozen=True)
class Levels:
    """One channel. `played` and `heard` are in pascal squared, shaped (frames, bands)."""

    played: np.ndarray
    heard: np.ndarray
    programme_s: tuple[float, float]

    @property
    def programme(self) -> slice:
        return frames_of(self.programme_s)

    @property
    def markers(self) -> list[slice]:
        return [frames_of(span_s) for span_s in marker_spans_s(self.programme_s)]

    @cached_property
    def noise(self) -> np.ndarray:
        """What is heard before the first marker. A click there does not count."""
        start_s = marker_spans_s(self.programme_s)[0][0]
        quiet = self.heard[frames_of((start_s - SILENCE_S + 0.02, start_s - 0.03))]
        return np.minimum(quiet.mean(axis=0), 3 * np.sort(quiet, axis=0)[len(quiet) // 2])

    @cached_property
    def marker_gains_db(self) -> np.ndarray:
        return np.array([self.gain_db(marker) for marker in self.markers])

    def gain_db(self, frames: slice) -> np.ndarray:
        """Return each band's gain. It is far below any real gain where noise hides the stimulus."""
        heard = self.heard[frames].mean(axis=0)
        above_noise = np.where(heard > 2 * self.noise, heard - self.noise, 0)
        return db(above_noise / self.played[frames].mean(axis=0))
