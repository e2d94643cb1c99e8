"""What the test box adds to a take and to an item."""

from hearing_aid.audio.events import Ear
from hearing_aid.files.schema import Schema
from hearing_aid.records.quantities import Point

NOISE_BAND_HZ = (200, 5000)


class Box(Schema):
    """What a real rig knows about its microphones. It is stored, so that a replay gives the same figures."""

    microphone_full_scale_pa: float
    responses_db: dict[str, dict[float, float]] = {}
    """By input and frequency, how much more it reads than it should."""
    noise_db_spl: dict[Ear, float] = {}
    """What each coupler records with the aid off, within NOISE_BAND_HZ. An older calibration lacks it."""


class Tolerance(Schema):
    """What a maker's data sheet allows for one figure."""

    quantity: str
    point: Point | None = None
    nominal: float
    lowest: float | None
    highest: float
