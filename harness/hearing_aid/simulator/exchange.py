"""The memory that the simulator shares with a build's process. It outlives a crash, with the audio so far."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

CHUNK_SAMPLES = 1 << 17
PATH_STEP = 32
"""The feedback path moves every so many samples, whatever the build's block is."""
PATHS = 4
MOST_TAPS = 4096
_LAYOUT = np.dtype(
    [
        ("done", np.int64, 1),
        ("sound", np.float32, CHUNK_SAMPLES),
        ("paths", np.float32, PATHS * MOST_TAPS),
        ("path_weights", np.float32, (CHUNK_SAMPLES // PATH_STEP, PATHS)),
        ("returned", np.float32, CHUNK_SAMPLES),
    ]
)


class Exchange(NamedTuple):
    done: np.ndarray  # how many samples of this chunk the build has returned
    sound: np.ndarray  # at the microphone, without feedback, in pascal
    paths: np.ndarray  # one after the other, each with its newest sample last
    path_weights: np.ndarray
    returned: np.ndarray  # in pascal


def map_exchange(path: Path, mode: Literal["w+", "r+"]) -> Exchange:
    memory = np.asarray(np.memmap(path, _LAYOUT, mode, shape=1))
    return Exchange(*(memory[name][0] for name in Exchange._fields))
