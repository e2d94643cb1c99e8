"""Gathers a quantity's values from many takes."""

from collections.abc import Iterable, Mapping, Sequence

from hearing_aid.audio.events import Ear
from hearing_aid.records.quantities import Point, Quantity, Reading
from hearing_aid.records.run import ItemRecord, TakeRecord

Measured = Sequence[Mapping[Ear, Mapping[str, Reading]]]
Values = dict[Ear, dict[Point | None, list[float]]]
"""Each list has one value for each take. A quantity that is no curve has the one point None."""


def measured_takes(item: ItemRecord) -> list[TakeRecord]:
    return [take for take in item.judged_takes if take.measures and not take.problems]


def readings_of(takes: Iterable[TakeRecord]) -> Measured:
    return [take.measures for take in takes]


def gather(quantity: Quantity, measured: Measured) -> Values:
    values: Values = {}
    for take in measured:
        for ear, readings in take.items():
            for point, value in quantity.values(readings).items():
                values.setdefault(ear, {}).setdefault(point, []).append(value)
    return values
