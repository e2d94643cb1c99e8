"""What a measure yields, and how it is judged. Gates, limits and pages all read this table."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema, core_schema

from hearing_aid.files.schema import Schema

Point = Annotated[int | float | str, Field(union_mode="left_to_right")]
"""Where a value of a curve was read: a frequency, a level, or the name of a situation."""
Reading = float | dict[Point, float] | None
"""One number, or a curve. None is a value that the take does not show."""
Role = Literal[
    "margin",
    "rise_margin",
    "margin_percent",
    "widening",
    "ceiling",
    "floor",
    "pooled_margin",
    "pooled_percent",
]
"""The fields of a quantity that a lab may replace under `[limits]`."""


class Readings(dict[str, Reading]):
    """One ear's readings by name. A custom test may write `readings.longest_howl_s`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no reading `{name}`. The take has: {', '.join(self)}.")
        return self[name]

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, handler(dict[str, Reading]))


class Quantity(Schema):
    id: str = Field(pattern=r"^[A-Za-z]\w*$")
    """Its name in JUnit XML, and the stem of its keys under `[limits]`."""
    unit: str = ""
    worse: Literal["higher", "lower", "either"] | None = "higher"
    """With None it is stored and shown, but not judged."""
    margin: float = Field(0, ge=0)
    """The change from the baseline that is always allowed."""
    ceiling: float | None = None
    floor: float | None = None
    """Every single take must keep to the ceiling and the floor, whatever the baseline says."""
    pooled: bool = False
    """Whether its mean over all scenarios is judged too."""
    name: str = ""
    """The words for it in messages. By default they are made from the id."""
    gate: str = ""
    """The gate that it fails. By default that is the measure's name."""
    reading: str = ""
    """Its key among a take's readings. By default that is the id."""
    point_unit: str = ""
    """The unit of a curve's points, such as Hz."""
    span: tuple[float, float] | None = None
    """The values that it can take. A limit outside them is refused."""
    rise_margin: float | None = Field(None, ge=0)
    """Where either way is worse, this replaces the margin for a rise."""
    margin_percent: float = Field(0, ge=0)
    """This share of the baseline's value is the margin, where it is the larger."""
    widening: float = Field(1.5, ge=1, le=10)
    """The baseline's spread may widen the margin by up to this factor."""
    pooled_margin: float | None = Field(None, ge=0)
    pooled_percent: float = Field(0, ge=0)
    each_take: bool = False
    """Whether single takes are judged even where their mean is within the limit."""
    gross: float = Field(0, ge=0)
    """One take alone fails only with a change of at least this much. A smaller one must recur."""
    dangerous: bool = False
    """Whether one take fails if it is two margins over every take of every baseline of the firmware."""
    wild: bool = False
    """Whether whole nights can be far out. Twice the baseline's worst change then adds to the margin."""
    if_steady: bool = False
    """Whether it is judged only where the baseline's takes agree to within half of the margin."""
    praised: bool = True
    """Whether a change the other way counts as an improvement."""
    time_share: bool = False
    """Whether it is read as a fraction of the programme and shown in percent, with a margin in seconds."""
    optional: bool = False
    """Whether a scenario may have no value for it at all. The check is then not applicable."""
    partial: bool = False
    """Whether its values may come and go. Those that the run and most baseline takes have are compared."""
    headline: bool = False
    """Whether it has a column in the table that ends a run in the terminal."""
    bound: str = ""
    """The key of the reading that holds a bound, where the measurement can give no value."""
    note: str = ""
    """What a reader must be told when a take has this reading. `{value}` stands for the reading."""
    keys: dict[Role, str] = {}
    """Keys under `[limits]`, where they do not follow from the id."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(id := given.get("id"), str):
            words = id.removesuffix(_suffix(given.get("unit", ""))).replace("_", " ")
            return {"name": words, "reading": id} | given
        return given

    @property
    def limit_keys(self) -> dict[Role, str]:
        """The keys that set its limits, as in `delay_margin_ms` for the id `delay_ms`."""
        if self.worse is None:
            return {}
        suffix = _suffix(self.unit)
        stem = self.id.removesuffix(suffix)
        roles: list[Role] = ["margin"]
        roles += ["ceiling"] if self.worse != "lower" else []
        roles += ["floor"] if self.worse != "higher" else []
        # A margin is a difference, so it is in dB where the level is in dB SPL.
        units = {role: suffix.removesuffix("_spl") if role == "margin" else suffix for role in roles}
        return {role: f"{stem}_{role}{unit}" for role, unit in units.items()} | self.keys

    def under(self, limits: Mapping[str, Any]) -> Self:
        """Return this quantity with the limits that a lab has set in place of its own."""
        return self.model_copy(
            update={role: limits[key] for role, key in self.limit_keys.items() if key in limits}
        )

    def values(self, readings: Mapping[str, Reading]) -> dict[Point | None, float]:
        """Return its values by point, in its unit. A single number has the point None."""
        reading, scale = readings.get(self.reading), 100 if self.time_share else 1
        if isinstance(reading, dict):
            return {point: scale * value for point, value in reading.items()}
        return {} if reading is None else {None: scale * reading}

    def bounds(self, readings: Mapping[str, Reading]) -> dict[Point | None, float]:
        """Return its bounds by point, like `values`. No point has both."""
        return self.values({self.reading: readings.get(self.bound)})

    @property
    def bound_words(self) -> Literal["at most", "at least"]:
        """A bound lies on the worse side of the value, or over it where either side is worse."""
        return "at least" if self.worse == "lower" else "at most"

    def points(self, readings: Mapping[str, Reading]) -> Iterable[Point | None]:
        """Return the points of its `values`."""
        reading = readings.get(self.reading)
        return reading if isinstance(reading, dict) else () if reading is None else (None,)

    def value(self, readings: Mapping[str, Reading], point: Point | None) -> float | None:
        """Return one of its `values`."""
        reading = readings.get(self.reading)
        if isinstance(reading, dict):
            reading = None if point is None else reading.get(point)
        return 100 * reading if self.time_share and reading else reading

    def place(self, point: Point) -> str:
        return f"{point} {self.point_unit}".strip()

    def name_at(self, point: Point | None) -> str:
        if point is None:
            return self.name
        return f"{self.name} at {self.place(point)}" if self.point_unit else f"{self.name} ({point})"


def _suffix(unit: str) -> str:
    return "".join(f"_{word}" for word in re.findall(r"[a-z]+", unit.replace("%", "percent").lower()))


class MeasureRecord(Schema):
    """A measure as a run stores it, so that the run can be judged and shown without the measure's code."""

    version: int
    quantities: tuple[Quantity, ...]
