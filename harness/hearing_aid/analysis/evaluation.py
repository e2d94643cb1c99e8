"""Scores detectors, and label files that anything else wrote, against labelled recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from hearing_aid.analysis.detection import Detector
from hearing_aid.audio import open_audio
from hearing_aid.audio.events import EARS, FRAME_S, Ear, Event
from hearing_aid.errors import HearingAidError
from hearing_aid.files.schema import Schema
from hearing_aid.labelled import Agreement, Recording, agreement, metrics, reviewed
from hearing_aid.labelled.metrics import Scores, Tally


class RecordingScore(Schema):
    name: str
    artefact_s: float
    missed_s: float
    false_alarm_s: float
    confused_s: float
    """Time with an artefact on both sides, but not the same class."""
    mcc: float | None


class ModelScores(Schema):
    name: str
    sha256: str | None
    """The hash of the weights, or None for label files."""
    merged: Scores
    """The scores with the ears merged by union, as Lauridsen gives them."""
    per_ear: dict[Literal["pooled", "left", "right"], Scores]
    """The scores on two-ear recordings whose labels all name an ear, if the model names ears too."""
    recordings: tuple[RecordingScore, ...]


class Evaluation(Schema):
    format_version: Literal[1] = 1
    classes: tuple[str, ...] = metrics.CLASSES
    """The order of each confusion matrix: truth in rows, prediction in columns."""
    recordings: int
    duration_s: float
    references: int
    """How many recordings were judged with their reference at hand."""
    unreviewed: tuple[str, ...]
    partly_labelled: tuple[str, ...] = ()
    """Recordings in which one kind of artefact is unknown. That kind is not scored in them."""
    agreement: tuple[Agreement, ...]
    models: tuple[ModelScores, ...]


@dataclass(frozen=True)
class LabelFolder:
    """Predictions made earlier, laid out as `hearing-aid annotate` writes them."""

    folder: Path
    sha256 = None

    @property
    def name(self) -> str:
        return str(self.folder)

    def events(self, recording: Recording) -> list[Event]:
        path = self.folder / f"{recording.name}.txt"
        if not path.is_file():
            raise HearingAidError(
                f"{path} is missing. A missing file is not a clean recording: "
                f"annotate {recording.audio}, or leave it out."
            )
        return recording.read_labels(path)


def evaluate(
    recordings: Sequence[Recording],
    models: Sequence[Detector | LabelFolder],
    *,
    use_reference: bool = True,
    on_recording: Callable[[], None] = lambda: None,
) -> Evaluation:
    """Score each model on the reviewed recordings. A recording that cannot be scored is an error."""
    scored = reviewed(recordings)
    # All labels are read first, so that a typing error does not surface after an hour of detection.
    truths = [recording.events() or [] for recording in scored]
    predictions = [
        [model.events(r) for r in scored] if isinstance(model, LabelFolder) else [] for model in models
    ]
    detectors = [
        (m, found) for m, found in zip(models, predictions, strict=True) if not isinstance(m, LabelFolder)
    ]
    for recording in scored if detectors else ():
        reference = open_audio(recording.reference) if use_reference and recording.reference else None
        for detector, found in detectors:
            found.append(detector.detect(recording.sound, reference))
        on_recording()
    return Evaluation(
        recordings=len(scored),
        duration_s=sum(recording.duration_s for recording in scored),
        references=sum(use_reference and bool(detectors) and r.reference is not None for r in scored),
        unreviewed=tuple(recording.name for recording in recordings if not recording.label_files),
        partly_labelled=tuple(recording.name for recording in scored if recording.unknown_kinds),
        agreement=tuple(agreement(scored)),
        models=tuple(_score(m, scored, truths, found) for m, found in zip(models, predictions, strict=True)),
    )


def _score(
    model: Detector | LabelFolder,
    recordings: Sequence[Recording],
    truths: Sequence[list[Event]],
    predictions: Sequence[list[Event]],
) -> ModelScores:
    cases = list(zip(recordings, truths, predictions, strict=True))
    merged = [_tally(*case, None) for case in cases]
    sided = [
        (r, truth, found) for r, truth, found in cases if r.sound.channels > 1 and all(e.ear for e in truth)
    ]
    per_ear = {}
    if any(truth for _, truth, _ in sided) and all(event.ear for *_, found in sided for event in found):
        left, right = ([_tally(*case, ear) for case in sided] for ear in EARS)
        pooled = [one + other for one, other in zip(left, right, strict=True)]
        per_ear = {
            "pooled": metrics.scores(pooled),
            "left": metrics.scores(left),
            "right": metrics.scores(right),
        }
    return ModelScores(
        name=model.name,
        sha256=model.sha256,
        merged=metrics.scores(merged),
        per_ear=per_ear,
        recordings=tuple(
            _recording_score(r.name, one.matrix) for r, one in zip(recordings, merged, strict=True)
        ),
    )


def _tally(recording: Recording, truth: list[Event], found: list[Event], ear: Ear | None) -> Tally:
    known = ([event for event in one if event.kind not in recording.unknown_kinds] for one in (truth, found))
    return metrics.tally(*(metrics.classes(events, recording.frames, ear) for events in known))


def _recording_score(name: str, matrix: np.ndarray) -> RecordingScore:
    seconds = matrix * FRAME_S
    return RecordingScore(
        name=name,
        artefact_s=round(seconds[1:].sum(), 4),
        missed_s=round(seconds[1:, 0].sum(), 4),
        false_alarm_s=round(seconds[0, 1:].sum(), 4),
        confused_s=round(abs(seconds[1:, 1:].sum() - seconds[1:, 1:].trace()), 4),
        mcc=metrics.mcc(matrix),
    )
