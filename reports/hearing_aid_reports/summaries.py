"""One number per take and ear for each thing that comparisons and trends show."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from hearing_aid.audio.events import Ear
from hearing_aid.gates.scenario import judged_takes
from hearing_aid.records.run import EarMeasures, ItemRecord


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str = field(default="", compare=False)
    covers: tuple[float, ...] = ()
    """What a chart's axis should include, so that noise does not look like a change."""


def measured(item: ItemRecord) -> list[dict[Ear, EarMeasures]]:
    return [take.measures for take in judged_takes(item) if take.measures and not take.problems]


def summarise(item: ItemRecord) -> dict[Quantity, dict[Ear, list[float]]]:
    """Each list has a value per valid take."""
    values: dict[Quantity, dict[Ear, list[float]]] = defaultdict(dict)
    units = {gate.measure: gate.unit for gate in item.gates}
    for take in measured(item):
        for ear, measures in take.items():
            for quantity, value in _quantities(measures, units):
                values[quantity].setdefault(ear, []).append(value)
    return dict(values)


def _quantities(measures: EarMeasures, units: dict[str, str]) -> Iterator[tuple[Quantity, float]]:
    yield Quantity("Howl time", "%", (0, 1)), 100 * measures.howl_fraction
    yield Quantity("Longest howl", "s", (0, 0.2)), measures.longest_howl_s
    yield Quantity("Alpha time", "%", (0, 1)), 100 * measures.alpha_fraction
    if measures.band_gain_db:
        yield Quantity("Mean band gain", "dB", (0,)), fmean(measures.band_gain_db.values())
    if measures.intelligibility is not None:
        yield Quantity("Intelligibility", "", (0, 1)), measures.intelligibility
    for name, value in measures.figures.items():
        yield Quantity(name, units.get(name, "")), value
