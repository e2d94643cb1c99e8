"""Baseline files, and the audio that belongs to them.

baselines/AID/GROUP/detector.json        the detector's score
baselines/AID/GROUP/rolling/NAME.json    a scenario's takes
baselines/AID/GROUP/release/NAME.json    the same, as pinned at a release
baseline-audio/SHA256.flac
"""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import AwareDatetime, Field, model_validator

from hearing_aid.audio.events import EARS
from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing, text_sha256, write_text
from hearing_aid.files.schema import Schema
from hearing_aid.project.design import AidDesign
from hearing_aid.records.folder import read_record, safe_name, verified
from hearing_aid.records.run import Conditions, ModelRecord, StoredFile, TakeRecord

Action = Literal["accepted", "accepted though failed", "rescored", "pinned"]


class Decision(Schema):
    by: str
    reason: str
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class Change(Decision):
    """One line of a baseline's history."""

    action: Action
    aid: str
    """The profile that was run. New firmware replaces the baseline that it was compared with."""
    firmware: str
    runs: tuple[str, ...]


class _Versioned(Schema):
    format_version: Literal[1]
    history: tuple[Change, ...] = Field(min_length=1)

    @property
    def accepted(self) -> Change:
        """The change that brought in the present takes."""
        return next((c for c in reversed(self.history) if c.action.startswith("accepted")), self.history[0])

    def changed(self, action: Action, decision: Decision, **fields: object) -> Self:
        """With these fields replaced, and a line of history that says so."""
        change = self.accepted.model_copy(update={"action": action, **dict(decision)})
        return self.model_copy(update={**fields, "history": (*self.history, change)})

    def sha256(self) -> str:
        """Of what its file holds, so that a key which a later version adds does not change it."""
        return text_sha256(self.model_dump_json(exclude_unset=True))


class DetectorBaseline(_Versioned):
    model: ModelRecord


class Baseline(_Versioned):
    scenario: str
    conditions: Conditions
    simulated_aid: AidDesign | None = None
    """With the takes' seeds, this makes their audio again."""
    takes: tuple[TakeRecord, ...] = Field(min_length=1)
    """Their files are named as in the audio store."""

    @model_validator(mode="after")
    def _has_both_ears(self) -> Self:
        if not all(is_measured(take) for take in self.takes):
            raise ValueError("a take is invalid, or lacks an ear")
        return self


def is_measured(take: TakeRecord) -> bool:
    return not take.problems and set(take.measures) == set(take.alignment) == set(EARS)


Stored = TypeVar("Stored", Baseline, DetectorBaseline)


@dataclass(frozen=True)
class BaselineStore:
    """The baselines of one aid on one group of interchangeable rigs."""

    folder: Path
    audio_folder: Path
    aid: str
    group: str
    line: Literal["rolling", "release"] = "rolling"

    @property
    def release(self) -> "BaselineStore":
        return replace(self, line="release")

    @property
    def home(self) -> Path:
        return self.folder / safe_name(self.aid) / safe_name(self.group)

    def path(self, scenario: str) -> Path:
        return self.home / self.line / f"{safe_name(scenario)}.json"

    def read_all(self, *, missing_ok: bool = False) -> list[Baseline]:
        paths = sorted((self.home / self.line).glob("*.json"))
        if not paths and not missing_ok:
            raise HearingAidError(
                f"Aid {self.aid} has no baseline on the rigs of group {self.group} ({self.home}). "
                "Make one from a run with `hearing-aid baseline accept`."
            )
        return [read_record(Baseline, path) for path in paths]

    def unused(self, scenarios: Iterable[str]) -> list[Path]:
        """The files that belong to none of these scenarios."""
        return sorted({*(self.home / self.line).glob("*.json")} - {*map(self.path, scenarios)})

    def read(self, scenario: str) -> Baseline | None:
        return _read(self.path(scenario), Baseline)

    def write(self, baseline: Baseline) -> None:
        _write(self.path(baseline.scenario), baseline)

    def read_detector(self) -> DetectorBaseline | None:
        return _read(self.home / "detector.json", DetectorBaseline)

    def write_detector(self, baseline: DetectorBaseline) -> None:
        _write(self.home / "detector.json", baseline)

    def keep_audio(self, file: StoredFile, run_folder: Path) -> StoredFile:
        """Copy a file of a run into the audio store, so that the run may be deleted."""
        source = verified(run_folder, file)
        kept = StoredFile(path=file.sha256 + source.suffix, sha256=file.sha256)
        with replacing(self.audio_folder / kept.path) as partial:
            shutil.copyfile(source, partial)
        return kept

    def has_audio(self, baseline: Baseline) -> bool:
        return all(
            take.recording and (self.audio_folder / take.recording.path).is_file() for take in baseline.takes
        )


def _read(path: Path, kind: type[Stored]) -> Stored | None:
    return read_record(kind, path) if path.exists() else None


def _write(path: Path, baseline: _Versioned) -> None:
    """One line for each take and each change, which keeps diffs short."""
    fields = []
    for key, value in baseline.model_dump(mode="json").items():
        rows = ",\n  ".join(map(json.dumps, value)) if isinstance(value, list) else None
        fields.append(f'"{key}": ' + (json.dumps(value) if rows is None else f"[\n  {rows}\n]"))
    write_text(path, "{\n" + ",\n".join(fields) + "\n}\n")
