"""How an aid turns the sound that arrives into the sound that is heard: its gain, noise and compression.

They are fitted together, since each alone is misjudged: a programme that never pauses passes for noise, and
a loud one for less gain. Feedback only adds power, so what lies far over the fit hardly counts.
Arrays of power are shaped (blocks, bins).
"""

from functools import cache

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from hearing_aid.audio.logarithm import limited_log
from hearing_aid.compiling import vectorised

_ROUNDS = 4
_OVERSHOOT = 1.6
"""Reweighted least squares takes steps that are too short."""
_LONGEST_STEP = 1.5  # 6.5 dB
_UNDER_AS_OVER = np.float32(0.4)
"""What lies far under the fit counts little too. A howl in the other ear would drag the gain down."""
_POOLED_BINS = 7
_BANDS = 8
_TERMS = 3
_PRIOR = 5
"""The weight that draws each band's curve towards no compression."""
_RELEASE_PER_BLOCK = 0.6
_NEIGHBOURS = 33
_OVER_NEIGHBOURS = 1.4


def without_peaks(values: np.ndarray, deepest_dip: float = 0) -> np.ndarray:
    """A howl that lasts the whole take would otherwise pass for gain or noise.

    `deepest_dip` is the least share of its neighbours' median that a value keeps.
    """
    usual = median_filter(values, _NEIGHBOURS, mode="nearest")
    return values.clip(deepest_dip * usual, _OVER_NEIGHBOURS * usual)


def fit_transfer(
    heard: np.ndarray, arriving: np.ndarray, sampled: np.ndarray, gain: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Improve a guess of each bin's gain and noise. `heard` holds only the `sampled` blocks.

    Return them and the compression, so that `(arriving * gain + noise) * compression` is heard.
    """
    shares = _band_shares(heard.shape[1])
    pooling = shares.T / shares.sum(axis=1)
    drive = _drive(arriving @ (shares * gain).T + shares @ noise)
    seen, arriving = drive[:, sampled], arriving[sampled]
    compression, curves = np.ones_like(heard), np.zeros((_BANDS, _TERMS), dtype=np.float32)
    for turn in range(_ROUNDS):
        steps = _steps(_means(*_errors(heard, arriving, gain, noise, compression)))
        gain, noise = gain * steps[0], noise * steps[1]
        if turn % 2:
            gain, noise = without_peaks(gain), without_peaks(noise)
        weight, pull, _ = _errors(heard, arriving, gain, noise, compression)
        curves += np.linalg.solve(*_equations(seen, weight @ pooling, pull @ pooling, curves))[..., 0]
        compression = _in_bands(seen, curves) @ shares
    return gain, noise, _in_bands(drive, curves) @ shares


@cache
def _band_shares(bins: int) -> np.ndarray:
    """Return how much of each bin belongs to each of the compressor's bands, which widen with frequency."""
    centres = bins * np.linspace(0, 1, _BANDS) ** 2
    return np.array([np.interp(np.arange(bins), centres, one) for one in np.eye(_BANDS)], "f4")


def _drive(loudness: np.ndarray) -> np.ndarray:
    """Return what each band's gain may follow, shaped (bands, blocks, 3): a constant, a line and a knee."""
    for reach in (1, 2, 4):  # A compressor lets go slowly.
        loudness[reach:] = np.maximum(loudness[reach:], loudness[:-reach] * _RELEASE_PER_BLOCK**reach)
    level = np.log(loudness.T)
    level -= level.mean(axis=1, keepdims=True)
    return np.stack([np.ones_like(level), level, level.clip(0)], axis=2)


def _in_bands(drive: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Return the compression, shaped (blocks, bands)."""
    return np.exp(np.matvec(drive, curves).clip(-4, 4)).T


@vectorised
def _equations(
    drive: np.ndarray, weight: np.ndarray, pull: np.ndarray, curves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return both sides of each band's normal equations, whose solution improves its curve."""
    left, right = np.empty((_BANDS, _TERMS, _TERMS), np.float32), np.empty((_BANDS, _TERMS, 1), np.float32)
    for band, row, column in np.ndindex(left.shape):
        product, pulled = np.float32(0), np.float32(0)
        for t in range(len(weight)):
            product += weight[t, band] * drive[band, t, row] * drive[band, t, column]
            pulled += pull[t, band] * drive[band, t, row]
        left[band, row, column] = product + _PRIOR * (row == column)
        right[band, row, 0] = pulled - _PRIOR * curves[band, row]
    return left, right


@vectorised
def _errors(
    heard: np.ndarray, arriving: np.ndarray, gain: np.ndarray, noise: np.ndarray, compression: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weight of each logarithmic error, the weighted error, and the noise's share of the power."""
    weight, pull, noisy, one = np.empty_like(heard), np.empty_like(heard), np.empty_like(heard), np.float32(1)
    for t in range(len(heard)):
        for k in range(len(noise)):
            per_linear = one / (arriving[t, k] * gain[k] + noise[k])
            error = limited_log(heard[t, k] * per_linear / compression[t, k])
            far = max(error, -_UNDER_AS_OVER * error)
            trust = one / (np.sqrt(one + error * error) * (one + far * far))
            weight[t, k], pull[t, k], noisy[t, k] = trust, trust * error, noise[k] * per_linear
    return weight, pull, noisy


def _steps(means: np.ndarray) -> np.ndarray:
    """Return the factors on gain and noise that best take up the errors, by least squares in each bin."""
    both, gain_gain, noise_noise, on_gain, on_noise = uniform_filter1d(means, _POOLED_BINS)
    gain_gain, noise_noise = gain_gain + 0.001, noise_noise + 0.001  # What the take does not show stays.
    steps = np.stack([noise_noise * on_gain - both * on_noise, gain_gain * on_noise - both * on_gain])
    steps *= _OVERSHOOT / (gain_gain * noise_noise - both**2)
    return np.exp(steps.clip(-_LONGEST_STEP, _LONGEST_STEP))


@vectorised
def _means(weight: np.ndarray, pull: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    sums = np.zeros((5, weight.shape[1]), dtype=np.float32)
    for t in range(len(weight)):
        for k in range(weight.shape[1]):
            noise, sound = noisy[t, k], np.float32(1) - noisy[t, k]
            sums[0, k] += weight[t, k] * sound * noise
            sums[1, k] += weight[t, k] * sound * sound
            sums[2, k] += weight[t, k] * noise * noise
            sums[3, k] += pull[t, k] * sound
            sums[4, k] += pull[t, k] * noise
    return sums / np.float32(len(weight))
