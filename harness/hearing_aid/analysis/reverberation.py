"""A room's decay, on power in blocks."""

import numpy as np

from hearing_aid.compiling import vectorised

_TINY = np.float32(1e-20)


@vectorised
def tail_of(direct: np.ndarray, decay: float) -> np.ndarray:
    """Return an exponential decay after each block, with the block's energy. Blocks are the first axis.

    scipy.signal has this filter, but importing it would make `annotate` start much more slowly.
    """
    tail, kept = np.zeros(direct.shape, dtype=np.float32), np.float32(decay)
    for block in range(1, len(direct)):
        for k in range(direct.shape[1]):
            # A decay into digital silence would reach numbers that processors handle very slowly.
            tail[block, k] = kept * tail[block - 1, k] + (np.float32(1) - kept) * (
                direct[block - 1, k] + _TINY
            )
    return tail
