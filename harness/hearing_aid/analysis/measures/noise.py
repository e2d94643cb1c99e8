"""The aid's own noise, in octave bands, while nothing is played."""

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.measures.parts import is_plain, silent_power
from hearing_aid.audio.events import Ear
from hearing_aid.audio.levels import db_spl
from hearing_aid.records.quantities import Quantity

BANDS_HZ = (250, 1000, 2000, 4000, 8000)
"""The lowest band spans 40 to 700 Hz: a narrower one would scatter too much in so short a silence."""
_FIRST_BINS = (1, 9, 18, 36, 72)
_PIECE_FRAMES = 5
_INAUDIBLE_DB_SPL = 20


def _read(take: AlignedTake, ear: Ear) -> dict[str, object]:
    bands = np.add.reduceat(silent_power(take, ear), _FIRST_BINS, axis=1) * 4 / 3
    pieces = bands[: len(bands) // _PIECE_FRAMES * _PIECE_FRAMES].reshape(-1, _PIECE_FRAMES, len(BANDS_HZ))
    # The median leaves out a click, and the end of a sound that came before.
    levels = np.maximum(db_spl(np.median(pieces.mean(axis=1), axis=0)), _INAUDIBLE_DB_SPL)
    return {"noise_db_spl": {hz: round(one, 1) for hz, one in zip(BANDS_HZ, levels.tolist(), strict=True)}}


_NOISE = Quantity(
    id="noise_db_spl", unit="dB SPL", point_unit="Hz", margin=4.5, widening=6, gross=100, praised=False
)
NOISE = Measure("noise", [_NOISE], _read, suits=is_plain)
