"""Power spectrograms on one grid, whatever the sample rate: that of a 256-point Hann window at 20 kHz."""

import math
from functools import cache

import numpy as np
import scipy.fft

from hearing_aid.audio import Sound
from hearing_aid.audio.events import FRAME_S, frame_count

BIN_HZ = 20_000 / 256
BINS = 129
_TOP_HZ = 22_000
_BATCH_FRAMES = 256  # small enough for the windowed samples to stay in cache


def audible_bins(rate_hz: int) -> int:
    """Return how many bins hold all that can be heard of a sound at this rate, and at least BINS."""
    return max(int(min(rate_hz / 2, _TOP_HZ) / BIN_HZ), BINS)


def power_spectrogram(
    sound: Sound, first_frame: int = 0, frames: int | None = None, bins: int = BINS, every: int = 1
) -> np.ndarray:
    """Power shaped (channels, frames, bins). A sine of amplitude A at a bin's centre gives A**2 / 4 there.

    The sound is transformed at its own rate, halved as often as the bins allow, and interpolated onto the
    grid. That is quicker than resampling it. Outside the sound, and above its band, the power is zero.
    With `every`, only one frame of so many is returned.
    """
    from hearing_aid.audio.frames import interpolate_power, window_frames  # numba is slow to import

    if frames is None:
        frames = frame_count(sound.length / sound.rate_hz) - first_frame
    while sound.rate_hz % 2 == 0 and (bins - 1) * BIN_HZ <= sound.rate_hz * 5 / 24:
        sound = _Halved(sound)
    size = round(2 * FRAME_S * sound.rate_hz)
    indices = first_frame + np.arange(0, frames, every)
    starts = np.rint((indices - 1) * FRAME_S * sound.rate_hz).astype(np.int64)
    power = np.empty((sound.channels, len(starts), bins), dtype=np.float32)
    if not len(starts):
        return power
    fft_size = 16 * scipy.fft.next_fast_len(math.ceil(size / 16), real=True)
    window, windowed = hann(size), np.zeros((_BATCH_FRAMES, fft_size), dtype=np.float32)
    position = np.arange(min(bins, size // 2 + 1)) * (BIN_HZ * fft_size / sound.rate_hz)
    below = np.minimum(position, fft_size // 2 - 1).astype(np.uint32)
    share = np.minimum(position - below, 1).astype(np.float32)
    for samples, out in zip(read_padded(sound, starts[0], starts[-1] + size), power, strict=True):
        for at in range(0, len(starts), _BATCH_FRAMES):
            batch = starts[at : at + _BATCH_FRAMES] - starts[0]
            window_frames(samples, batch, window, windowed)
            interpolate_power(scipy.fft.rfft(windowed[: len(batch)]).view(np.float32), below, share, out[at:])
    return power


class _Halved:
    """A sound at half its rate. Only what lies under 5/24 of the full rate stays as it was."""

    def __init__(self, sound: Sound) -> None:
        self._sound, self.channels = sound, sound.channels
        self.rate_hz, self.length = sound.rate_hz // 2, sound.length // 2

    def read(self, start: int, stop: int) -> np.ndarray:
        from hearing_aid.audio.halving import REACH, halve  # numba is slow to import

        whole = read_padded(self._sound, 2 * start - REACH, 2 * stop + REACH)
        halved = np.empty((self.channels, stop - start), dtype=np.float32)
        for samples, out in zip(whole, halved, strict=True):
            halve(samples, out)
        return halved.T


@cache
def hann(size: int) -> np.ndarray:
    """The periodic window, scaled to a sum of 1."""
    return (np.hanning(size + 1)[:-1] * 2 / size).astype(np.float32)


def read_padded(sound: Sound, start: int, stop: int) -> np.ndarray:
    """Samples shaped (channels, stop - start), with zeros outside the sound. They may be a view of it."""
    inside = sound.read(start, stop)
    if len(inside) == stop - start and inside.strides[0] == inside.itemsize:
        return inside.T
    samples, before = np.empty((sound.channels, stop - start), dtype=np.float32), max(-start, 0)
    samples[:, :before] = samples[:, before + len(inside) :] = 0
    samples[:, before:][:, : len(inside)] = inside.T
    return samples


def smoothed(power: np.ndarray, gain: float = 1.0) -> np.ndarray:
    """The mean over 5 frames and 3 bins, on which artefacts are defined, times a gain. Edges are repeated."""
    from hearing_aid.audio.frames import smooth

    power = np.ascontiguousarray(power, dtype=np.float32)
    mean = np.empty_like(power)
    for index in np.ndindex(power.shape[:-2]):
        smooth(power[index], gain, mean[index])
    return mean


def moving_mean(values: np.ndarray, size: int, axis: int) -> np.ndarray:
    """Centred on each element, for an odd `size`; the ends are repeated."""
    values = np.moveaxis(values, axis, 0)
    padded = np.concatenate([values[:1]] * (size // 2) + [values] + [values[-1:]] * (size // 2))
    total = padded[: len(values)].copy(order="K")
    for step in range(1, size):
        total += padded[step : step + len(values)]
    total *= 1 / size
    return np.moveaxis(total, 0, axis)
