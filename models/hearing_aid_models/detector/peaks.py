"""A close look at the two spectral peaks of each block that are most likely to be howl.

A talker, a motor and a howl all exceed the prediction. What tells them apart is whether the peak is narrow,
stays where it is, has harmonics, and is in the other ear too. Strided convolutions blur these things, so
the planes are read at fixed points around each peak. Planes are shaped (frames, bins, 4).
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import grey_closing, grey_opening

from hearing_aid.analysis.stretches import BLOCK_FRAMES, STRETCH_BINS
from hearing_aid.audio.events import SHORTEST_S, frame_count
from hearing_aid.compiling import vectorised
from hearing_aid_models.detector.features import EXCESS, PLANES, UNDER_PEAK
from hearing_aid_models.detector.history import HISTORY_CUES, history_cues
from hearing_aid_models.detector.misfit import MISFIT_CUES, misfit_cues

PEAKS = 2
_LOWEST_BIN = 2
_FIRST_HOWL_BIN = 7
_HOWL_EXCESS = np.float32(3.2)  # 14 dB
_SIDE_BINS = 4
_LASTING_BLOCKS = 9

# Each point is a number of frames later, a number of bins higher, and a factor on the peak's frequency.
_OWN_POINTS = [
    *((0, sign * bins, 1) for bins in (1, 2, 3, 4, 6, 9, 14) for sign in (-1, 1)),
    *((frames, 0, 1) for frames in (-64, -40, -24, -14, -8, -4, -2, -1, 0, 1, 2, 3, 5, 8, 14, 24, 40, 64)),
    *((frames, bins, 1) for frames in (-32, -10, 10, 32) for bins in (-3, 3)),
    *((0, 0, factor) for factor in (1 / 3, 1 / 2, 2 / 3, 3 / 2, 2, 3)),
]
_OTHER_EAR_POINTS = [
    *((0, bins, 1) for bins in (-5, -2, 2, 5)),
    *((frames, 0, 1) for frames in (-12, -2, 0, 3, 12)),
]
_OWN_CUES, _OTHER_EAR_CUES = PLANES * len(_OWN_POINTS), PLANES * len(_OTHER_EAR_POINTS)
_GLIDE_BLOCKS = np.array([-40, -12, 12, 40])
_TRACK_CUES = 6 + len(_GLIDE_BLOCKS)
CUES = _OWN_CUES + _OTHER_EAR_CUES + _TRACK_CUES + MISFIT_CUES + HISTORY_CUES


def _as_tables(points: Sequence[tuple[int, int, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's offset in frames, and its bin for every bin that the peak may be in."""
    later, higher, factor = np.array(points).T
    bins = np.rint(np.arange(STRETCH_BINS)[:, None] * factor + higher).clip(0, STRETCH_BINS - 1)
    return later.astype(np.int64), bins.astype(np.int64)


_OWN_TABLES, _OTHER_EAR_TABLES = _as_tables(_OWN_POINTS), _as_tables(_OTHER_EAR_POINTS)


def margins_and_cues(planes: np.ndarray, other_ear: np.ndarray | None, cues: np.ndarray) -> np.ndarray:
    """Return how far each frame is past the definition of howl, and fill `cues` (blocks, PEAKS, CUES).

    The margins are shaped (frames, 2): as they are, and with gaps closed and brief peaks dropped.
    `cues` must start as zeros, which stand for a missing other ear.
    """
    margins = np.empty((len(planes), STRETCH_BINS - _FIRST_HOWL_BIN), dtype=np.float32)
    narrow = np.empty((len(planes) // BLOCK_FRAMES, STRETCH_BINS), dtype=np.float32)
    _score_bins(planes, margins, narrow)
    nearest = margins.argmax(axis=1)
    narrowest = _lasting(narrow)[:, _LOWEST_BIN:].argmax(axis=1) + _LOWEST_BIN
    peaks = np.c_[nearest[1::BLOCK_FRAMES] + _FIRST_HOWL_BIN, narrowest]
    _read(planes, peaks, *_OWN_TABLES, cues, 0)
    if other_ear is not None:
        _read(other_ear, peaks, *_OTHER_EAR_TABLES, cues, _OWN_CUES)
    rest = cues[..., _OWN_CUES + _OTHER_EAR_CUES :]
    track, misfit, history = np.split(rest, [_TRACK_CUES, -HISTORY_CUES], axis=2)
    _track_cues(peaks, other_ear is not None, track)
    misfit_cues(planes, other_ear, peaks, misfit)
    history[:] = history_cues(planes, peaks)
    margin, shortest = 4 * margins[np.arange(len(margins)), nearest].clip(-1.2, 1.2), frame_count(SHORTEST_S)
    return np.c_[margin, grey_opening(grey_closing(margin, shortest), shortest)]


@vectorised
def _track_cues(peaks: np.ndarray, paired: bool, cues: np.ndarray) -> None:
    """Fill in where each peak is and how it moves. Howl stays or jumps, and a sweep glides."""
    blocks = len(peaks)
    for block, peak in np.ndindex(peaks.shape):
        k, out = peaks[block, peak], cues[block, peak]
        out[0], out[1], out[2] = paired, np.log(k / 32), k < _FIRST_HOWL_BIN
        neighbours = peaks[block - 1, peak], peaks[(block + 1) % blocks, peak], peaks[block, 1 - peak]
        for cue, neighbour in enumerate(neighbours, 3):
            out[cue] = min(abs(neighbour - k), 3) / 2
        for cue, later in enumerate(_GLIDE_BLOCKS, 6):
            out[cue] = min(max(peaks[min(max(block + later, 0), blocks - 1), peak] - k, -4), 4) / 2


@vectorised
def _score_bins(planes: np.ndarray, margins: np.ndarray, narrow: np.ndarray) -> None:
    """Score each bin by the definition of howl and, once a block, by how narrow its excess is."""
    padded = np.zeros(STRETCH_BINS + 2 * _SIDE_BINS, dtype=np.float32)
    for frame in range(len(planes)):
        row = planes[frame].ravel()
        for k in range(STRETCH_BINS - _FIRST_HOWL_BIN):
            at = (k + _FIRST_HOWL_BIN) * PLANES
            margins[frame, k] = min(row[at + EXCESS] - _HOWL_EXCESS, row[at + UNDER_PEAK])
        if frame % BLOCK_FRAMES == 1:
            for k in range(STRETCH_BINS):
                padded[k + _SIDE_BINS] = row[k * PLANES + EXCESS]
            for k in range(STRETCH_BINS):
                sides = max((padded[k] + padded[k + 2 * _SIDE_BINS]) / 2, 0)
                score = min(padded[k + _SIDE_BINS] - sides, row[k * PLANES + UNDER_PEAK] + 2)
                narrow[frame // BLOCK_FRAMES, k] = min(max(score, 0), 5)


@vectorised
def _lasting(narrow: np.ndarray) -> np.ndarray:
    total = narrow * np.float32(2)
    for block in range(len(narrow)):
        for near in range(
            max(block - _LASTING_BLOCKS // 2, 0), min(block + _LASTING_BLOCKS // 2 + 1, len(narrow))
        ):
            for k in range(STRETCH_BINS):
                total[block, k] += narrow[near, k]
    return total


@vectorised
def _read(
    planes: np.ndarray, peaks: np.ndarray, later: np.ndarray, bins: np.ndarray, cues: np.ndarray, first: int
) -> None:
    for block in range(len(peaks)):
        for peak in range(PEAKS):
            out, around = cues[block, peak, first:], bins[peaks[block, peak]]
            for point in range(len(later)):
                frame = min(max(block * BLOCK_FRAMES + 1 + later[point], 0), len(planes) - 1)
                for plane in range(PLANES):
                    out[point * PLANES + plane] = planes[frame, around[point], plane] * np.float32(0.25)
