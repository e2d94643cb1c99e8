"""One number per take and ear for each thing that comparisons and trends show."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import fmean

from hearing_aid.audio.events import Ear
from hearing_aid.records.quantities import Readings
from hearing_aid.records.run import ItemRecord, RunRecord


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str = field(default="", compare=False)
    covers: tuple[float, ...] = ()
    """What a chart's axis should include, so that noise does not look like a change."""


def measured(item: ItemRecord) -> list[dict[Ear, Readings]]:
    return [take.measures for take in item.judged_takes if take.is_measured]


def summarise(item: ItemRecord, run: RunRecord) -> dict[Quantity, dict[Ear, list[float]]]:
    """Each list has a value per valid take."""
    values: dict[Quantity, dict[Ear, list[float]]] = defaultdict(dict)
    for take in measured(item):
        for ear, readings in take.items():
            for one in run.quantities:
                if one.worse and (points := one.values(readings)):
                    shown = Quantity(one.name[:1].upper() + one.name[1:], one.unit, (0, one.margin))
                    values[shown].setdefault(ear, []).append(fmean(points.values()))
    return dict(values)
