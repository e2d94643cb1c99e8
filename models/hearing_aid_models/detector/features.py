"""Four planes of level differences, which do not depend on the recording's own level."""

from typing import NamedTuple

import numpy as np

from hearing_aid.analysis.stretches import BLOCK_FRAMES, STRETCH_BINS
from hearing_aid.audio.logarithm import limited_log
from hearing_aid.audio.spectra import smoothed
from hearing_aid.compiling import vectorised
from hearing_aid_models.detector.prediction import TINY, Prediction, predict

PLANES = 4
LEVEL, UNDER_PEAK, FINE_EXCESS, EXCESS = range(PLANES)
"""A bin's power is compared with the programme's, with the frame's strongest bin, and with its prediction.

The last comparison is made twice: frame by frame, and smoothed as in the definition of howl.
"""


class Features(NamedTuple):
    planes: np.ndarray
    """Natural logarithms of power ratios, shaped (frames, bins, PLANES)."""
    programme_power: float


class _Spectra(NamedTuple):
    raw: np.ndarray
    gain: np.float32
    """It brings `raw` to a mean of 1."""
    smooth: np.ndarray
    """Smoothed, with the gain applied."""


def features_of(heard: np.ndarray, played: np.ndarray, out: np.ndarray) -> Features:
    """Fill `out` with the planes of one ear, from its spectrogram and the reference's, aligned."""
    scale, played_scale = (max(float(power[::4].mean()), 1e-30) for power in (heard, played))
    if not played[::8].any():
        # The prediction is then the noise floor alone, and a studio's lies far under any aid's.
        noise = np.random.default_rng(0).standard_exponential(heard.shape, dtype=np.float32)
        heard = heard + noise * np.float32(5e-4 * np.quantile(heard.mean(axis=1), 0.6))
    # Each kernel scales what it reads, since a scaled copy would cost another pass through memory.
    smooth_heard, smooth_played = smoothed(heard, 1 / scale), smoothed(played, 1 / played_scale)
    prediction = predict(smooth_heard, smooth_played)
    _log_ratios(
        _Spectra(heard, np.float32(1 / scale), smooth_heard),
        _Spectra(played, np.float32(1 / played_scale), smooth_played),
        smooth_heard.max(axis=1),
        prediction,
        out.reshape(len(out), -1),
    )
    return Features(out, prediction.level * scale)


@vectorised
def _log_ratios(
    heard: _Spectra, played: _Spectra, peaks: np.ndarray, prediction: Prediction, out: np.ndarray
) -> None:
    gain, background, level = prediction
    per_level, floor = np.float32(1e4 / level), np.float32(level * 1e-5)
    for t in range(len(out)):
        block, per_peak, row = t // BLOCK_FRAMES, np.float32(100) / (peaks[t] + TINY), out[t]
        for k in range(STRETCH_BINS):
            power, smooth_power = heard.raw[t, k] * heard.gain, heard.smooth[t, k]
            fine = played.raw[t, k] * played.gain * gain[block, k] + background[block, k]
            smooth = max(played.smooth[t, k] * gain[block, k] + background[block, k], floor)
            row[k * PLANES + LEVEL] = limited_log(power * per_level)
            row[k * PLANES + UNDER_PEAK] = limited_log(smooth_power * per_peak)
            row[k * PLANES + FINE_EXCESS] = limited_log(power / fine)
            row[k * PLANES + EXCESS] = limited_log(smooth_power / smooth)
