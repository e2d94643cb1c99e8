"""Finding a project's scenarios in scenario files, audio files and folders."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from hearing_aid.audio import audio_kind
from hearing_aid.errors import HearingAidError
from hearing_aid.files.toml import read_toml, suggestion, validated
from hearing_aid.project.config import BUILT_IN, CONFIG_NAME, Project
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.folder import RECORD_NAME

DETECTOR, POOLED = "detector", "pooled"
"""The two items of a suite that are not scenarios."""
MOST_SCENARIOS = 10_000


def load_scenarios(project: Project, built_in: Path) -> list[Scenario]:
    """Return all scenarios, opt-in ones too. `built_in` is the folder of the shipped ones."""
    files: dict[Path, str] = {}
    for entry in project.settings.scenarios:
        files |= _files(entry, project, built_in)
    if len(files) > MOST_SCENARIOS:
        raise HearingAidError(f"{project.path}: `scenarios` names over {MOST_SCENARIOS} files. Name fewer.")
    repeats = project.settings.repeats
    found = [
        (file, scenario)
        for file in files
        if not _is_audio(file)
        for scenario in read_scenarios(file, repeats)
    ]
    used = {path for _, scenario in found for path in scenario.files}
    found += [
        (file, make_scenario({"name": name, "audio": file, "repeats": repeats}, file.parent, file))
        for file, name in files.items()
        if _is_audio(file) and file not in used
    ]
    owners: dict[str, Path | str] = dict.fromkeys((DETECTOR, POOLED), "an item of every suite")
    for file, scenario in found:
        if owner := owners.get(scenario.name.casefold()):
            raise HearingAidError(f"{file}: the name `{scenario.name}` is taken by {owner}. Rename it.")
        owners[scenario.name.casefold()] = file
    return [scenario for _, scenario in found]


def read_scenarios(path: Path, repeats: int = 3) -> list[Scenario]:
    """Return the file's scenario, or one for each sound if `audio` is a folder or a list."""
    table = {"name": path.stem, "repeats": repeats} | read_toml(path)
    audio = table.get("audio")
    if isinstance(audio, str) and (folder := _resolved(audio, path.parent)).is_dir():
        sounds = {str(file): name for file, name in _within(folder).items() if _is_audio(file)}
    elif isinstance(audio, list):
        sounds = {str(file): _resolved(file, path.parent).stem for file in audio}
    else:
        return [make_scenario(table, path.parent, path)]
    if not sounds:
        raise HearingAidError(f"{path}: `audio` names no audio file.")
    return [
        make_scenario(table | {"name": f"{table['name']}-{name}", "audio": file}, path.parent, path)
        for file, name in sounds.items()
    ]


def make_scenario(table: dict[str, Any], folder: Path, source: Path | str) -> Scenario:
    """Make a scenario from a file's keys, with paths relative to `folder`. Errors name `source`."""
    paths = {
        key: _resolved(table[key], folder)
        for key in ("audio", "noise")
        if isinstance(table.get(key), str | Path)
    }
    return validated(
        Scenario,
        table | paths | {"source": str(source)},
        source,
        context=lambda path: _resolved(path, folder),
    )


def _files(entry: str, project: Project, built_in: Path) -> dict[Path, str]:
    kind, _, pattern = entry.partition("/")
    if kind == BUILT_IN:
        shipped = sorted(built_in.resolve().glob("*.toml"))
        if files := {file: file.stem for file in shipped if file.match(f"{pattern or '*'}.toml")}:
            return files
        hint = suggestion(pattern, (file.stem for file in shipped))
        raise HearingAidError(f"{project.path}: there is no built-in scenario `{pattern}`. {hint}")
    path = _resolved(entry, project.root)
    own = [
        _resolved(name, project.root) for name in (project.settings.results, project.settings.baseline_audio)
    ]
    if files := {path: path.stem} if path.is_file() else _within(path, own):
        return files
    raise HearingAidError(
        f"{project.path}: `scenarios` names {path}, where there is no scenario or audio file."
    )


def _within(folder: Path, not_in: Collection[Path] = ()) -> dict[Path, str]:
    """Find scenario and audio files outside runs, with names that tell speech/01.wav from music/01.wav."""
    found = sorted(folder.rglob("*"))
    left_out = {*not_in, *(file.parent for file in found if file.name == RECORD_NAME)} - {
        folder,
        *folder.parents,
    }
    files = {}
    for file in found:
        parts = (*file.relative_to(folder).parent.parts, file.stem)
        hidden = any(part.startswith(".") for part in parts) or not left_out.isdisjoint(file.parents)
        is_scenario = file.suffix.lower() == ".toml" and file.name != CONFIG_NAME
        if not hidden and file.is_file() and (is_scenario or _is_audio(file)):
            files[file.resolve()] = "-".join(parts)
    return files


def _is_audio(path: Path) -> bool:
    """Return True for readable audio. Refuse a file that would otherwise drop out of the suite unseen."""
    kind = audio_kind(path)
    if kind == "unreadable":
        raise HearingAidError(f"{path}: cannot be read as audio. Save it as WAV or FLAC, or move it away.")
    if path.name.lower().endswith(".toml.txt"):
        raise HearingAidError(f"{path}: an editor has added `.txt` to its name. Rename it to {path.stem}.")
    return kind == "readable"


def _resolved(path: str | Path, folder: Path) -> Path:
    """Return the full path. One that was written on Windows also works on other systems."""
    return (folder / str(path).replace("\\", "/")).resolve()
