"""Lauridsen's input: the log power STFT at 20 kHz, Hann 256, hop 128 (his section 2.3)."""

import numpy as np

from hearing_aid.audio import Sound
from hearing_aid_models.stft import resampled_power

RATE_HZ = 20_000
WINDOW = 256
HOP = 128
BINS = WINDOW // 2 + 1
CONTEXT = 15
"""The frames in one input of his best network, and the most that he tried."""
CHUNK_FRAMES = 4096

_FLOOR = np.float32(1e-12)


def log_spectra(sound: Sound, first: int, stop: int, delay_s: float = 0.0) -> np.ndarray:
    """Frames `first` to `stop`, and half a CONTEXT more on each side, shaped (frames, channels, BINS)."""
    start = (first - CONTEXT // 2) * HOP - WINDOW // 2 - round(delay_s * RATE_HZ)
    return np.log10(resampled_power(sound, RATE_HZ, WINDOW, HOP, start, stop - first + CONTEXT - 1) + _FLOOR)


def ear_spectra(recording: Sound, first: int, stop: int) -> np.ndarray:
    """`log_spectra` of left and right. A mono recording stands for both."""
    return log_spectra(recording, first, stop)[:, [0, min(1, recording.channels - 1)]]
