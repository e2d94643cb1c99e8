"""How regularly each band flickers.

A modulation pattern switches every band at a steady rate, whatever the order in which the bands take turns.
Each narrow band is therefore transformed over time on its own, and only the powers are pooled. That drops
the order, so it holds for patterns that the network never saw, and it finds stripes too faint for the
network's short filters.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.analysis.stretches import STRETCH_BINS
from hearing_aid.compiling import vectorised
from hearing_aid_models.detector.features import EXCESS, FINE_EXCESS, PLANES

HOP_FRAMES = 16
_WINDOW_FRAMES = 64
_CYCLES = np.arange(5, _WINDOW_FRAMES // 2 + 1)  # periods from 82 ms down to two frames; shorter ones alias
RHYTHM_CUES = len(_CYCLES) + 2
_BAND_BINS = 8
_LIMIT = np.float32(2.5)  # about 11 dB, so that one click or dropout weighs little


def _transform() -> np.ndarray:
    along = (np.arange(_WINDOW_FRAMES) + 0.5) / _WINDOW_FRAMES
    angles, window = 2 * np.pi * _CYCLES[:, None] * along, np.sin(np.pi * along)
    return (np.vstack([np.cos(angles), np.sin(angles)]) * window / np.linalg.norm(window)).astype(np.float32)


def _pooling() -> np.ndarray:
    pairs, bands = (np.arange(bins / 2, STRETCH_BINS, bins) for bins in (2, _BAND_BINS))
    triangles = (1 - np.abs(pairs[:, None] - bands) / (1.5 * _BAND_BINS)).clip(0)
    return (triangles / triangles.sum(axis=0)).astype(np.float32)


_TRANSFORM, _POOLING = _transform(), _pooling()


def flicker_spectra(planes: np.ndarray) -> np.ndarray:
    """Return the log power at each rate of flicker, shaped (hops, rates, bands), from one ear's planes."""
    before = (_WINDOW_FRAMES - HOP_FRAMES) // 2
    pairs = np.zeros((len(planes) + _WINDOW_FRAMES, STRETCH_BINS // 2), dtype=np.float32)
    _flicker_in_pairs(planes.reshape(len(planes), -1), pairs[before:])
    parts = _TRANSFORM @ sliding_window_view(pairs, _WINDOW_FRAMES, axis=0)[::HOP_FRAMES].mT
    cosine, sine = np.split(np.square(parts, out=parts), 2, axis=1)
    return np.log((cosine + sine) @ _POOLING / 6 + 0.1)


def rhythm_cues(planes: np.ndarray) -> np.ndarray:
    """Return each spectrum's shape, its highest peak and its mean, shaped (hops, bands, RHYTHM_CUES)."""
    level = flicker_spectra(planes)
    mean = level.mean(axis=1, keepdims=True)
    level -= mean
    return np.concatenate([level, 2 * level.max(axis=1, keepdims=True), mean], axis=1).mT


@vectorised
def _flicker_in_pairs(rows: np.ndarray, out: np.ndarray) -> None:
    for t in range(len(rows)):
        for pair in range(STRETCH_BINS // 2):
            total = np.float32(0)
            for k in (2 * pair, 2 * pair + 1):
                flicker = rows[t, k * PLANES + FINE_EXCESS] - rows[t, k * PLANES + EXCESS]
                total += min(max(flicker, -_LIMIT), _LIMIT)
            out[t, pair] = total
