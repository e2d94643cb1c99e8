"""How well the prediction fits the take as a whole.

In a quiet test box it fits to a decibel, and the definition of howl can be applied as it stands. In a hall
or beside a talker it does not, and a peak must also look like howl. Planes are shaped (frames, bins, 4).
"""

import numpy as np

from hearing_aid.analysis.stretches import BLOCK_FRAMES
from hearing_aid_models.detector.features import EXCESS

_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_SAMPLED_BLOCKS = 100
_HOWL_BINS = slice(7, 100)
MISFIT_CUES = 2 * len(_QUANTILES) + 4


def misfit_cues(
    planes: np.ndarray, other_ear: np.ndarray | None, peaks: np.ndarray, cues: np.ndarray
) -> None:
    """Fill `cues` (blocks, peaks, MISFIT_CUES), given the bins of each block's peaks."""
    sample = planes[1 :: BLOCK_FRAMES * max(len(peaks) // _SAMPLED_BLOCKS, 1), :, EXCESS]
    spread = np.sort(sample.T)[:, (_QUANTILES * len(sample)).astype(int)].clip(-4, 4)
    own = _broad_excess(planes)
    other = np.zeros_like(own) if other_ear is None else _broad_excess(other_ear)
    cues[..., : len(_QUANTILES)] = spread[peaks]
    cues[..., len(_QUANTILES) : -4] = 2 * spread[_HOWL_BINS].mean(axis=0)
    # Foreign sound reaches both ears, and a loop's ringing only one.
    cues[..., -4:-2] = 2 * np.c_[own, other][:, None]
    cues[..., -2:] = 4 * own.mean(), 4 * np.minimum(own, other).mean()


def _broad_excess(planes: np.ndarray) -> np.ndarray:
    excess: np.ndarray = planes[1::BLOCK_FRAMES, 3:100:3, EXCESS].clip(0, 3)
    return excess @ np.full(excess.shape[1], 1 / excess.shape[1], dtype=np.float32)
