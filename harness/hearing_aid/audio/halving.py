"""Halving a sample rate before a transform. soxr would take more time than that saves."""

import numpy as np

from hearing_aid.compiling import vectorised

REACH = 32
"""How many more samples `halve` needs at each end."""

_OFFSETS = np.arange(1 - REACH, REACH, 2)
_SHAPE = np.sinc(_OFFSETS / 2) * np.kaiser(2 * REACH + 1, 8)[_OFFSETS + REACH]
_TAPS = (_SHAPE / (2 * _SHAPE.sum())).astype(np.float32)
"""The odd taps of a half-band filter. Of its even ones, only the middle is not zero."""


@vectorised
def halve(samples: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` from the middle of `samples`. Up to 5/24 of their rate, the error is 75 dB down."""
    odd = np.empty(len(out) + REACH, dtype=np.float32)
    for i in range(len(odd)):
        odd[i] = samples[2 * i + 1]
    for i in range(len(out)):
        total = samples[2 * i + REACH] * np.float32(0.5)
        for tap in range(REACH // 2):
            total += _TAPS[tap] * (odd[i + tap] + odd[i + (REACH - 1 - tap)])
        out[i] = total
