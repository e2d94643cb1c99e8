"""The level at a peak's frequency over the seconds before and after.

A loop keeps its frequency and builds up, even where it pulses. A note moves on, and a beep stays as loud.
"""

import numpy as np

from hearing_aid.analysis.stretches import BLOCK_FRAMES
from hearing_aid.compiling import vectorised
from hearing_aid_models.detector.features import EXCESS

EDGE_BLOCKS = np.array([-160, -90, -40, -10, 11, 41, 91, 161])  # about 4 s either way
HISTORY_CUES = len(EDGE_BLOCKS) - 1


@vectorised
def history_cues(planes: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Return the mean excess in each span, shaped (blocks, peaks, HISTORY_CUES), given each block's peaks.

    A span that lies beyond the recording has the value of its first or last block.
    """
    blocks, bins = len(peaks), planes.shape[1]
    sums = np.zeros((blocks + 1, bins), dtype=np.float32)
    for block in range(blocks):
        for k in range(bins):
            sums[block + 1, k] = sums[block, k] + planes[block * BLOCK_FRAMES + 1, k, EXCESS]
    cues = np.empty((blocks, peaks.shape[1], HISTORY_CUES), dtype=np.float32)
    for block in range(blocks):
        for span in range(HISTORY_CUES):
            start = min(max(block + EDGE_BLOCKS[span], 0), blocks - 1)
            stop = min(max(block + EDGE_BLOCKS[span + 1], 1), blocks)
            for peak, k in enumerate(peaks[block]):
                cues[block, peak, span] = (sums[stop, k] - sums[start, k]) / (2 * (stop - start))
    return cues
