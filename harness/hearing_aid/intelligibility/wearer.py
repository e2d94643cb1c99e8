"""A simulated wearer, who turns the volume to where speech is clearest, short of discomfort."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from hearing_aid.audio import REFERENCE_PA, Audio, pascal, rms
from hearing_aid.intelligibility.audibility import THIRD_OCTAVES, band_audibility, decibels
from hearing_aid.intelligibility.audiogram import Audiogram

RATE_HZ = 20_000
WINDOW_SAMPLES = 640
"""Long enough to resolve the lowest third octave."""
FRAMES_PER_S = 2 * RATE_HZ / WINDOW_SAMPLES
BIN_HZ = RATE_HZ / WINDOW_SAMPLES
GAINS_DB = np.arange(0, 100.1, 0.5)


def power_density(sound: Audio, window_samples: int = WINDOW_SAMPLES) -> np.ndarray:
    """Return the power per hertz re 20 µPa of mono sound in pascal, shaped (frames, bins)."""
    window = np.hanning(window_samples).astype(np.float32)
    frames = sliding_window_view(sound.resampled(RATE_HZ).samples[:, 0], window_samples)[
        :: window_samples // 2
    ]
    scale = 2 / (RATE_HZ * float(window @ window) * REFERENCE_PA**2)
    return np.square(np.abs(scipy.fft.rfft(frames * window))) * scale


def in_third_octaves(density: np.ndarray) -> np.ndarray:
    """The mean over each band, along the last axis. A bin on an edge is shared."""
    bin_edges_hz = (np.arange(density.shape[-1] + 1) - 0.5) * BIN_HZ
    upper_hz, width_hz = THIRD_OCTAVES.upper_hz, THIRD_OCTAVES.width_hz
    overlap_hz = np.diff(np.clip(bin_edges_hz[:, None], upper_hz - width_hz, upper_hz), axis=0)
    return density @ (overlap_hz / width_hz).astype(np.float32)


@dataclass(frozen=True)
class Situation:
    """Speech in noise at the head: long-term spectrum levels in third octaves, and the level of both."""

    speech_db: np.ndarray
    noise_db: np.ndarray
    level_db_spl: float

    @classmethod
    def of(cls, speech: Audio, noise: Audio, level_db_spl: float) -> Situation:
        speech_db, noise_db = (
            decibels(in_third_octaves(power_density(s).mean(axis=0))) for s in (speech, noise)
        )
        return cls(speech_db, noise_db, level_db_spl)

    def at_level(self, level_db_spl: float) -> Situation:
        change_db = level_db_spl - self.level_db_spl
        return Situation(self.speech_db + change_db, self.noise_db + change_db, level_db_spl)


@dataclass(frozen=True)
class Wearer:
    audiogram: Audiogram
    minds_loudness: bool = True

    @property
    def comfort_db_spl(self) -> float:
        """The highest long-term level that the wearer accepts. The rule is not measured on listeners."""
        return 85 + 0.4 * float(self.audiogram.at([500, 1000, 2000]).mean())

    def sii(self, situation: Situation, gain_db: ArrayLike) -> np.ndarray:
        """Return the SII with this flat gain, or with each of several."""
        gain = np.asarray(gain_db, dtype=float)[..., None]
        thresholds = self.audiogram.at(THIRD_OCTAVES.centre_hz)
        audibility = band_audibility(
            THIRD_OCTAVES, situation.speech_db + gain, situation.noise_db + gain, thresholds
        )
        return audibility @ THIRD_OCTAVES.importance

    def preferred_gain_db(self, situation: Situation) -> float:
        gains_db = np.unique(self._comfortable_db(situation, GAINS_DB))
        return float(gains_db[self.sii(situation, gains_db).argmax()])

    def sii_lost(self, situation: Situation, wanted_db: float, applied_db: ArrayLike) -> np.ndarray:
        """Return the SII that the applied gain loses. Gain above the comfort limit does not count."""
        wanted, applied = (self._comfortable_db(situation, gain_db) for gain_db in (wanted_db, applied_db))
        return self.sii(situation, wanted) - self.sii(situation, applied)

    def _comfortable_db(self, situation: Situation, gain_db: ArrayLike) -> np.ndarray:
        most_db = max(self.comfort_db_spl - situation.level_db_spl, 0) if self.minds_loudness else np.inf
        return np.minimum(gain_db, most_db)


def mix(speech: Audio, noise: Audio, snr_db: float, level_db_spl: float) -> tuple[Audio, Audio, Audio]:
    """Return speech, noise and their sum, in pascal.

    The inputs have the same length and rate, and the sum has the given level.
    """
    parts = np.stack([speech.at_level(snr_db).samples, noise.at_level(0).samples])
    total = Audio(parts.sum(axis=0), speech.rate_hz)
    parts *= pascal(level_db_spl) / rms(total.samples)
    return Audio(parts[0], speech.rate_hz), Audio(parts[1], speech.rate_hz), total.at_level(level_db_spl)
