"""The loops around a spectrogram's transform. In numpy they cost more than the transform itself."""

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
        row[len(below) :] = 0


@vectorised
def smooth(power: np.ndarray, gain: float, out: np.ndarray) -> None:
    """Fill `out` with the mean over 5 frames and 3 bins, times the gain."""
    last, bins = len(power) - 1, power.shape[1]
    total = np.empty(bins + 2, dtype=np.float32)
    for t in range(len(power)):
        a, b, c = power[max(t - 2, 0)], power[max(t - 1, 0)], power[t]
        d, e, row = power[min(t + 1, last)], power[min(t + 2, last)], out[t]
        for k in range(bins):
            total[k + 1] = (a[k] + b[k] + c[k] + d[k] + e[k]) * np.float32(gain / 15)
        total[0], total[-1] = total[1], total[-2]
        for k in range(bins):
            row[k] = total[k] + total[k + 1] + total[k + 2]


@vectorised
def delay(power: np.ndarray, lag_frames: float, out: np.ndarray) -> None:
    """Fill `out` with the power this much later, between frames. Outside `power` there is silence."""
    whole, silence = int(np.floor(lag_frames)), np.zeros(power.shape[1], dtype=np.float32)
    share = np.float32(lag_frames - whole)
    for t in range(len(out)):
        later = power[t - whole] if 0 <= t - whole < len(power) else silence
        earlier = power[t - whole - 1] if 0 < t - whole <= len(power) else silence
        for k in range(out.shape[1]):
            out[t, k] = (np.float32(1) - share) * later[k] + share * earlier[k]
