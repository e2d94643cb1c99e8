"""What an ear would have recorded with no feedback, predicted from the reference.

Gain, reverberation and noise are estimated from the take itself. A howl that lasts the whole take would pass
for gain or noise, so neither may rise far above its neighbours in frequency.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

BLOCK_FRAMES = 4
_TAIL_DECAY_PER_BLOCK = 0.72  # 60 dB in 1.1 s
_TAIL_SHARES = np.array([0.0003, 0.003, 0.03, 0.3, 0.8], dtype=np.float32)
_NEIGHBOURS = 25
_OVER_NEIGHBOURS = 2.5
_SAMPLED_BLOCKS = 150
TINY = np.float32(1e-20)


@dataclass(frozen=True)
class Prediction:
    direct_gain: np.ndarray
    """(bins,). Times the reference's power, it gives the direct sound."""
    background: np.ndarray
    """(blocks, bins): reverberation and noise."""
    noise: np.ndarray
    """(bins,)"""
    level: float
    """Mean predicted power of a frame, summed over bins."""

    def power(self, played: np.ndarray) -> np.ndarray:
        predicted = played * self.direct_gain
        in_blocks(predicted)[:] += self.background[:, None]
        return predicted


def in_blocks(power: np.ndarray) -> np.ndarray:
    return power.reshape(-1, BLOCK_FRAMES, power.shape[-1])


def predict(heard: np.ndarray, played: np.ndarray) -> Prediction:
    """Takes aligned, smoothed spectrograms (frames, bins), in whole blocks. `played` may be all zero."""
    direct = np.ascontiguousarray(in_blocks(played)[:, 1])
    tail = _tail(direct)
    step = BLOCK_FRAMES * max(len(direct) // _SAMPLED_BLOCKS, 1)
    sample = np.ascontiguousarray(heard[1::step].T) + TINY
    sampled_direct, sampled_tail = direct[:: step // BLOCK_FRAMES].T, tail[:: step // BLOCK_FRAMES].T
    # Digital silence, such as padding, says nothing about the noise.
    sounding = sample.max(axis=0) > sample.max() * 1e-12
    noise = _no_peaks(2 * np.sort(sample[:, sounding], axis=1)[:, sounding.sum() // 12])

    shares = _TAIL_SHARES[:, None, None]
    candidates = (1 - shares) * sampled_direct[8:72:4] + shares * sampled_tail[8:72:4]
    fitted = _gain(sample[8:72:4], candidates, noise[8:72:4])[..., None] * candidates + noise[8:72:4, None]
    share = _TAIL_SHARES[np.abs(np.log(sample[8:72:4] / fitted)).mean(axis=(1, 2)).argmin()]

    arriving = (1 - share) * sampled_direct + share * sampled_tail
    gain = _no_peaks(_gain(sample, arriving, noise))
    level = float(gain @ arriving.mean(axis=1) + noise.sum())
    return Prediction((1 - share) * gain, tail * (share * gain) + noise, noise, level)


def _tail(direct: np.ndarray) -> np.ndarray:
    """An exponential decay after each block, with the block's energy. Each pass doubles its length."""
    tail = np.zeros_like(direct)
    tail[1:] = direct[:-1] * np.float32(1 - _TAIL_DECAY_PER_BLOCK)
    for reach in (1, 2, 4, 8, 16):
        tail[reach:] += tail[:-reach] * np.float32(_TAIL_DECAY_PER_BLOCK**reach)
    return tail


def _gain(heard: np.ndarray, played: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The median ratio, along the last axis, over the moments when the reference is strong."""
    ranked = np.sort(played, axis=-1)
    strong = played >= np.maximum(ranked[..., ranked.shape[-1] // 2], ranked[..., -1] * 0.01)[..., None]
    over_noise = np.maximum(heard - noise[:, None], 0.3 * heard)
    ratios = np.sort(np.where(strong, over_noise / (played + (ranked.max() * 1e-12 + TINY)), np.inf), axis=-1)
    return np.take_along_axis(ratios, (strong.sum(axis=-1, keepdims=True) - 1) // 2, axis=-1)[..., 0]


def _no_peaks(values: np.ndarray) -> np.ndarray:
    around = sliding_window_view(np.pad(values, _NEIGHBOURS // 2, "edge"), _NEIGHBOURS)
    return np.minimum(values, _OVER_NEIGHBOURS * np.sort(around, axis=1)[:, _NEIGHBOURS // 2])
