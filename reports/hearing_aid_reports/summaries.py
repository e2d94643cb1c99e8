"""One number per take and ear for each thing that comparisons and trends show."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from hearing_aid.events import Ear
from hearing_aid.record import EarMeasures, ItemRecord


class Quantity(NamedTuple):
    name: str
    unit: str = ""
    covers: tuple[float, ...] = ()
    """What a chart's axis should include, so that noise does not look like a change."""


def measured(item: ItemRecord) -> list[dict[Ear, EarMeasures]]:
    """The measures of an item's valid takes. Of a procedure's steps, the last holds the result."""
    return list(
        {take.repeat: take.measures for take in item.takes if take.measures and not take.problems}.values()
    )


def summarise(item: ItemRecord) -> dict[Quantity, dict[Ear, list[float]]]:
    """Each list has a value per valid repeat."""
    values: dict[Quantity, dict[Ear, list[float]]] = defaultdict(dict)
    for take in measured(item):
        for ear, measures in take.items():
            for quantity, value in _quantities(measures):
                values[quantity].setdefault(ear, []).append(value)
    return dict(values)


def _quantities(measures: EarMeasures) -> Iterator[tuple[Quantity, float]]:
    yield Quantity("Howl time", "%", (0, 1)), 100 * measures.howl_fraction
    yield Quantity("Longest howl", "s", (0, 0.2)), measures.longest_howl_s
    yield Quantity("Alpha time", "%", (0, 1)), 100 * measures.alpha_fraction
    if measures.band_gain_db:
        yield Quantity("Mean band gain", "dB", (0,)), fmean(measures.band_gain_db.values())
    if measures.intelligibility is not None:
        yield Quantity("Intelligibility", "", (0, 1)), measures.intelligibility
    for name, value in measures.figures.items():
        yield Quantity(name), value
