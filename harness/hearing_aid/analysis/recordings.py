"""The pipeline for a recording that no rig of ours made. It has no markers, and may last for hours."""

from dataclasses import dataclass

import numpy as np

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.foreign import foreign_s
from hearing_aid.analysis.stretches import Stretch, StretchDetector, stretches
from hearing_aid.analysis.validity.channels import same_ear
from hearing_aid.analysis.validity.evidence import CROSSTALK_DB, gather
from hearing_aid.analysis.validity.recordings import objections
from hearing_aid.audio import Sound
from hearing_aid.audio.events import FRAME_S, Event, joined
from hearing_aid.errors import HearingAidError

SHORTEST_RECORDING_S = 0.5
_UNCOVERED_S = 0.5
_NOTED_FOREIGN_SHARE = 0.05


class CannotJudge(HearingAidError):
    """The recording would come out as clean for the wrong reason."""


@dataclass(frozen=True)
class Examined:
    events: list[Event]
    notes: list[str]
    """What limits the result, such as one ear on both channels."""


def examine_recording(recording: Sound, reference: Sound | None, detector: Detector) -> Examined:
    """Align, detect and check one stretch at a time. Raise `CannotJudge` if the recording is not valid."""
    if recording.channels > 2:
        raise CannotJudge(f"it has {recording.channels} channels. Name left and right, as in --channels 1,2.")
    if recording.length < SHORTEST_RECORDING_S * recording.rate_hz:
        raise CannotJudge(f"it lasts under {SHORTEST_RECORDING_S} s, too short to judge.")
    notes = []
    if same_ear(recording, within_db=CROSSTALK_DB):
        recording = _FirstChannel(recording)
        notes.append("both channels hold the same ear, so it was judged as mono")
    events = [] if isinstance(detector, StretchDetector) else detector.detect(recording, reference)
    evidence, covered_s, disturbed_s = [], [], 0.0
    for stretch in stretches(recording, reference):
        found = [*detector.events_in(stretch)] if isinstance(detector, StretchDetector) else []
        evidence.append(gather(stretch, found or events))
        disturbed_s += foreign_s(stretch, found or events)
        events += found
        covered_s += _in_reference_s(stretch)
    if reason := next(objections(evidence, reference is not None), None):
        raise CannotJudge(reason)
    if reference is None and not any(ear.lively for ears in evidence for ear in ears):
        notes.append("it holds only a steady sound, so make sure that this is no noisy, dead input")
    if disturbed_s > _NOTED_FOREIGN_SHARE * recording.length / recording.rate_hz:
        notes.append(
            f"{disturbed_s:.1f} s hold loud sound that the reference lacks, which can hide artefacts"
        )
    if reference is not None:
        notes += _coverage(covered_s[0], covered_s[-1], reference.length / reference.rate_hz)
    return Examined(joined(events) if isinstance(detector, StretchDetector) else events, notes)


class _FirstChannel:
    channels = 1

    def __init__(self, sound: Sound) -> None:
        self._sound, self.rate_hz, self.length = sound, sound.rate_hz, sound.length

    def read(self, start: int, stop: int) -> np.ndarray:
        return self._sound.read(start, stop)[:, :1]


def _in_reference_s(stretch: Stretch) -> list[float]:
    """Return where the stretch starts and ends in the reference. A lag that is only a guess counts as 0."""
    lag, confidence = max(stretch.lags, key=lambda found: found[1], default=(0, 0))
    first = stretch.first_frame - (lag if confidence >= 0.5 else 0)
    return [(first + edge) * FRAME_S for edge in (stretch.own.start, stretch.own.stop)]


def _coverage(start_s: float, end_s: float, whole_s: float) -> list[str]:
    start_s, end_s = max(start_s, 0), min(end_s, whole_s)
    if end_s - start_s > whole_s - _UNCOVERED_S:
        return []
    share = int(100 * (end_s - start_s) / whole_s)
    return [
        f"it covers only {share}% of the reference, from {start_s:.1f} to {end_s:.1f} s of {whole_s:.1f} s"
    ]
