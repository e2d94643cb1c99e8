"""The STFT of the published detectors, which resample first. Any part of a sound can be asked for."""

import math

import numpy as np
import scipy.fft
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.audio import Sound
from hearing_aid.audio.spectra import read_padded


def resampled_power(sound: Sound, rate_hz: int, size: int, hop: int, start: int, frames: int) -> np.ndarray:
    """Power under a Hann window, shaped (frames, channels, bins). `start` counts samples at `rate_hz`."""
    samples = _excerpt(sound, start, start + (frames - 1) * hop + size, rate_hz)
    pieces = sliding_window_view(samples, size, axis=1)[:, ::hop].transpose(1, 0, 2)
    windowed = np.multiply(pieces, np.hanning(size + 1)[:-1].astype(np.float32), order="C")
    return np.square(np.abs(scipy.fft.rfft(windowed)))


def _excerpt(sound: Sound, start: int, stop: int, rate_hz: int) -> np.ndarray:
    """Part of the sound as if it had been resampled whole, shaped (channels, samples)."""
    if sound.rate_hz == rate_hz:
        return read_padded(sound, start, stop)
    common = math.gcd(sound.rate_hz, rate_hz)
    theirs, ours = sound.rate_hz // common, rate_hz // common
    # Cut where both rates have a sample, and far enough out for the resampler to settle.
    margin = rate_hz // 20
    first, last = (start - margin) // ours, (stop + margin) // ours + 1
    samples = soxr.resample(read_padded(sound, first * theirs, last * theirs).T, sound.rate_hz, rate_hz)
    return samples.T[:, start - first * ours : stop - first * ours]
