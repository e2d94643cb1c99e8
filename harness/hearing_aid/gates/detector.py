"""The verdict on the detector itself. One that has gone deaf would pass any firmware."""

import hashlib
from pathlib import Path

import numpy as np

from hearing_aid.analysis.detection import Detector
from hearing_aid.audio import read_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256
from hearing_aid.gates.comparable import accept_command
from hearing_aid.gates.compare import Check
from hearing_aid.gates.verdict import conclude, unjudged
from hearing_aid.labelled import find_recordings, metrics, reviewed
from hearing_aid.project.limits import Limits
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import GateResult, ItemRecord, ModelRecord

DETECTOR = ItemRecord(
    name="detector", kind="detector", verdict="invalid", description="The detector on a frozen labelled set."
)
_MCC = Check(Quantity(id="detector_mcc", name="detector's MCC", gate="detector"), None, worse=-1)


def score_detector(detector: Detector, folder: Path) -> ModelRecord:
    """Score it on the reviewed recordings of a labelled folder, with the ears merged."""
    recordings = reviewed(find_recordings([folder]))
    matrix = np.zeros((len(metrics.CLASSES),) * 2, dtype=int)
    contents = []
    for recording in recordings:
        truth = metrics.classes(recording.events() or [], recording.frames)
        reference = read_audio(recording.reference) if recording.reference else None
        found = detector.detect(read_audio(recording.audio), reference)
        matrix += metrics.confusion(truth, metrics.classes(found, recording.frames))
        contents.append(file_sha256(recording.audio) + hashlib.sha256(truth.tobytes()).hexdigest())
    empty, howl, _, both = matrix.sum(axis=1)
    if not empty or not howl + both:
        raise HearingAidError(
            f"{folder}: a frozen set needs both labelled howl and time without artefacts to test a detector."
        )
    digest = hashlib.sha256("".join(sorted(contents)).encode()).hexdigest()
    origin = folder / "ORIGIN"
    what = (
        origin.read_text(encoding="utf-8-sig").strip()
        if origin.is_file()
        else "the lab's labelled recordings"
    )
    duration_s = sum(recording.duration_s for recording in recordings)
    return ModelRecord(
        name=detector.name,
        sha256=detector.sha256,
        qualified_on=f"{what} ({len(recordings)} files, {duration_s:.0f} s, set {digest[:12]})",
        # With artefacts to find, the score is undefined only if the detector gave one answer throughout.
        mcc=round(metrics.mcc(matrix) or 0.0, 4),
        confusion=matrix.tolist(),
    )


def judge_detector(
    model: ModelRecord, store: BaselineStore, limits: Limits, run_folder: Path | None = None
) -> ItemRecord:
    if model.mcc is None:
        return conclude(DETECTOR, [unjudged("detector", "The detector was not scored.", "detector")])
    try:
        baseline = store.read_detector()
    except HearingAidError as error:
        return conclude(DETECTOR, [unjudged("baseline", str(error))])
    floor = limits.detector_mcc_floor
    if baseline and baseline.model.mcc is not None and baseline.model.qualified_on == model.qualified_on:
        limit = max(floor, baseline.model.mcc - limits.detector_mcc_margin)
        return conclude(DETECTOR, [_gate(model.mcc, limit, baseline.model.mcc)])
    why = (
        f"The baseline was scored on {baseline.model.qualified_on}, this run on {model.qualified_on}."
        if baseline
        else f"Aid {store.aid} has no baseline for the detector on the rigs of group {store.group}."
    )
    remedy = f"To take this score as the standard: {accept_command(run_folder)} --scenario detector"
    return conclude(DETECTOR, [_gate(model.mcc, floor, None), unjudged("baseline", f"{why} {remedy}")])


def _gate(mcc: float, limit: float, baseline: float | None) -> GateResult:
    return _MCC.result(mcc, limit, baseline).model_copy(update={"cause": "detector", "quantity": ""})
