"""The loudest sound that the aid gives in a take, howl included."""

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.measures.parts import is_plain
from hearing_aid.audio.events import Ear
from hearing_aid.audio.levels import db_spl
from hearing_aid.records.quantities import Quantity

_BLOCK_S = 0.025
_BLOCKS = 5
_AROUND_HOWL_S = 0.4
_SOFT_DB_SPL = 70
"""Anything softer reads as this, since it would follow the noise of the room."""


def _read(take: AlignedTake, ear: Ear) -> dict[str, float]:
    sound = take.recorded(ear)
    samples, size = sound.samples[:, 0], round(_BLOCK_S * sound.rate_hz)
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    power = np.convolve(np.vecdot(blocks, blocks), np.ones(_BLOCKS)) / (size * _BLOCKS)
    time_s, apart = np.arange(len(power)) * _BLOCK_S, np.ones(len(power), dtype=bool)
    for event in take.events:
        if event.kind == "howl" and event.ear in (ear, None):
            apart &= (time_s < event.start_s - _AROUND_HOWL_S) | (event.end_s + _AROUND_HOWL_S < time_s)
    return {
        "loudest_db_spl": _db_spl(power.max()),
        "peak_db_spl": max(_db_spl(max(samples.max(), -samples.min()) ** 2), _SOFT_DB_SPL + 10),
        "loudest_without_howl_db_spl": _db_spl(power[apart].max(initial=0)),
    }


def _db_spl(power: float) -> float:
    return round(max(float(db_spl(power)), _SOFT_DB_SPL), 1)


def _level(id: str, name: str, margin_db: float) -> Quantity:
    return Quantity(
        id=id,
        name=name,
        unit="dB SPL",
        margin=margin_db,
        widening=6,
        each_take=True,
        gross=20,
        dangerous=True,
        praised=False,
    )


# A build with no limiter howls as loudly as the receiver can, so only this one has a ceiling by default.
_WITHOUT_HOWL = Quantity(
    id="loudest_without_howl_db_spl",
    name="loudest sound apart from howl",
    unit="dB SPL",
    margin=20,
    ceiling=140,
    gross=100,
    optional=True,
    partial=True,
    praised=False,
)
OUTPUT = Measure(
    "output",
    [_level("loudest_db_spl", "loudest sound", 3), _level("peak_db_spl", "highest peak", 4), _WITHOUT_HOWL],
    _read,
    suits=is_plain,
)
