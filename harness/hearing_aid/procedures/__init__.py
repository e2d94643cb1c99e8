"""Bench procedures: scenarios that steer the aid through many takes to find their readings."""

from collections.abc import Callable

from hearing_aid.analysis.measures import Measure
from hearing_aid.procedures import data_sheet, stable_gain, volume
from hearing_aid.procedures.session import Found, Session
from hearing_aid.project.scenario import Scenario
from hearing_aid.test_box.quantities import DATA_SHEET

PROCEDURES: dict[str, tuple[Measure, Callable[[Session, Scenario], Found]]] = {
    "stable-gain": (stable_gain.STABLE_GAIN, stable_gain.stable_gains),
    "volume": (volume.VOLUME, volume.volume_errors),
    "self-learning": (volume.LEARNING, volume.corrections_left),
    "data-sheet": (DATA_SHEET, data_sheet.measure_data_sheet),
}
"""The measure and the steps of each kind. The other kinds need no steps: they are plain measures."""
