"""What the `sound` gate stores: a take's levels, a baseline's range of them, and a picture of a failure."""

import zlib
from base64 import b64decode, b64encode
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from hearing_aid.audio.events import Ear
from hearing_aid.files.schema import Schema

STEP_DB = 0.6
_LOWEST_DB = -3


class Grid(Schema):
    """Levels by time and band, at one byte each."""

    bands: int = Field(gt=0)
    packed: str

    @classmethod
    def of(cls, db: np.ndarray) -> Self:
        """Pack levels shaped (times, bands). NaN stands for a level that is not to be compared."""
        steps = np.nan_to_num(np.rint((db - _LOWEST_DB) / STEP_DB).clip(1, 255)).astype(np.uint8)
        return cls(bands=db.shape[1], packed=b64encode(zlib.compress(steps.tobytes(), 1)).decode())

    @property
    def db(self) -> np.ndarray:
        steps = np.frombuffer(zlib.decompress(b64decode(self.packed)), np.uint8).reshape(-1, self.bands)
        return np.where(steps, steps * np.float32(STEP_DB) + _LOWEST_DB, np.float32(np.nan))


class EarLevels(Schema):
    noise: Grid
    """One row: the steady noise in each bin of the spectrum."""
    views: dict[str, Grid]


class TakeLevels(Schema):
    ears: dict[Ear, EarLevels]


class EarRange(Schema):
    """The levels of a baseline's takes. Its size does not grow with their number."""

    noise: Grid
    lowest: dict[str, Grid]
    usual: dict[str, Grid]
    highest: dict[str, Grid]

    @model_validator(mode="after")
    def _can_be_unpacked(self) -> Self:
        try:
            shapes = [
                {name: grid.db.shape for name, grid in side.items()}
                for side in (self.lowest, self.usual, self.highest)
            ]
            whole = len(self.noise.db) == 1 and shapes[0] == shapes[1] == shapes[2]
        except zlib.error:
            whole = False
        if not whole:
            raise ValueError("its levels cannot be unpacked")
        return self


class SoundPicture(Schema):
    """The part of a take in which it departs most from the baseline."""

    start_s: float
    """In the recording's time."""
    step_s: float
    edges_hz: tuple[float, ...]
    baseline: Grid
    take: Grid
    above: Grid
    below: Grid

    @property
    def excess_db(self) -> np.ndarray:
        """How far the take is above the baseline's range, or below it if negative."""
        return self.above.db - self.below.db
