"""The two loops around a spectrogram's transform. In numpy they cost more than the transform itself."""

import numpy as np

from hearing_aid.compiling import vectorised


@vectorised
def window_frames(samples: np.ndarray, starts: np.ndarray, window: np.ndarray, out: np.ndarray) -> None:
    for frame in range(len(starts)):
        piece, row = samples[starts[frame] :], out[frame]
        for i in range(len(window)):
            row[i] = piece[i] * window[i]


@vectorised
def interpolate_power(parts: np.ndarray, below: np.ndarray, share: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the power between bins. Real and imaginary `parts` alternate in each row."""
    power = np.empty(np.int64(below[-1]) + 2, dtype=np.float32)
    for frame in range(len(parts)):
        own, row = parts[frame], out[frame]
        for k in range(len(power)):
            power[k] = own[2 * k] ** 2 + own[2 * k + 1] ** 2
        for k in range(len(below)):
            lower, upper = power[below[k]], power[below[k] + np.uint32(1)]
            row[k] = lower + share[k] * (upper - lower)
