"""What a learner hears of a sound: Zhou's 18 CSII features, and ours, which need no clean reference."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from hearing_aid.audio import Audio
from hearing_aid.intelligibility import segments
from hearing_aid.intelligibility.audibility import THIRD_OCTAVES, band_audibility, decibels
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS, Audiogram
from hearing_aid.intelligibility.coherence import I3_OFFSET, I3_WEIGHTS, level_regions, region_levels_db
from hearing_aid.intelligibility.wearer import FRAMES_PER_S, in_third_octaves, power_density

BANDS = len(THIRD_OCTAVES.centre_hz)
DEPTH_FLOOR_DB = -40
LEVEL_COLUMN = 0


@dataclass(frozen=True)
class CoherentLevels:
    """Spectrum levels of speech and distortion, shaped (regions, third octaves)."""

    speech_db: np.ndarray
    distortion_db: np.ndarray

    @classmethod
    def of(cls, clean: Audio, noisy: Audio) -> CoherentLevels:
        """Unlike Kates and Arehart, Zhou et al. sort the segments by the energy of the noisy sound."""
        clean_cut, noisy_cut = (segments.cut(sound.samples[:, 0], sound.rate_hz) for sound in (clean, noisy))
        spectra = segments.Predictors(segments.spectra(clean_cut)), segments.spectra(noisy_cut)
        return cls(*region_levels_db(THIRD_OCTAVES, *spectra, level_regions(noisy_cut), noisy.rate_hz))

    def zhou_features(self, audiogram: Audiogram, gain_db: ArrayLike) -> np.ndarray:
        """Return the features of Zhou's equation 3, without band importance."""
        thresholds = audiogram.at(THIRD_OCTAVES.centre_hz)
        audibility = band_audibility(
            THIRD_OCTAVES, self.speech_db + gain_db, self.distortion_db + gain_db, thresholds
        )
        return np.exp(-(I3_OFFSET + I3_WEIGHTS @ audibility))


def modulation_and_level(sound: Audio) -> np.ndarray:
    """The level in dB SPL; then, per third octave, depth of syllabic modulation, share of the level, and
    three percentiles of the short-time level. Only the first number changes when the sound gets louder.
    """
    bands = in_third_octaves(power_density(sound))
    total = bands.mean(axis=0) @ THIRD_OCTAVES.width_hz
    # The floor keeps digital silence and the empty bands of a narrow-band file from standing out.
    bands = bands / total + 1e-9
    relative = bands / bands.mean(axis=0)
    envelope = np.sqrt(relative)
    rate_hz = np.fft.rfftfreq(len(envelope), 1 / FRAMES_PER_S)
    swing = np.abs(scipy.fft.rfft(envelope, axis=0, norm="forward")[(rate_hz >= 2) & (rate_hz <= 8)])
    depths_db = decibels(np.vstack([np.sum(swing**2, axis=0), np.percentile(relative, [10, 50, 90], axis=0)]))
    modulation_db, *percentiles_db = np.maximum(depths_db, DEPTH_FLOOR_DB)
    return np.hstack([decibels(total), modulation_db, decibels(bands.mean(axis=0)), *percentiles_db])


def with_audiogram(features: ArrayLike, audiogram: Audiogram) -> np.ndarray:
    return np.hstack([features, audiogram.at(STANDARD_AUDIOGRAMS["N1"].frequencies_hz)])
