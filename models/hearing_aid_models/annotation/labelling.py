"""From one recording's file to its label file, which is never written over a person's work."""

import zlib
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.stretches import StretchDetector, stretches
from hearing_aid.audio import Sound, open_audio
from hearing_aid.audio.events import KINDS, Event, joined
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, remove, text_sha256, write_text
from hearing_aid.files.schema import Schema
from hearing_aid.labels import format_labels
from hearing_aid_models.annotation.evidence import gather
from hearing_aid_models.annotation.objections import objections

SHORTEST_RECORDING_S = 0.5
_VERSION = version("pytest-hearing-aid")


class CannotJudge(HearingAidError):
    """The recording would come out as clean for the wrong reason."""


def annotate(recording: Sound, reference: Sound | None, detector: Detector) -> list[Event]:
    """The events in a recording, or `CannotJudge`."""
    if recording.channels > 2:
        raise CannotJudge(f"it has {recording.channels} channels. Name left and right, as in --channels 1,2.")
    if recording.length < SHORTEST_RECORDING_S * recording.rate_hz:
        raise CannotJudge(f"it lasts under {SHORTEST_RECORDING_S} s, too short to judge.")
    evidence = []
    pieces: list[Event] = []
    for stretch in stretches(recording, reference):
        evidence.append(gather(stretch, detector))
        if isinstance(detector, StretchDetector):
            pieces += detector.events_in(stretch)
    if reason := next(objections(evidence, reference is not None), None):
        raise CannotJudge(reason)
    return joined(pieces) if isinstance(detector, StretchDetector) else detector.detect(recording, reference)


def _fingerprint(path: Path) -> tuple[int, int]:
    """Size and CRC. They notice a changed recording, at a third of the cost of a cryptographic hash."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            crc = zlib.crc32(block, crc)
    return path.stat().st_size, crc


class Annotation(Schema):
    """Stored beside the labels: where they came from, and what Audacity's format has no room for."""

    format_version: Literal[1] = 1
    model: str
    inputs_sha256: str
    labels_sha256: str
    events: tuple[dict[str, str | float | None], ...]


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Literal["labelled", "up to date", "kept as edited", "refused"]
    detail: str = ""


@dataclass(frozen=True)
class Job:
    name: str
    audio: Path
    reference: Path | None
    out: Path
    channels: tuple[int, ...] | None = None
    reference_channel: int | None = None

    @property
    def labels(self) -> Path:
        return self.out / f"{self.name}.txt"

    @property
    def annotation(self) -> Path:
        return self.out / f"{self.name}.annotation.json"

    def run(self, detector: Detector) -> Outcome:
        try:
            return self._label(detector)
        except (HearingAidError, OSError) as error:
            named = isinstance(error, HearingAidError) and not isinstance(error, CannotJudge)
            return Outcome(self.name, "refused", str(error) if named else f"{self.audio}: {error}")

    def _label(self, detector: Detector) -> Outcome:
        sources = [_fingerprint(path) for path in (self.audio, self.reference) if path]
        inputs_sha256 = text_sha256(
            *sources, self.channels, self.reference_channel, detector.sha256, _VERSION
        )
        earlier = self._earlier()
        if earlier and earlier.inputs_sha256 == inputs_sha256 and self.labels.exists():
            return Outcome(self.name, "up to date" if self._ours(earlier) else "kept as edited")
        # Labels of other audio must not outlive a refusal, where they would pass for a result.
        self._make_room(earlier)
        recording = open_audio(self.audio, self.channels)
        reference = open_audio(self.reference) if self.reference else None
        if self.reference_channel is not None:
            reference = open_audio(self.audio, [self.reference_channel])
        events = annotate(recording, reference, detector)
        text = format_labels(events)
        annotation = Annotation(
            model=detector.name,
            inputs_sha256=inputs_sha256,
            labels_sha256=text_sha256(text),
            events=tuple(asdict(event) | {"severity": event.severity} for event in events),
        )
        self._make_room(None)
        write_text(self.annotation, annotation.model_dump_json(indent=1) + "\n")
        write_text(self.labels, text)
        counts = [f"{sum(event.kind == kind for event in events)} {kind}" for kind in KINDS]
        return Outcome(self.name, "labelled", ", ".join(counts) if events else "clean")

    def _earlier(self) -> Annotation | None:
        try:
            return Annotation.model_validate_json(self.annotation.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _ours(self, earlier: Annotation | None) -> bool:
        return earlier is not None and earlier.labels_sha256 == file_sha256(self.labels)

    def _make_room(self, earlier: Annotation | None) -> None:
        if self.labels.exists() and not self._ours(earlier):
            whose = "was edited since it was written" if earlier else "was not written by annotate"
            raise HearingAidError(f"{self.labels} {whose}, so it is kept. Move it, or name another --out.")
        remove(self.labels)
        remove(self.annotation)
