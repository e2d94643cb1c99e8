"""The Speech Intelligibility Index, after ANSI S3.5-1997. Levels are free-field spectrum levels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hearing_aid.errors import HearingAidError


class BadInput(HearingAidError, ValueError):
    """Also the error that callers of a numerical function expect."""


@dataclass(frozen=True)
class Bands:
    centre_hz: np.ndarray
    upper_hz: np.ndarray
    width_hz: np.ndarray
    importance: np.ndarray
    normal_speech_db: np.ndarray
    internal_noise_db: np.ndarray


# fmt: off
_THIRDS_HZ = np.array([160, 200, 250, 315, 400, 500, 630, 800, 1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000,
                       6300, 8000])
THIRD_OCTAVES = Bands(  # Table 3
    centre_hz=_THIRDS_HZ,
    upper_hz=_THIRDS_HZ / 0.89,
    width_hz=_THIRDS_HZ * 10**-0.6353,
    importance=np.array([83, 95, 150, 289, 440, 578, 653, 711, 818, 844, 882, 898, 868, 844, 771, 527, 364,
                         185]) / 10_000,
    normal_speech_db=np.array([32.41, 34.48, 34.75, 33.98, 34.59, 34.27, 32.06, 28.3, 25.01, 23, 20.15, 17.32,
                               13.18, 11.55, 9.33, 5.31, 2.59, 1.13]),
    internal_noise_db=np.array([0.6, -1.7, -3.9, -6.1, -8.2, -9.7, -10.8, -11.9, -12.5, -13.5, -15.4, -17.7,
                                -21.2, -24.2, -25.9, -23.6, -15.8, -7.1]),
)
_FIELD_TO_EARDRUM_DB = (0, 0.5, 1, 1.4, 1.5, 1.8, 2.4, 3.1, 2.6, 3, 6.1, 12, 16.8, 15, 14.3, 10.7, 6.4, 1.8)

_CRITICAL_EDGES_HZ = np.array([100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720, 2000, 2320,
                               2700, 3150, 3700, 4400, 5300, 6400, 7700, 9500])
CRITICAL_BANDS = Bands(  # Table 1
    centre_hz=np.array([150, 250, 350, 450, 570, 700, 840, 1000, 1170, 1370, 1600, 1850, 2150, 2500, 2900,
                        3400, 4000, 4800, 5800, 7000, 8500]),
    upper_hz=_CRITICAL_EDGES_HZ[1:],
    width_hz=np.diff(_CRITICAL_EDGES_HZ),
    importance=np.array([103, 261, 419, *[577] * 14, 460, 343, 226, 110]) / 10_000,
    normal_speech_db=np.array([31.44, 34.75, 34.14, 34.58, 33.17, 30.64, 27.59, 25.01, 23.52, 22.28, 20.15,
                               18.29, 16.37, 13.8, 12.21, 11.09, 9.33, 5.84, 3.47, 1.78, -0.14]),
    internal_noise_db=np.array([1.5, -3.9, -7.2, -8.9, -10.3, -11.4, -12, -12.5, -13.2, -14, -15.4, -16.9,
                                -18.8, -21.2, -23.2, -24.9, -25.9, -24.2, -19, -11.7, -6]),
)
# fmt: on
SILENCE_DB = -200.0


def decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 10 ** (SILENCE_DB / 10)), dtype=float)


def field_to_eardrum_db(frequencies_hz: ArrayLike) -> np.ndarray:
    """Return the gain of an open ear, from a free field to the eardrum."""
    return np.interp(np.log(np.maximum(frequencies_hz, 1)), np.log(_THIRDS_HZ), _FIELD_TO_EARDRUM_DB)


def band_audibility(
    bands: Bands, speech_db: np.ndarray, noise_db: np.ndarray, threshold_db_hl: np.ndarray
) -> np.ndarray:
    """Audibility times level distortion, 0 to 1. Inputs are shaped (..., bands), and broadcast."""
    masker_db = np.maximum(speech_db - 24, noise_db)
    slope_db = -80 + 0.6 * (masker_db + 10 * np.log10(bands.width_hz))
    masking = np.broadcast_to(10 ** (noise_db / 10), masker_db.shape).copy()
    for lower, upper_hz in enumerate(bands.upper_hz[:-1]):
        octaves = 3.32 * np.log10(bands.centre_hz[lower + 1 :] / upper_hz)
        spread_db = masker_db[..., lower, None] + slope_db[..., lower, None] * octaves
        masking[..., lower + 1 :] += np.exp(spread_db * (np.log(10) / 10))
    masking_db = 10 * np.log10(masking)
    masking_db[..., 0] = masker_db[..., 0]
    disturbance_db = np.maximum(masking_db, bands.internal_noise_db + threshold_db_hl)
    level_distortion = np.clip(1 - (speech_db - bands.normal_speech_db - 10) / 160, 0, 1)
    return level_distortion * np.clip((speech_db - disturbance_db + 15) / 30, 0, 1)


def sii(
    speech_db: ArrayLike, noise_db: ArrayLike, threshold_db_hl: ArrayLike, importance: ArrayLike | None = None
) -> float:
    """Return the one-third-octave SII. Each argument has 18 values, for 160 to 8000 Hz, or one for all bands.

    Speech and noise are spectrum levels (band level minus bandwidth) with any gain included. For quiet, give
    -50 dB of noise. `importance` defaults to that of average speech.
    """
    weights = THIRD_OCTAVES.importance if importance is None else _per_band("importance", importance)
    if weights.min() < 0 or abs(weights.sum() - 1) > 0.02:
        raise BadInput("importance: give weights of 0 or more that sum to 1")
    audibility = band_audibility(
        THIRD_OCTAVES,
        _per_band("speech_db", speech_db),
        _per_band("noise_db", noise_db),
        _per_band("threshold_db_hl", threshold_db_hl),
    )
    return float(audibility @ weights)


def _per_band(name: str, values: ArrayLike) -> np.ndarray:
    array = np.maximum(np.asarray(values, dtype=float), SILENCE_DB)
    if array.shape not in ((), _THIRDS_HZ.shape) or not np.isfinite(array).all():
        raise BadInput(f"{name}: give 18 finite values, for the third octaves from 160 to 8000 Hz")
    return np.broadcast_to(array, _THIRDS_HZ.shape)
