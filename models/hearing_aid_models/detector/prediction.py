"""What an ear would have recorded with no feedback, predicted from the reference.

Gain, compression, reverberation and noise are estimated from the take itself. A howl that lasts the whole
take would pass for gain or noise, so neither may rise far above its neighbours in frequency.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from hearing_aid.analysis.stretches import BLOCK_FRAMES
from hearing_aid.compiling import vectorised

_DECAYS_PER_BLOCK = (0.72, 0.88)  # 60 dB in 1.1 s and in 2.8 s
_ROOMS = ((0, 0.0003), (0, 0.003), (0, 0.03), (0, 0.3), (0, 0.8), (1, 0.3), (1, 0.8))
"""The rooms that are tried, each as the index of its decay and its share of the power."""
_NEIGHBOURS = 25
_OVER_NEIGHBOURS = 2.5
_BAND_BINS = 24
_LEAST_STEP = 0.7  # 3 dB
_SHORTEST_PART_BLOCKS = 100
_SAMPLED_BLOCKS = 150
TINY = np.float32(1e-20)


class Prediction(NamedTuple):
    direct_gain: np.ndarray
    """(blocks, bins). Times the reference's power, it gives the direct sound."""
    background: np.ndarray
    """(blocks, bins): reverberation and noise."""
    level: float
    """Mean predicted power of a frame, summed over bins."""

    def power(self, played: np.ndarray) -> np.ndarray:
        predicted = in_blocks(played) * self.direct_gain[:, None]
        predicted += self.background[:, None]
        return predicted.reshape(played.shape)


def in_blocks(power: np.ndarray) -> np.ndarray:
    return power.reshape(-1, BLOCK_FRAMES, power.shape[-1])


def predict(heard: np.ndarray, played: np.ndarray) -> Prediction:
    """Fit aligned, smoothed spectrograms (frames, bins), in whole blocks. `played` may be all zero.

    Before and after a change of volume are fitted apart, or the louder part would be taken for howl.
    """
    whole = _fit(heard, played)
    cut = _gain_step_at(
        in_blocks(heard)[:, 1], in_blocks(played)[:, 1] * whole.direct_gain + whole.background
    )
    if cut is None or not played[::8].any():
        return whole
    before, after = (predict(heard[part], played[part]) for part in (slice(cut), slice(cut, None)))
    return Prediction(
        np.vstack([before.direct_gain, after.direct_gain]),
        np.vstack([before.background, after.background]),
        whole.level,
    )


def _gain_step_at(heard: np.ndarray, predicted: np.ndarray) -> int | None:
    """Return the frame at which the aid's volume or program changed for good, from spectra in blocks.

    Feedback also moves the gain, but in some bands only, and seldom in the lowest.
    """
    count = len(heard)
    if count < 2 * _SHORTEST_PART_BLOCKS + 1:
        return None
    error = (
        np.log(heard[:, 2:98:4] / predicted[:, 2:98:4] + TINY).clip(-3, 3).reshape(count, -1, 3).mean(axis=2)
    )
    sums = np.cumsum(error - error.mean(axis=0), axis=0)[_SHORTEST_PART_BLOCKS - 1 : -_SHORTEST_PART_BLOCKS]
    before = np.arange(len(sums)) + _SHORTEST_PART_BLOCKS
    spread = before * (count - before) / count
    best = int((np.square(sums).sum(axis=1) / spread).argmax())
    steps = np.abs(sums[best]) / spread[best]
    changed = np.median(steps) > _LEAST_STEP and steps[:2].max() > _LEAST_STEP
    return int(before[best]) * BLOCK_FRAMES if changed else None


def _fit(heard: np.ndarray, played: np.ndarray) -> Prediction:
    direct = np.ascontiguousarray(in_blocks(played)[:, 1])
    every = max(len(direct) // _SAMPLED_BLOCKS, 1)
    sample = np.ascontiguousarray(heard[1 :: BLOCK_FRAMES * every].T) + TINY
    # Digital silence, such as padding, says nothing about the noise.
    sounding = sample.max(axis=0) > sample.max() * 1e-12
    noise = _no_peaks(2 * np.sort(sample[:, sounding], axis=1)[:, sounding.sum() // 12])
    decay, share = _room(sample[8:72:4], direct[:, 8:72:4], noise[8:72:4], every)
    tail = _tail(direct, decay)
    gain = _no_peaks(_gain(sample, ((1 - share) * direct[::every] + share * tail[::every]).T, noise))
    direct_gain, background = (1 - share) * gain, tail * (share * gain) + noise
    linear = direct * direct_gain + background
    compression = _compression(in_blocks(heard)[:, 1], linear)
    level = float(np.vdot(linear, compression)) / len(linear)
    return Prediction(direct_gain * compression, background * compression, level)


def _compression(heard: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """Return how the gain falls as each broad band grows louder. All arrays are shaped (blocks, bins)."""
    centres = np.linspace(0, linear.shape[1], linear.shape[1] // _BAND_BINS + 1)
    shares = np.array(
        [np.interp(np.arange(linear.shape[1]), centres, one) for one in np.eye(len(centres))], "f4"
    )
    loudness = linear @ shares.T
    for reach in (1, 2, 4):  # a compressor lets go slowly
        loudness[reach:] = np.maximum(loudness[reach:], loudness[:-reach] * np.float32(0.5**reach))
    loudness = np.log(loudness)
    loudness -= loudness.mean(axis=0)
    error, seen = np.log(heard[::2] / linear[::2] + TINY), loudness[::2]
    offset = slope = np.zeros(len(centres), dtype=np.float32)
    for _ in range(2):
        fitted = (offset + slope * seen) @ shares
        # Errors are limited, so that artefacts hardly pull the line.
        band_error = error.clip(fitted - 1.2, fitted + 1.2) @ shares.T / shares.sum(axis=1)
        offset = band_error.mean(axis=0).clip(-0.7, 0.3)
        slope = ((band_error * seen).sum(axis=0) / (np.square(seen).sum(axis=0) + 10)).clip(-0.6, 0.2)
    return np.exp(offset + slope * loudness) @ shares


def _room(sample: np.ndarray, direct: np.ndarray, noise: np.ndarray, every: int) -> tuple[float, float]:
    """Return the decay and share of reverberation that fit best."""
    tails = [_tail(direct, decay)[::every].T for decay in _DECAYS_PER_BLOCK]
    arriving = np.array([(1 - share) * direct[::every].T + share * tails[which] for which, share in _ROOMS])
    fitted = _gain(sample, arriving, noise)[..., None] * arriving + noise[:, None]
    which, share = _ROOMS[np.abs(np.log(sample / fitted)).mean(axis=(1, 2)).argmin()]
    return _DECAYS_PER_BLOCK[which], share


@vectorised
def _tail(direct: np.ndarray, decay: float) -> np.ndarray:
    """Return an exponential decay after each block, with the block's energy.

    scipy.signal has this filter, but importing it would make `annotate` start much more slowly.
    """
    tail, kept = np.zeros(direct.shape, dtype=np.float32), np.float32(decay)
    for block in range(1, len(direct)):
        for k in range(direct.shape[1]):
            # Without TINY, a decay into digital silence reaches numbers that processors handle very slowly.
            tail[block, k] = kept * tail[block - 1, k] + (1 - kept) * (direct[block - 1, k] + TINY)
    return tail


def _gain(heard: np.ndarray, played: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the median ratio, along the last axis, over the moments when the reference is strong."""
    ranked = np.sort(played, axis=-1)
    strong = played >= np.maximum(ranked[..., ranked.shape[-1] // 2], ranked[..., -1] * 0.01)[..., None]
    over_noise = np.maximum(heard - noise[:, None], 0.3 * heard)
    ratios = np.sort(np.where(strong, over_noise / (played + (ranked.max() * 1e-12 + TINY)), np.inf), axis=-1)
    return np.take_along_axis(ratios, (strong.sum(axis=-1, keepdims=True) - 1) // 2, axis=-1)[..., 0]


def _no_peaks(values: np.ndarray) -> np.ndarray:
    return np.minimum(values, _OVER_NEIGHBOURS * median_filter(values, _NEIGHBOURS, mode="nearest"))
