"""Blocks that a card overwrote. They hold exact zeros or an exact copy, which no microphone gives.

The card's status flags cannot be trusted either way, so the audio must tell.
"""

import numpy as np

from hearing_aid.audio import Audio
from hearing_aid.audio.events import spans
from hearing_aid.audio.spectra import read_padded

_BLOCK_SIZES = (64, 128, 256, 512, 1024, 2048, 4096, 8192, 240, 441, 480, 960)
_SHORTEST_BLANK = 32
_GLANCE_STEP = 16
_MARGIN_S = 0.02
_SILENT_PA = 1e-6


def find_overwritten(sound: Audio, stimulus: Audio, lag_s: float) -> str | None:
    """Describe the first such block in a mono sound."""
    samples, rate_hz = sound.samples[:, 0], sound.rate_hz

    def played(start: int, stop: int) -> np.ndarray:
        """Return the stimulus at the times of these samples."""
        edges_s = (start / rate_hz - _MARGIN_S, stop / rate_hz + _MARGIN_S)  # for the resampler to settle in
        around = (round((edge_s - lag_s) * stimulus.rate_hz) for edge_s in edges_s)
        piece = Audio(read_padded(stimulus, *around).T, stimulus.rate_hz).resampled(rate_hz)
        return piece.samples[round(_MARGIN_S * rate_hz) :, 0][: stop - start]

    for start, stop in _equal_runs(samples, np.zeros_like(samples), _SHORTEST_BLANK):
        # Zeros are natural where a noiseless source pauses, or where a converter's last bit is not reached.
        edges = samples[max(start - 32, 0) : start], samples[stop : stop + 32]
        sudden = all(len(np.unique(edge)) > 12 for edge in edges)
        if sudden and np.median(np.abs(played(start, stop))) > _SILENT_PA:
            return f"near {start / rate_hz:.1f} s, {stop - start} samples are blank"
    for size in _BLOCK_SIZES:
        for start, stop in _equal_runs(samples[size:], samples[:-size], size):
            if len(np.unique(samples[start : start + size])) > 16:
                due = played(start, stop + size)
                # A bit-exact loopback repeats wherever the stimulus does.
                if np.median(np.abs(due[size:] - due[:-size])) > 0.1 * np.median(np.abs(due)) + _SILENT_PA:
                    return f"near {(start + size) / rate_hz:.1f} s, {size} samples are repeated"
    return None


def _equal_runs(one: np.ndarray, other: np.ndarray, shortest: int) -> list[list[int]]:
    glance = one[::_GLANCE_STEP] == other[::_GLANCE_STEP]
    if not (glance[1:] & glance[:-1]).any():
        return []
    runs = spans(one == other)
    return runs[runs[:, 1] - runs[:, 0] >= shortest].tolist()
