"""From a take to what measures read: its alignment, its events, and whether it is valid."""

from dataclasses import replace

from hearing_aid.analysis.aligned import AlignedTake, align_take
from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.stretches import StretchDetector, stretches_of
from hearing_aid.analysis.validity.takes import check_samples, check_take
from hearing_aid.audio import Audio
from hearing_aid.audio.events import Event, joined
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.run import Problem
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
