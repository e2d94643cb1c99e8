"""From one recording's file to its label file, which is never written over a person's work."""

import hashlib
import logging
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import xxhash
from pydantic import ValidationError

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.recordings import CannotJudge, examine_recording
from hearing_aid.audio import Sound, open_audio
from hearing_aid.audio.events import KINDS, Event
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, remove, text_sha256, write_text
from hearing_aid.files.schema import Schema
from hearing_aid.labels import format_labels

_VERSION = version("pytest-hearing-aid")

log = logging.getLogger(__name__)


def annotate(recording: Sound, reference: Sound | None, detector: Detector) -> list[Event]:
    """Return the events in a recording, or raise `CannotJudge`. What limits the result is logged."""
    examined = examine_recording(recording, reference, detector)
    for note in examined.notes:
        log.warning("Of this recording, note that %s.", note)
    return examined.events


def _fingerprint(path: Path) -> str:
    """It only has to show a change, which it does at a fraction of the cost of a cryptographic hash."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


class Annotation(Schema):
    """It is stored beside the labels, with their origin and what Audacity's format has no room for."""

    format_version: Literal[1, 2] = 2
    model: str
    inputs_sha256: str
    labels_sha256: str
    events: tuple[dict[str, str | float | None], ...]
    notes: tuple[str, ...] = ()
    channels: tuple[int, ...] | None = None
    """The ears' channels, counted from 0, if they were chosen."""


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
            notes = "; ".join(earlier.notes)
            return Outcome(self.name, "up to date" if self._ours(earlier) else "kept as edited", notes)
        # Labels of other audio must not outlive a refusal, where they would pass for a result.
        self._make_room(earlier)
        recording = open_audio(self.audio, self.channels)
        reference = open_audio(self.reference) if self.reference else None
        if self.reference_channel is not None:
            reference = open_audio(self.audio, [self.reference_channel])
        examined = examine_recording(recording, reference, detector)
        events = examined.events
        text = format_labels(events)
        annotation = Annotation(
            model=detector.name,
            inputs_sha256=inputs_sha256,
            labels_sha256=text_sha256(text),
            events=tuple(asdict(event) | {"severity": event.severity} for event in events),
            notes=tuple(examined.notes),
            channels=self.channels,
        )
        self._make_room(None)
        write_text(self.annotation, annotation.model_dump_json(indent=1) + "\n")
        write_text(self.labels, text)
        counts = [f"{sum(event.kind == kind for event in events)} {kind}" for kind in KINDS]
        found = ", ".join(counts) if events else "clean"
        return Outcome(self.name, "labelled", "; ".join([found, *examined.notes]))

    def _earlier(self) -> Annotation | None:
        try:
            return Annotation.model_validate_json(self.annotation.read_bytes())
        except FileNotFoundError, ValidationError:
            return None

    def _ours(self, earlier: Annotation | None) -> bool:
        return earlier is not None and earlier.labels_sha256 == file_sha256(self.labels)

    def _make_room(self, earlier: Annotation | None) -> None:
        if self.labels.exists() and not self._ours(earlier):
            whose = "was edited since it was written" if earlier else "was not written by annotate"
            raise HearingAidError(f"{self.labels} {whose}, so it is kept. Move it, or name another --out.")
        remove(self.labels)
        remove(self.annotation)
