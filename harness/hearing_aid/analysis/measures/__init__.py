"""Measures: each declares its quantities, and reads them from one ear of an aligned take."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.audio.events import Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.quantities import MeasureRecord, Quantity, Reading, Readings


@dataclass(frozen=True)
class Measure:
    name: str
    quantities: Sequence[Quantity]
    read: Callable[[AlignedTake, Ear], Mapping[str, Any]] | None
    """Returns a number or a curve for each quantity. It is None where a procedure finds the readings."""
    _: KW_ONLY
    version: int = 1
    """Raise it whenever the readings change. A baseline of another version is not compared."""
    suits: Callable[[Scenario], bool] = lambda scenario: True
    """Says which scenarios have this measure, of those that do not choose their own."""

    def __post_init__(self) -> None:
        named = (one.model_copy(update={"gate": one.gate or self.name}) for one in self.quantities)
        object.__setattr__(self, "quantities", tuple(named))

    @property
    def record(self) -> MeasureRecord:
        return MeasureRecord(version=self.version, quantities=tuple(self.quantities))

    def checked(self, found: Mapping[str, Any]) -> dict[str, Reading]:
        """Return a reading for each quantity, in plain numbers. What is missing or not finite is None."""
        names = [quantity.reading for quantity in self.quantities]
        if unknown := [name for name in found if name not in names]:
            raise ValueError(f"it gave `{unknown[0]}`, but its quantities are {', '.join(names)}")
        return {name: _plain(found.get(name)) for name in names}


def read_measures(take: AlignedTake, measures: Iterable[Measure]) -> dict[Ear, Readings]:
    readings = {ear: Readings() for ear in take.ears}
    for measure in measures:
        for ear in take.ears:
            try:
                readings[ear] |= measure.checked(measure.read(take, ear)) if measure.read else {}
            except (
                Exception
            ) as error:  # A lab's measure can raise anything, and the firmware is not to blame.
                raise HearingAidError(f"The measure `{measure.name}` failed: {error!r}. Mend it.") from error
    return readings


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {point: number for point, one in value.items() if (number := _plain(one)) is not None}
    return float(f"{float(value):.6g}") if value is not None and math.isfinite(value) else None
