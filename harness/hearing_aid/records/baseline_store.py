"""Baseline files, and the audio that belongs to them.

baselines/AID/GROUP/detector.json        the detector's score
baselines/AID/GROUP/rolling/NAME.json    a case's takes
baselines/AID/GROUP/release/NAME.json    the same, as pinned at a release
baseline-audio/SHA256.flac
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic_core import from_json, to_json

from hearing_aid.errors import HearingAidError
from hearing_aid.files import patiently, replacing, text_sha256, write_text
from hearing_aid.records import migrations
from hearing_aid.records.baselines import Baseline, DetectorBaseline
from hearing_aid.records.folder import parse_record, safe_name, verified
from hearing_aid.records.run import StoredFile

_PENDING = "pending"
"""A folder with all files of a change that was decided. Its files count in place of those in the home."""


@dataclass(frozen=True)
class BaselineStore:
    """The baselines of one aid on one group of interchangeable rigs."""

    folder: Path
    audio_folder: Path
    aid: str
    group: str
    line: Literal["rolling", "release"] = "rolling"
    expected: Mapping[Path, str] | None = field(default=None, compare=False)
    """The hash that each file had when a run began. Reading a file that has changed since is an error."""

    @property
    def release(self) -> BaselineStore:
        return replace(self, line="release")

    @property
    def home(self) -> Path:
        return self.folder / safe_name(self.aid) / safe_name(self.group)

    @property
    def detector_path(self) -> Path:
        return self.home / "detector.json"

    def path(self, case: str) -> Path:
        return self.home / self.line / f"{safe_name(case)}.json"

    def as_of_now(self) -> BaselineStore:
        """Return a store that gives the baselines only for as long as they stay as they are now."""
        paths = [self.detector_path, *self._paths("rolling"), *self._paths("release")]
        return replace(self, expected={path: _hash(self._content(path)) for path in paths})

    @property
    def state_sha256(self) -> str:
        """A hash of all files, equal on every PC that has the same baselines."""
        hashes = self.expected or self.as_of_now().expected or {}
        return text_sha256(*sorted((path.relative_to(self.home).parts, one) for path, one in hashes.items()))

    def sha256(self, case: str) -> str:
        """Return a hash of what one baseline holds, whatever the layout of its file."""
        return hashlib.sha256(to_json(from_json(self._content(self.path(case)) or b"null"))).hexdigest()

    def read(self, case: str) -> Baseline | None:
        return self._read(self.path(case), Baseline)

    def has_any(self) -> bool:
        return bool(self._paths(self.line))

    def read_detector(self) -> DetectorBaseline | None:
        return self._read(self.detector_path, DetectorBaseline)

    def read_all(self, *, missing_ok: bool = False, but: Iterable[str] = ()) -> list[Baseline]:
        """Return the baselines of this line, but not those of the cases that are named."""
        paths, left_out = self._paths(self.line), set(map(self.path, but))
        if not paths and not missing_ok:
            raise HearingAidError(
                f"Aid {self.aid} has no baseline on the rigs of group {self.group} ({self.home}). "
                "Make one from a run with `hearing-aid baseline accept`."
            )
        return [one for path in paths if path not in left_out and (one := self._read(path, Baseline))]

    def write(self, baselines: Mapping[Path, Baseline | DetectorBaseline]) -> None:
        """Write these files, all or none. One rename decides, so a killed command leaves no mix."""
        draft = self.home / f".{_PENDING}.partial"
        self._move_pending()
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for path, baseline in baselines.items():
            write_text(draft / path.relative_to(self.home), _formatted(baseline))
        patiently(draft.rename, self.home / _PENDING)
        self._move_pending()

    def keep_audio(self, file: StoredFile, run_folder: Path) -> StoredFile:
        """Copy a file of a run into the audio store, so that the run may be deleted."""
        source = verified(run_folder, file)
        kept = StoredFile(path=file.sha256 + source.suffix, sha256=file.sha256)
        with replacing(self.audio_folder / kept.path) as partial:
            shutil.copyfile(source, partial)
        return kept

    def has_audio(self, file: StoredFile | None) -> bool:
        return file is not None and (self.audio_folder / file.path).is_file()

    def _paths(self, line: str) -> list[Path]:
        found = (path for top in (self.home, self.home / _PENDING) for path in (top / line).glob("*.json"))
        return sorted({self.home / line / path.name for path in found})

    def _content(self, path: Path) -> bytes | None:
        places = (self.home / _PENDING / path.relative_to(self.home), path)
        return next((place.read_bytes() for place in places if place.exists()), None)

    def _read[Stored: (Baseline, DetectorBaseline)](self, path: Path, kind: type[Stored]) -> Stored | None:
        content = self._content(path)
        if self.expected is not None and _hash(content) != self.expected.get(path, ""):
            raise HearingAidError(f"{path}: changed while the run was going on. Start a new run.")
        migration = migrations.baseline if kind is Baseline else migrations.detector_baseline
        return None if content is None else parse_record(kind, content, path, migration)

    def _move_pending(self) -> None:
        pending = self.home / _PENDING
        for source in sorted(pending.rglob("*.json")):
            with replacing(self.home / source.relative_to(pending)) as partial:
                shutil.copyfile(source, partial)
        if pending.exists():
            patiently(shutil.rmtree, pending)


def _hash(content: bytes | None) -> str:
    """Git gives a file other line ends on Windows, which changes nothing that it says."""
    return "" if content is None else hashlib.sha256(content.replace(b"\r", b"")).hexdigest()


def _formatted(baseline: Baseline | DetectorBaseline) -> str:
    """One line for each take and each change keeps diffs short."""
    fields = []
    for key, value in baseline.model_dump(mode="json").items():
        rows = ",\n  ".join(map(json.dumps, value)) if value and isinstance(value, list) else None
        fields.append(f'"{key}": ' + (json.dumps(value) if rows is None else f"[\n  {rows}\n]"))
    return "{\n" + ",\n".join(fields) + "\n}\n"
