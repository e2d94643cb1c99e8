"""A run on disk: run.json, and a folder of takes for each item."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import ValidationError

from hearing_aid.audio import Audio, read_audio, write_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, replacing, text_sha256, write_text
from hearing_aid.files.schema import Schema
from hearing_aid.records import migrations
from hearing_aid.records.consistency import contradictions
from hearing_aid.records.run import ItemRecord, RunRecord, StoredFile, TakeRecord
from hearing_aid.records.sound import TakeLevels
from hearing_aid.records.take import Take, Witnesses

RECORD_NAME = "run.json"
SEAL_NAME = "run.json.sha256"
TAKES = "takes"


def folder_of(path: Path) -> Path:
    """People also name a run by its record, or by the report whose path pytest printed."""
    return path.parent if path.name in (RECORD_NAME, "index.html") else path


def is_run(folder: Path) -> bool:
    return (folder / RECORD_NAME).is_file() and (folder / TAKES).is_dir()


def read_run(folder: Path) -> RunRecord:
    """Return the run's record, unless it was edited. Whatever rests on a stored run reads it here."""
    run, objection = inspect_run(folder)
    if objection:
        raise HearingAidError(objection)
    return run


def inspect_run(folder: Path) -> tuple[RunRecord, str]:
    """Return the run's record and why it cannot be trusted, if so. This is for pages that show the reason."""
    path, seal = folder_of(folder) / RECORD_NAME, folder_of(folder) / SEAL_NAME
    if not path.is_file():
        raise HearingAidError(f"{folder}: is not a run, since it has no {RECORD_NAME}.")
    content = path.read_bytes()
    run = parse_record(RunRecord, content, path, migrations.run)
    if not seal.is_file():
        # Version 1 sealed a run only when it finished.
        if run.finished or json.loads(content).get("format_version") != 1:
            return run, f"{path}: cannot be checked, as {SEAL_NAME} is missing. Restore it from a copy."
    elif hashlib.sha256(content).hexdigest().encode() not in seal.read_bytes():
        return run, f"{path}: has changed since the run wrote it. Restore it from a copy."
    if contradiction := next(contradictions(run), None):
        return run, f"{path}: contradicts itself: {contradiction}. Restore it, or run again."
    return run, ""


def read_record[Record: Schema](kind: type[Record], path: Path) -> Record:
    return parse_record(kind, path.read_bytes(), path)


def parse_record[Record: Schema](
    kind: type[Record], content: bytes, path: Path, migration: Callable[[Any], Any] | None = None
) -> Record:
    """`migration` turns the JSON of format version 1 into today's."""
    try:
        if migration and re.search(rb'"format_version":\s*1\b', content):
            return kind.model_validate(migration(json.loads(content)))
        return kind.model_validate_json(content)
    except ValidationError as error:
        faults = {".".join(map(str, details["loc"])): details for details in error.errors()}
        if version := faults.get("format_version"):
            raise HearingAidError(
                f"{path}: format version {json.dumps(version['input'])} is unknown here. "
                "Use the version of pytest-hearing-aid that wrote it."
            ) from error
        key, details = next(iter(faults.items()))
        raise HearingAidError(
            f"{path}: is damaged ({key}: {details['msg']}). Restore it from a copy."
        ) from error
    except (LookupError, TypeError, AttributeError, ValueError) as error:  # No release wrote this.
        raise HearingAidError(f"{path}: is damaged ({error!r}). Restore it from a copy.") from error


def write_run(folder: Path, run: RunRecord) -> None:
    """Write the record and seal it with its hash, so that a later edit shows."""
    text, seal = run.model_dump_json(indent=1), folder / SEAL_NAME
    line = f"{text_sha256(text)}  {RECORD_NAME}\n"
    # While the record is replaced, the seal holds both hashes, so a crash leaves a run that can be resumed.
    write_text(seal, (seal.read_text(encoding="utf-8") if seal.is_file() else "") + line)
    write_text(folder / RECORD_NAME, text)
    write_text(seal, line)


def safe_name(name: str) -> str:
    """A short file name, valid on every system, that no other name shares even where case is ignored."""
    if re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    words = "-".join(re.findall(r"[a-z0-9_]+", name.lower()))
    return f"{words[-50:].lstrip('-') or 'x'}-{text_sha256(name)[:8]}"


def item_folder(item: str) -> str:
    return f"{TAKES}/{safe_name(item)}"


def take_stem(item: str, take: TakeRecord) -> str:
    """Its files lie as in a labelled folder: STEM.flac, STEM.ref.flac and STEM.txt, with STEM.json."""
    step = f"-step-{take.step}" if take.step > 1 else ""
    attempt = f"-attempt-{take.attempt}" if take.attempt > 1 else ""
    return f"{item_folder(item)}/repeat-{take.repeat}{step}{attempt}"


def write_take_record(folder: Path, item: str, take: TakeRecord) -> str:
    """A take is finished once this is written, so it comes after the take's other files."""
    path = f"{take_stem(item, take)}.json"
    write_text(folder / path, take.model_dump_json(indent=1))
    return path


def read_take_records(folder: Path, item: str) -> list[TakeRecord]:
    takes = [read_record(TakeRecord, path) for path in (folder / item_folder(item)).glob("repeat-*.json")]
    return sorted(takes, key=lambda take: (take.repeat, take.step, take.attempt))


def files_of(take: TakeRecord) -> list[StoredFile]:
    files = take.recording, take.reference, take.labels, take.microphone, take.levels
    return [file for file in files if file]


def item_files(item: ItemRecord) -> list[StoredFile]:
    baseline = [take.recording for take in item.baseline.takes if take.recording] if item.baseline else []
    return [*baseline, *(file for take in item.takes for file in files_of(take))]


def copy_in(folder: Path, source: Path, file: StoredFile) -> None:
    with replacing(folder / file.path) as partial:
        shutil.copyfile(verified(source, file), partial)


def refuse_if_used(folder: Path, *, can_resume: bool = False) -> None:
    if folder.is_file() or any((folder / name).exists() for name in (RECORD_NAME, TAKES, "index.html")):
        advice = ", or finish this run with --hearing-aid-resume" if can_resume else ""
        raise HearingAidError(
            f"{folder}: is in use, and a run is never overwritten. Name a new folder{advice}."
        )


def stored(folder: Path, path: Path) -> StoredFile:
    return StoredFile(path=path.relative_to(folder).as_posix(), sha256=file_sha256(path))


def store_audio(folder: Path, stem: str, audio: Audio) -> StoredFile:
    """As FLAC, unless that would clip it or lose a NaN."""
    path = folder / f"{stem}{'.flac' if np.all(np.abs(audio.samples) <= 1) else '.wav'}"
    write_audio(path, audio)
    return stored(folder, path)


def store_take(folder: Path, item: str, record: TakeRecord, take: Take) -> TakeRecord:
    """Write a take's recording and what was played, and return the record with these files."""
    stem, peak_pa = take_stem(item, record), float(np.abs(take.stimulus.samples).max())
    reference = Audio(take.stimulus.samples / peak_pa, take.stimulus.rate_hz)
    if take.box and (heard := take.witnesses.microphone):
        digital = Audio(heard.samples / take.box.microphone_full_scale_pa, heard.rate_hz)
        # The name ends like a reference's, so that a labelled folder does not take it for a recording.
        microphone = store_audio(folder, f"{stem}.mic.ref", digital)
        record = record.model_copy(update={"microphone": microphone, "box": take.box})
    return record.model_copy(
        update={
            "recording": store_audio(folder, stem, take.recording),
            "channels": dict(take.channels),
            "reference": store_audio(folder, f"{stem}.ref", reference),
            "reference_full_scale_pa": peak_pa,
        }
    )


def store_levels(folder: Path, item: str, take: TakeRecord) -> TakeRecord:
    if not take.sound:
        return take
    path = folder / f"{take_stem(item, take)}.levels"
    write_text(path, take.sound.model_dump_json())
    return take.model_copy(update={"levels": stored(folder, path)})


def with_levels(folder: Path, take: TakeRecord) -> TakeRecord:
    """Return a stored take with the levels that the `sound` gate needs, if it has any."""
    if not take.levels:
        return take
    return take.model_copy(update={"sound": read_record(TakeLevels, verified(folder, take.levels))})


def verified(folder: Path, file: StoredFile) -> Path:
    """The path of a stored file that is inside the run and has not changed."""
    path = folder / file.path
    if PureWindowsPath(file.path).anchor or ".." in PureWindowsPath(file.path).parts:
        raise HearingAidError(f"{folder}: its record names {file.path}, which is outside the run.")
    if not path.resolve().is_relative_to(folder.resolve()):
        raise HearingAidError(f"{path}: is a link to a file outside the run.")
    if not path.is_file() or file_sha256(path) != file.sha256:
        raise HearingAidError(
            f"{path}: is missing or has changed since it was recorded. Restore it from a copy."
        )
    return path


def read_take(folder: Path, record: TakeRecord) -> Take:
    """A stored take, without what only the rig witnessed."""
    if not record.recording or not record.reference:
        raise HearingAidError(f"{folder}: repeat {record.repeat} has no recording.")
    reference = read_audio(verified(folder, record.reference))
    microphone = None
    if record.microphone and record.box:
        heard = read_audio(verified(folder, record.microphone))
        microphone = Audio(heard.samples * record.box.microphone_full_scale_pa, heard.rate_hz)
    return Take(
        recording=read_audio(verified(folder, record.recording)),
        channels=record.channels,
        stimulus=Audio(reference.samples * record.reference_full_scale_pa, reference.rate_hz),
        programme_s=record.programme_s,
        cues=record.cues,
        actions=record.actions,
        problems=record.problems,
        witnesses=Witnesses(microphone=microphone),
        box=record.box,
    )
