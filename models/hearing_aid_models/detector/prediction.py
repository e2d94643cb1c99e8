"""What an ear would have recorded with no feedback, predicted from the reference.

Gain, compression, reverberation and noise are estimated from the take itself.
"""

from typing import NamedTuple

import numpy as np

from hearing_aid.analysis.reverberation import tail_of
from hearing_aid.analysis.stretches import BLOCK_FRAMES
from hearing_aid_models.detector.transfer import fit_transfer, without_peaks

_DECAYS_PER_BLOCK = (0.72, 0.88)  # 60 dB in 1.1 s and in 2.8 s
_ROOMS = ((0, 0.0003), (0, 0.003), (0, 0.03), (0, 0.3), (0, 0.8), (1, 0.3), (1, 0.8))
"""The rooms that are tried, each as the index of its decay and its share of the power."""
_LEAST_STEP = 0.7  # 3 dB
_SHORTEST_PART_BLOCKS = 100
_SAMPLED_BLOCKS = 150
_DEEPEST_DIP = 1 / 3
"""The first guess is far too low at a loud tone that the aid limits, or at a howl in the other ear."""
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
    seen = np.s_[:, 2:98:4]
    predicted = in_blocks(played)[:, 1][seen] * whole.direct_gain[seen] + whole.background[seen]
    cut = _gain_step_at(in_blocks(heard)[:, 1][seen], predicted)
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
    error = np.log(heard / predicted + TINY).clip(-3, 3).reshape(count, -1, 3) @ np.full(3, 1 / 3, "f4")
    sums = np.cumsum(error - error.mean(axis=0), axis=0)[_SHORTEST_PART_BLOCKS - 1 : -_SHORTEST_PART_BLOCKS]
    before = np.arange(len(sums)) + _SHORTEST_PART_BLOCKS
    spread = before * (count - before) / count
    best = int((np.square(sums).sum(axis=1) / spread).argmax())
    steps = np.abs(sums[best]) / spread[best]
    changed = np.median(steps) > _LEAST_STEP and steps[:2].max() > _LEAST_STEP
    return int(before[best]) * BLOCK_FRAMES if changed else None


def _fit(heard: np.ndarray, played: np.ndarray) -> Prediction:
    direct, heard = np.ascontiguousarray(in_blocks(played)[:, 1]), in_blocks(heard)[:, 1]
    sampled = np.arange(0, len(direct), max(len(direct) // _SAMPLED_BLOCKS, 1))
    # Digital silence, such as padding, says nothing about the noise.
    loudest = heard[sampled].max(axis=1)
    sampled = sampled[loudest >= loudest.max() * 1e-12]
    heard = heard[sampled] + TINY
    by_bin = np.ascontiguousarray(heard.T)
    noise = without_peaks(2.7 * np.sort(by_bin, axis=1)[:, len(sampled) // 12])
    if not direct.any():
        return Prediction(direct, np.tile(noise, (len(direct), 1)), float(noise.sum()))
    decay, share = _room(by_bin[8:72:4], direct[:, 8:72:4], noise[8:72:4], sampled)
    tail = tail_of(direct, decay) * np.float32(share)
    arriving = (1 - share) * direct + tail
    guess = _gain(by_bin[:, ::2], np.ascontiguousarray(arriving[sampled[::2]].T), noise)
    gain = without_peaks(guess, _DEEPEST_DIP)
    gain, noise, compression = fit_transfer(heard, arriving, sampled, gain, noise)
    direct_gain, background = (1 - share) * gain * compression, (tail * gain + noise) * compression
    return Prediction(
        direct_gain, background, float(np.vdot(direct, direct_gain) + background.sum()) / len(direct)
    )


def _room(
    sample: np.ndarray, direct: np.ndarray, noise: np.ndarray, sampled: np.ndarray
) -> tuple[float, float]:
    """Return the decay and share of reverberation that fit best."""
    direct = np.ascontiguousarray(direct)
    tails = [tail_of(direct, decay)[sampled].T for decay in _DECAYS_PER_BLOCK]
    arriving = np.array([(1 - share) * direct[sampled].T + share * tails[which] for which, share in _ROOMS])
    fitted = _gain(sample, arriving, noise)[..., None] * arriving + noise[:, None]
    which, share = _ROOMS[np.abs(np.log(sample / fitted)).mean(axis=(1, 2)).argmin()]
    return _DECAYS_PER_BLOCK[which], share


def _gain(heard: np.ndarray, played: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the median ratio, along the last axis, over the moments when the reference is strong."""
    ranked = np.sort(played, axis=-1)
    strong = played >= np.maximum(ranked[..., ranked.shape[-1] // 2], ranked[..., -1] * 0.01)[..., None]
    over_noise = np.maximum(heard - noise[:, None], 0.3 * heard)
    ratios = np.sort(np.where(strong, over_noise / (played + (ranked.max() * 1e-12 + TINY)), np.inf), axis=-1)
    return np.take_along_axis(ratios, (strong.sum(axis=-1, keepdims=True) - 1) // 2, axis=-1)[..., 0]
