"""An aid's `test_box` and `data_sheet` tables."""

from collections.abc import Iterator
from typing import Self

from pydantic import Field, field_validator, model_validator

from hearing_aid.files.schema import Schema
from hearing_aid.records.test_box import Tolerance

# fmt: off
TONES_HZ = (200, 220, 250, 280, 320, 360, 400, 450, 500, 560, 630, 710, 800, 900, 1000, 1120, 1250, 1400,
            1600, 1800, 2000, 2240, 2500, 2800, 3150, 3550, 4000, 4500, 5000, 5600, 6300, 7100, 8000)
# fmt: on
"""Six to an octave. Each has whole cycles in a tenth of a second, so one follows another with no click."""
TEST_PROGRAM = "test-box"
"""A simulated aid that has this program is measured in it, unless the lab names another."""
_LOW_BAND_HZ = 2000
_ALLOWED_DB = {
    "ospl90_max_db_spl": (None, 3),
    "hfa_ospl90_db_spl": (4, 4),
    "hfa_full_on_gain_db": (5, 5),
}
"""How far under and over the maker's figure. Distortion and noise may be 3 over it."""


class BoxSettings(Schema):
    program: int | str | None = Field(None, description="A test program, with adaptive features off.")
    full_on_volume_db: float = Field(0, ge=-60, le=60, description="Full on, from the fitting's volume.")
    lowest_volume_db: float = Field(-40, ge=-60, le=60, description="The volume goes no lower than this.")
    slowness: int = Field(1, ge=1, le=10, description="Every tone lasts this many times as long.")

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.lowest_volume_db > self.full_on_volume_db:
            raise ValueError("`lowest_volume_db` must not be over `full_on_volume_db`")
        return self


class NominalFigures(Schema):
    """The figures that the maker publishes. Each key is the id of a quantity."""

    ospl90_max_db_spl: float | None = Field(None, ge=60, le=150)
    hfa_ospl90_db_spl: float | None = Field(None, ge=60, le=150)
    hfa_full_on_gain_db: float | None = Field(None, ge=-20, le=100)
    response_db_spl: dict[int, float] = {}
    thd_500_percent: float | None = Field(None, ge=0, le=50)
    thd_800_percent: float | None = Field(None, ge=0, le=50)
    thd_1600_percent: float | None = Field(None, ge=0, le=50)
    equivalent_input_noise_db_spl: float | None = Field(None, ge=-10, le=70)
    attack_ms: float | None = Field(None, ge=0, le=2000)
    release_ms: float | None = Field(None, ge=0, le=20_000)

    @field_validator("response_db_spl")
    @classmethod
    def _at_our_tones(cls, curve: dict[int, float]) -> dict[int, float]:
        for hz in curve.keys() - {*TONES_HZ}:
            nearest = min(TONES_HZ, key=lambda one: abs(one - hz))
            raise ValueError(f"no tone of {hz} Hz is played. The nearest is {nearest}")
        return curve

    def tolerances(self) -> Iterator[Tolerance]:
        for id, nominal in self.model_dump(exclude={"response_db_spl"}, exclude_none=True).items():
            either = max(5, nominal / 2)
            under, over = (either, either) if id.endswith("_ms") else _ALLOWED_DB.get(id, (None, 3))
            yield _tolerance(id, None, nominal, under, over)
        for hz, nominal in self.response_db_spl.items():
            either = 4 if hz <= _LOW_BAND_HZ else 6
            yield _tolerance("response_db_spl", hz, nominal, either, either)


def _tolerance(id: str, hz: int | None, nominal: float, under: float | None, over: float) -> Tolerance:
    lowest = None if under is None or (id.endswith("_ms") and nominal <= under) else nominal - under
    return Tolerance(quantity=id, point=hz, nominal=nominal, lowest=lowest, highest=nominal + over)
