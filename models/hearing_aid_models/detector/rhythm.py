"""How regularly each band flickers.

A modulation pattern switches every band at a steady rate, whatever the order in which the bands take turns.
Each narrow band is therefore transformed over time on its own, and only the powers are pooled. That drops
the order, so it holds for patterns that the network never saw, and it finds stripes too faint for the
network's short filters.
"""

import numpy as np

from hearing_aid.analysis.stretches import STRETCH_BINS
from hearing_aid.compiling import vectorised
from hearing_aid_models.detector.features import EXCESS, FINE_EXCESS, PLANES

HOP_FRAMES = 16
_WINDOW_FRAMES = 64
_HALF_FRAMES = _WINDOW_FRAMES // 2
_CYCLES = np.arange(5, _HALF_FRAMES + 1)  # periods from 82 ms down to two frames; shorter ones alias
RHYTHM_CUES = len(_CYCLES) + 2
_BATCH_FRAMES = 30 * HOP_FRAMES  # few enough for the transform to stay in cache
_BAND_BINS = 8
_LIMIT = np.float32(2.5)  # about 11 dB, so that one click or dropout weighs little


def _transform() -> np.ndarray:
    """Return cosines and sines for one half of the window. The other half mirrors it."""
    along = (np.arange(_HALF_FRAMES) + 0.5) / _WINDOW_FRAMES
    angles, window = 2 * np.pi * _CYCLES[:, None] * along, np.cos(np.pi * along)
    return (np.stack([np.cos(angles), np.sin(angles)]) * window / np.sqrt(_HALF_FRAMES)).astype(np.float32)


def _pooling() -> np.ndarray:
    pairs, bands = (np.arange(bins / 2, STRETCH_BINS, bins) for bins in (2, _BAND_BINS))
    triangles = (1 - np.abs(pairs[:, None] - bands) / (1.5 * _BAND_BINS)).clip(0)
    return (triangles / triangles.sum(axis=0)).astype(np.float32)


_TRANSFORM, _POOLING = _transform(), _pooling()


def flicker_spectra(planes: np.ndarray) -> np.ndarray:
    """Return the log power at each rate of flicker, shaped (rates, hops, bands), from one ear's planes."""
    pairs = np.zeros((len(planes) + _WINDOW_FRAMES, STRETCH_BINS // 2), dtype=np.float32)
    _flicker_in_pairs(planes.reshape(len(planes), -1), pairs[(_WINDOW_FRAMES - HOP_FRAMES) // 2 :])
    starts = range(0, len(planes) + 1, _BATCH_FRAMES)
    power = [_band_power(pairs[at : at + _BATCH_FRAMES + _WINDOW_FRAMES - 1]) for at in starts]
    return np.log(np.concatenate(power, axis=1) / 6 + 0.1)


def _band_power(pairs: np.ndarray) -> np.ndarray:
    parts = _TRANSFORM @ _folded(pairs).reshape(2, _HALF_FRAMES, -1)
    cosine, sine = np.square(parts, out=parts).reshape(2, -1, pairs.shape[1])
    cosine += sine
    return (cosine @ _POOLING).reshape(len(_CYCLES), -1, _POOLING.shape[1])


def rhythm_cues(planes: np.ndarray) -> np.ndarray:
    """Return each spectrum's shape, its highest peak and its mean, shaped (hops, bands, RHYTHM_CUES)."""
    level = flicker_spectra(planes)
    mean = level.mean(axis=0, keepdims=True)
    level -= mean
    return np.concatenate([level, 2 * level.max(axis=0, keepdims=True), mean]).transpose(1, 2, 0)


@vectorised
def _folded(pairs: np.ndarray) -> np.ndarray:
    """Return the even and the odd part of each window, shaped (2, frames, hops, pairs)."""
    hops = (len(pairs) - _WINDOW_FRAMES) // HOP_FRAMES + 1
    parts = np.empty((2, _HALF_FRAMES, hops, pairs.shape[1]), dtype=np.float32)
    for t in range(_HALF_FRAMES):
        for hop in range(hops):
            middle = hop * HOP_FRAMES + _HALF_FRAMES
            later, earlier, even, odd = (
                pairs[middle + t],
                pairs[middle - 1 - t],
                parts[0, t, hop],
                parts[1, t, hop],
            )
            for k in range(STRETCH_BINS // 2):
                even[k], odd[k] = later[k] + earlier[k], later[k] - earlier[k]
    return parts


@vectorised
def _flicker_in_pairs(rows: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(rows)):
        for pair in range(STRETCH_BINS // 2):
            total = np.float32(0)
            for k in (2 * pair, 2 * pair + 1):
                flicker = rows[t, k * PLANES + FINE_EXCESS] - rows[t, k * PLANES + EXCESS]
                total += min(max(flicker, -_LIMIT), _LIMIT)
            out[t, pair] = total
