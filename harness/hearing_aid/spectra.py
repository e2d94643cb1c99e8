"""Power spectrograms on one grid, whatever the sample rate: that of a 256-point Hann window at 20 kHz."""

import math

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.audio import Sound
from hearing_aid.events import FRAME_S, frame_count

BIN_HZ = 20_000 / 256
BINS = 129
_BATCH_FRAMES = 128  # small enough for the windowed samples to stay in cache


def power_spectrogram(
    sound: Sound, first_frame: int = 0, frames: int | None = None, bins: int = BINS
) -> np.ndarray:
    """Power shaped (channels, frames, bins). A sine of amplitude A at a bin's centre gives A**2 / 4 there.

    The sound is transformed at its own rate and interpolated onto the grid, which is quicker than
    resampling it. Outside the sound, and above its band, the power is zero.
    """
    if frames is None:
        frames = frame_count(sound.length / sound.rate_hz) - first_frame
    size = round(2 * FRAME_S * sound.rate_hz)
    window = np.hanning(size + 1)[:-1].astype(np.float32) * np.float32(2 / size)
    starts = np.rint((first_frame + np.arange(frames) - 1) * FRAME_S * sound.rate_hz).astype(int)
    power = np.zeros((sound.channels, frames, bins), dtype=np.float32)
    if not frames:
        return power
    pieces = sliding_window_view(read_padded(sound, starts[0], starts[-1] + size), size, axis=1)
    fft_size = 16 * scipy.fft.next_fast_len(math.ceil(size / 16), real=True)
    position = np.arange(min(bins, size // 2 + 1)) * (BIN_HZ * fft_size / sound.rate_hz)
    below = np.minimum(position.astype(int), fft_size // 2 - 1)
    share = np.minimum(position - below, 1).astype(np.float32)
    windowed = np.zeros((sound.channels, _BATCH_FRAMES, fft_size), dtype=np.float32)
    for at in range(0, frames, _BATCH_FRAMES):
        batch = starts[at : at + _BATCH_FRAMES] - starts[0]
        np.multiply(pieces[:, batch], window, out=windowed[:, : len(batch), :size])
        own = np.square(np.abs(scipy.fft.rfft(windowed[:, : len(batch)])))
        power[:, at : at + len(batch), : len(below)] = (
            own[..., below] * (1 - share) + own[..., below + 1] * share
        )
    return power


def read_padded(sound: Sound, start: int, stop: int) -> np.ndarray:
    """Samples shaped (channels, stop - start), with zeros outside the sound."""
    samples = np.zeros((sound.channels, stop - start), dtype=np.float32)
    inside = sound.read(start, stop)
    samples[:, max(-start, 0) :][:, : len(inside)] = inside.T
    return samples


def moving_mean(values: np.ndarray, size: int, axis: int) -> np.ndarray:
    """Centred on each element, for an odd `size`; the ends are repeated."""
    values = np.moveaxis(values, axis, 0)
    padded = np.concatenate([values[:1]] * (size // 2) + [values] + [values[-1:]] * (size // 2))
    total = padded[: len(values)].copy(order="K")
    for step in range(1, size):
        total += padded[step : step + len(values)]
    total *= 1 / size
    return np.moveaxis(total, 0, axis)


def smoothed(power: np.ndarray) -> np.ndarray:
    """The mean over 5 frames and 3 bins, on which artefacts are defined."""
    return moving_mean(moving_mean(power, 5, axis=-2), 3, axis=-1)
