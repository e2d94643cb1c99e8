"""Bench procedures: scenarios that steer the aid through many takes to find their readings."""

from collections.abc import Callable

from hearing_aid.analysis.measures import Measure
from hearing_aid.procedures import stable_gain, volume
from hearing_aid.procedures.session import Found, Session
from hearing_aid.project.scenario import Scenario

PROCEDURES: dict[str, tuple[Measure, Callable[[Session, Scenario], Found]]] = {
    "stable-gain": (stable_gain.STABLE_GAIN, stable_gain.stable_gains),
    "volume": (volume.VOLUME, volume.volume_errors),
    "self-learning": (volume.LEARNING, volume.corrections_left),
}
"""The measure and the steps of each kind. Recovery and entrainment need no steps: they are plain measures."""
