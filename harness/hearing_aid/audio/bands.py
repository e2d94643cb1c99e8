"""The bands by which sounds are aligned. Arrays are shaped (channels, frames, bins or bands)."""

import numpy as np

from hearing_aid.audio.logarithm import limited_log
from hearing_aid.compiling import vectorised

_BANDS = 48
_FIRST_BIN = 2


@vectorised
def bands_of(power: np.ndarray) -> np.ndarray:
    """Return a spectrogram's power in pairs of bins, up to 7.6 kHz."""
    bands = np.empty((len(power), power.shape[1], _BANDS), dtype=np.float32)
    for channel in range(len(power)):
        for t in range(power.shape[1]):
            row = power[channel, t, _FIRST_BIN:]
            for k in range(_BANDS):
                bands[channel, t, k] = row[2 * k] + row[2 * k + 1]
    return bands


def levels_of(bands: np.ndarray, floor: float) -> np.ndarray:
    """Return each band's log power, relative to `floor` times its mean. Silence gives 0."""
    means = np.full(bands.shape[1], 1 / bands.shape[1], dtype=np.float32) @ bands
    levels: np.ndarray = _scaled_log(bands, 1 / (means * floor + np.float32(means.mean() * 1e-5 + 1e-30)))
    return levels


def changes_of(bands: np.ndarray) -> np.ndarray:
    """Return each band's rises and falls, limited so that no single onset decides."""
    levels = levels_of(bands, 1e-3)
    changes = np.zeros_like(levels)
    np.subtract(levels[:, 2:], levels[:, :-2], out=changes[:, 1:-1])
    np.clip(changes, -1.5, 1.5, out=changes)
    changes -= changes @ np.full((_BANDS, 1), 0.7 / _BANDS, dtype=np.float32)
    return changes


@vectorised
def _scaled_log(bands: np.ndarray, scales: np.ndarray) -> np.ndarray:
    levels = np.empty_like(bands)
    for channel, t in np.ndindex(bands.shape[:2]):
        for k in range(_BANDS):
            levels[channel, t, k] = limited_log(bands[channel, t, k] * scales[channel, k] + np.float32(1))
    return levels
