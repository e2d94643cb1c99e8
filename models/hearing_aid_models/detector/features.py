"""The network's input: four planes of level differences, which do not depend on the recording's own level."""

from typing import NamedTuple

import numpy as np

from hearing_aid.audio.spectra import smoothed
from hearing_aid_models.detector.prediction import TINY, predict

NETWORK_BINS = 128
PLANES = ("level", "under peak", "fine excess", "excess")
LIMIT = 14.0  # about 60 dB


class Features(NamedTuple):
    planes: np.ndarray
    """(frames, bins, PLANES), as natural logarithms of power ratios."""
    programme_power: float


def features_of(heard: np.ndarray, played: np.ndarray) -> Features:
    """Takes one ear's spectrogram and the reference's, aligned."""
    scale, played_scale = (max(float(power[::4].mean()), 1e-30) for power in (heard, played))
    heard, played = heard * np.float32(1 / scale), played * np.float32(1 / played_scale)
    if not played[::8].any():
        # The noise floor is then the only yardstick, and a studio's lies far under any aid's.
        noise = np.random.default_rng(0).standard_exponential(heard.shape, dtype=np.float32)
        heard += noise * np.float32(5e-4 * np.quantile(heard.mean(axis=1), 0.6))
    smooth_heard, smooth_played = smoothed(heard), smoothed(played)
    prediction = predict(smooth_heard, smooth_played)
    twin_floor = np.float32(prediction.level * 1e-5)
    out = np.empty((len(PLANES), *heard.shape), dtype=np.float32)
    np.multiply(heard, np.float32(1e4 / prediction.level), out=out[0])
    np.multiply(smooth_heard, 100 / (smooth_heard.max(axis=1, keepdims=True) + TINY), out=out[1])
    np.divide(heard, prediction.power(played), out=out[2])
    np.divide(smooth_heard, np.maximum(prediction.power(smooth_played), twin_floor), out=out[3])
    np.clip(out, np.exp(-LIMIT, dtype=np.float32), np.exp(LIMIT, dtype=np.float32), out=out)
    return Features(np.moveaxis(np.log(out, out=out), 0, -1), prediction.level * scale)
