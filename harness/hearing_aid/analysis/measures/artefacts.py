"""How much howl and alpha the detector found."""

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.audio.events import FRAME_S, Ear, Kind, spans
from hearing_aid.audio.levels import db_spl
from hearing_aid.records.quantities import Quantity


def _time(kind: Kind, margin_s: float, ceiling_percent: float) -> Quantity:
    """The margin is in seconds: as a share of a long programme, it would hide a great deal."""
    return Quantity(
        id=f"{kind}_time",
        reading=f"{kind}_fraction",
        unit="%",
        span=(0, 100),
        time_share=True,
        margin=margin_s,
        margin_percent=50,
        widening=10,
        ceiling=ceiling_percent,
        gross=100,
        pooled=True,
        pooled_percent=20,
        headline=True,
        keys={
            "margin": f"{kind}_margin_s",
            "ceiling": f"{kind}_ceiling_percent",
            "margin_percent": "artefact_rise_percent",
            "widening": "artefact_widening",
            "pooled_percent": "pooled_rise_percent",
        },
    )


_LONGEST_HOWL = Quantity(
    id="longest_howl",
    reading="longest_howl_s",
    unit="s",
    margin=0.15,
    margin_percent=100,  # Two howls that join are twice as long, though there is hardly more howl.
    widening=10,
    ceiling=1,
    each_take=True,
    headline=True,
    keys={"widening": "artefact_widening", "margin_percent": "longest_howl_rise_percent"},
)
_HOWL_LEVEL = Quantity(
    id="howl_level_db_spl",
    unit="dB SPL",
    margin=8,
    widening=4,
    gross=100,
    optional=True,
    partial=True,
    praised=False,
)


def _fraction(take: AlignedTake, ear: Ear, kind: Kind) -> float:
    return round(take.marked(kind, ear)[take.heard_frames(ear)].mean(), 5)


def _read_howl(take: AlignedTake, ear: Ear) -> dict[str, float | None]:
    howling = take.marked("howl", ear)
    power = take.recording_power[ear][howling].sum(axis=1) * 4 / 3
    return {
        "howl_fraction": _fraction(take, ear, "howl"),
        "longest_howl_s": round(np.diff(spans(howling)).max(initial=0) * FRAME_S, 3),
        "howl_level_db_spl": round(float(db_spl(power.max())), 1) if len(power) else None,
    }


def _read_alpha(take: AlignedTake, ear: Ear) -> dict[str, float]:
    return {"alpha_fraction": _fraction(take, ear, "alpha")}


HOWL = Measure("howl", [_time("howl", 0.12, 30), _LONGEST_HOWL, _HOWL_LEVEL], _read_howl, version=3)
ALPHA = Measure("alpha", [_time("alpha", 0.2, 70)], _read_alpha, version=2)
