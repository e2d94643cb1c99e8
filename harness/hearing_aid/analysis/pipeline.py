"""From a take to what measures read: its alignment, its events, and whether it is valid."""

from dataclasses import dataclass, field, replace

from hearing_aid.analysis.aligned import AlignedTake, align_take
from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.disturbance import disturbances
from hearing_aid.analysis.measures import measure
from hearing_aid.analysis.stretches import StretchDetector, stretches_of
from hearing_aid.analysis.validity.takes import check_samples, check_take
from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS, Ear, Event, joined
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.run import EarAlignment, EarMeasures, Problem
from hearing_aid.records.take import Take


def examine(
    take: Take,
    detector: Detector,
    fitting: Fitting,
    speech: Audio | None = None,
    *,
    known_valid: bool = False,
) -> tuple[AlignedTake | None, tuple[Problem, ...]]:
    """Align a take, find its howl and alpha, and return it with all of its problems.

    There is no aligned take if the samples are not finite or the recording was cut short. A stored take is
    `known_valid`: it was checked against what the rig witnessed, which is not kept.
    """
    explained = any(one.gate for one in take.problems)  # such as a crash, which also silences the ear
    if broken := check_samples(take):
        return None, take.problems if explained else tuple(dict.fromkeys([*take.problems, *broken]))
    aligned = align_take(take, fitting, speech)
    aligned = replace(aligned, events=_detect(aligned, detector))
    return aligned, take.problems if known_valid or explained else (*take.problems, *check_take(aligned))


def _detect(aligned: AlignedTake, detector: Detector) -> tuple[Event, ...]:
    if isinstance(detector, StretchDetector):
        events = joined(event for stretch in stretches_of(aligned) for event in detector.events_in(stretch))
    else:
        events = detector.detect(aligned.take.recording, aligned.take.stimulus)
    # A detector does not know which ear a lone channel is.
    return tuple(events if len(aligned.ears) > 1 else (replace(one, ear=aligned.ears[0]) for one in events))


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
    fitting = Fitting(dict(zip(EARS, audiograms, strict=True)))
    aligned, problems = examine(take, detector, fitting, speech, known_valid=known_valid)
    if aligned is None:
        return Analysis(problems)
    alignment = {ear: EarAlignment(**vars(one)) for ear, one in aligned.alignments.items()}
    if problems:
        return Analysis(problems, alignment, aligned.events)
    measures = measure(take, alignment, aligned.events, audiograms, speech=speech, at_eardrum=at_eardrum)
    return Analysis((), alignment, aligned.events, measures, disturbances(aligned))
