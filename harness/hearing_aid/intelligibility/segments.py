"""Short-time spectra of clean and heard speech, with the aid's delay and frequency shift taken out.

Neither harms speech, but each destroys coherence. The delay is found by matching single segments, which a
shift does not disturb. Then each bin follows its own steady offset, of up to 60 Hz, and the heard sound is
explained by the clean speech both as it is and shifted. So a shift may apply only above some frequency, and
clock drift needs no correction. The two bins at the crossover are left out.

Spectra are complex64, shaped (segments, bins).
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

SEGMENT_S = 0.016
SMALLEST_SHIFT_HZ = 1.0
PROBES = 96


@dataclass(frozen=True)
class Predictors:
    """The clean spectra as an ideal aid would pass them on."""

    unshifted: np.ndarray
    shifted: np.ndarray | None = None
    seam_bins: tuple[int, ...] = ()
    """Where the shift begins or ends. A steep crossover cuts these in two, and neither predicts them."""


def cut(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    """Segments of 16 ms that overlap by half, as a view."""
    hop = round(SEGMENT_S * rate_hz / 2)
    return sliding_window_view(samples, 2 * hop)[::hop]


def spectra(segments: np.ndarray) -> np.ndarray:
    return scipy.fft.rfft(segments * np.hamming(segments.shape[1]).astype(np.float32))


def power(spectrum: np.ndarray) -> np.ndarray:
    return np.square(np.abs(spectrum))


def delayed(samples: np.ndarray, lag_samples: int, length: int) -> np.ndarray:
    """`length` samples from `lag_samples` on, with silence where there are none."""
    piece = samples[max(lag_samples, 0) : max(lag_samples + length, 0)]
    lead = min(max(-lag_samples, 0), length)
    return np.pad(piece, (lead, length - lead - len(piece)))


def best_lag_samples(clean: np.ndarray, heard: np.ndarray, rough_samples: int) -> int:
    """The lag, within 40 ms of the rough one, at which the segments of `clean` fit the samples of `heard`.

    Each segment is matched on its own, and only the strengths are summed: a frequency shift, which turns the
    phase from one segment to the next, then does no harm.
    """
    size = clean.shape[1]
    hop, reach = size // 2, 5 * size // 2
    energy = np.einsum("ij,ij->i", clean, clean)
    probes = np.flatnonzero(energy >= energy.mean() / 10)
    probes = probes[:: max(len(probes) // PROBES + 1, 3)]
    padded = delayed(heard, rough_samples - reach, len(clean) * hop + size + 2 * reach)
    around = sliding_window_view(padded, size + 2 * reach)[probes * hop]
    probe_spectra = scipy.fft.rfft(clean[probes] * np.hanning(size).astype(np.float32), around.shape[1])
    cross = _unit(scipy.fft.rfft(around) * probe_spectra.conj())
    # Half of a spectrum transforms to the correlation's envelope, at every other sample.
    strength = power(scipy.fft.ifft(cross[:, :-1])).sum(axis=0)
    return rough_samples - reach + 2 * int(strength[: reach + 1].argmax())


def predictors(segments: np.ndarray, clean: np.ndarray, heard: np.ndarray, rate_hz: int) -> Predictors:
    """Each bin follows its own steady frequency offset, which covers a shift in some bands, and drift."""
    hop_s = segments.shape[1] / 2 / rate_hz
    offset, found = _offsets(_unit(heard * clean.conj()))
    shifted = found & (np.abs(offset) > SMALLEST_SHIFT_HZ * hop_s)
    unshifted = clean * _turning(np.where(shifted, 0, offset), len(clean))
    if not shifted.any():
        return Predictors(unshifted)
    shift = np.quantile(offset[shifted], 0.5, method="nearest")
    size = segments.shape[1]
    window = np.hamming(size) * np.exp(2j * np.pi * shift * np.arange(size) / (size / 2))
    moved = scipy.fft.fft(segments * window.astype(np.complex64))[:, : clean.shape[1]]
    seams = np.flatnonzero(found[:-1] & found[1:] & np.diff(shifted))[:, None] + np.arange(2)
    moved *= _turning(np.where(shifted, offset, shift), len(clean))
    return Predictors(unshifted, moved, tuple(seams.ravel()))


def _offsets(cross: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per bin, the cycles a segment by which the phase advances, and whether that stands out from chance."""
    size = scipy.fft.next_fast_len(2 * len(cross))
    height = np.abs(scipy.fft.fft(cross.T, size))
    peak = height.argmax(axis=1)
    before, top, after = (height[np.arange(len(peak)), (peak + step) % size] for step in (-1, 0, 1))
    vertex = peak + (after - before) / (2 * (2 * top - before - after) + 1e-20)
    found = top**2 > 20 * len(cross)
    return np.where(found, (vertex / size + 0.5) % 1 - 0.5, 0), found


def _turning(cycles_per_segment: np.ndarray, count: int) -> np.ndarray:
    """exp(2 pi i c m), as the product of a coarse and a fine table: that saves most of the exponentials."""
    coarse, fine = (
        np.exp(2j * np.pi * np.outer(steps, cycles_per_segment)).astype(np.complex64)
        for steps in (np.arange(0, count, 32), np.arange(32))
    )
    return (coarse[:, None] * fine).reshape(-1, len(cycles_per_segment))[:count]


def _unit(values: np.ndarray) -> np.ndarray:
    return values * (1 / (np.abs(values) + np.float32(1e-30)))
