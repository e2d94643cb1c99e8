"""Bench procedures: scenarios that steer the aid through many takes to find their readings.

Maximum and added stable gain, and recovery as the time spent howling, follow van Waterschoot and Moonen
(2011). They average over howls, and we sum for each movement. Paths changed by a telephone or a hat, and
tests with tonal input, follow the abstract of Freed and Soli (2006).

Two definitions are from memory and unchecked: comparing the spectrum with a scaled one at low gain, after
the transfer function variation criterion of Shin et al. (2007), and entrainment as energy away from the
input's frequencies. All thresholds, the volume procedure and the self-learning procedure are ours.
"""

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
