"""Four planes of level differences, which do not depend on the recording's own level."""

from typing import NamedTuple

import numpy as np

from hearing_aid.analysis.stretches import BLOCK_FRAMES, STRETCH_BINS
from hearing_aid.audio.spectra import smoothed
from hearing_aid.compiling import vectorised
from hearing_aid_models.detector.logarithm import limited_log
from hearing_aid_models.detector.prediction import TINY, predict

PLANES = 4
LEVEL, UNDER_PEAK, FINE_EXCESS, EXCESS = range(PLANES)
"""A bin's power is compared with the programme's, with the frame's strongest bin, and with its prediction.

The last comparison is made twice: frame by frame, and smoothed as in the definition of howl.
"""


class Features(NamedTuple):
    planes: np.ndarray
    """Natural logarithms of power ratios, shaped (frames, bins, PLANES)."""
    programme_power: float


def features_of(heard: np.ndarray, played: np.ndarray, out: np.ndarray) -> Features:
    """Fill `out` with the planes of one ear, from its spectrogram and the reference's, aligned."""
    scale, played_scale = (max(float(power[::4].mean()), 1e-30) for power in (heard, played))
    heard, played = heard * np.float32(1 / scale), played * np.float32(1 / played_scale)
    if not played[::8].any():
        # The prediction is then the noise floor alone, and a studio's lies far under any aid's.
        noise = np.random.default_rng(0).standard_exponential(heard.shape, dtype=np.float32)
        heard += noise * np.float32(5e-4 * np.quantile(heard.mean(axis=1), 0.6))
    smooth_heard, smooth_played = smoothed(heard), smoothed(played)
    gain, background, level = predict(smooth_heard, smooth_played)
    peaks = smooth_heard.max(axis=1)
    _log_ratios(
        heard, played, smooth_heard, smooth_played, peaks, gain, background, level, out.reshape(len(out), -1)
    )
    return Features(out, level * scale)


@vectorised
def _log_ratios(
    heard: np.ndarray,
    played: np.ndarray,
    smooth_heard: np.ndarray,
    smooth_played: np.ndarray,
    peaks: np.ndarray,
    gain: np.ndarray,
    background: np.ndarray,
    level: float,
    out: np.ndarray,
) -> None:
    per_level, floor = np.float32(1e4 / level), np.float32(level * 1e-5)
    for t in range(len(heard)):
        block, per_peak, row = t // BLOCK_FRAMES, np.float32(100) / (peaks[t] + TINY), out[t]
        for k in range(STRETCH_BINS):
            fine = played[t, k] * gain[block, k] + background[block, k]
            smooth = max(smooth_played[t, k] * gain[block, k] + background[block, k], floor)
            row[k * PLANES + LEVEL] = limited_log(heard[t, k] * per_level)
            row[k * PLANES + UNDER_PEAK] = limited_log(smooth_heard[t, k] * per_peak)
            row[k * PLANES + FINE_EXCESS] = limited_log(heard[t, k] / fine)
            row[k * PLANES + EXCESS] = limited_log(smooth_heard[t, k] / smooth)
