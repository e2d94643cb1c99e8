"""From a take to its measures: validity, alignment, detector, measures."""

from dataclasses import dataclass, field

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.disturbance import disturbances
from hearing_aid.analysis.measures import measure
from hearing_aid.analysis.validity import align_take, check_samples, check_take
from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS, Ear, Event
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.records.run import EarAlignment, EarMeasures, Problem
from hearing_aid.records.take import Take


@dataclass(frozen=True)
class Analysis:
    """The fields of a TakeRecord that follow from the audio. An invalid take has no measures."""

    problems: tuple[Problem, ...] = ()
    alignment: dict[Ear, EarAlignment] = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    measures: dict[Ear, EarMeasures] = field(default_factory=dict)
    disturbances: tuple[float, ...] = ()


def analyse(
    take: Take,
    detector: Detector,
    audiograms: tuple[Audiogram, Audiogram],
    speech: Audio | None = None,
    *,
    known_valid: bool = False,
    at_eardrum: bool = False,
) -> Analysis:
    """A stored take is `known_valid`: it was checked against what the rig witnessed, which is not kept."""
    if problems := check_samples(take):
        return Analysis(tuple(dict.fromkeys([*take.problems, *problems])))
    found = align_take(take)
    alignment = {
        ear: EarAlignment(lag_s=one.lag_s, drift_ppm=one.drift_ppm, confidence=one.confidence)
        for ear, one in zip(EARS, found, strict=True)
    }
    events = tuple(detector.detect(take.recording, take.stimulus))
    if not known_valid and (problems := check_take(take, found, events, audiograms)):
        return Analysis(tuple(problems), alignment, events)
    return Analysis(
        (),
        alignment,
        events,
        measure(take, alignment, events, audiograms, speech=speech, at_eardrum=at_eardrum),
        disturbances(take, max(found, key=lambda one: one.confidence).lag_s),
    )
