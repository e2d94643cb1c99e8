"""Finding, checking and identifying a firmware build, before anything plays."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from importlib.machinery import PathFinder, all_suffixes
from pathlib import Path
from typing import Any

from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, text_sha256
from hearing_aid.programs import command_line, find_program
from hearing_aid.project.build import Build
from hearing_aid.simulator import firmware


def timeout_s(build: Build) -> float:
    """Return the time limit of one call. Interpreters and instruction-set simulators need a longer one."""
    return build.timeout_s or (10 if build.library else 120)


def resolved(build: Build, root: Path) -> dict[str, Any]:
    """Return the build's table for `firmware.load`."""
    command = build.command and command_line(_program(build.command[0], root), build.command[1:], root)
    return build.model_dump() | {"command": command}


def check_build(build: Build, root: Path) -> None:
    """Refuse a missing file, symbol or class, or a wrong architecture.

    A build that crashes or hangs while it loads is not refused. It fails the `crash` gate.
    """
    _files(build, root)
    with suppress(subprocess.TimeoutExpired):
        loading = subprocess.run(
            [sys.executable, "-P", firmware.__file__],
            input=json.dumps(resolved(build, root)).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=root,
            timeout=timeout_s(build),
        )
        _, answered, reason = loading.stdout.rpartition(firmware.ANSWER)
        if answered:
            raise HearingAidError(f"The build {build.name} {json.loads(reason)[0]}")


def build_sha256(build: Build, root: Path) -> str:
    """Return the hash of the build's file, or of the hashes of its files."""
    hashes = [file_sha256(path) for path in _files(build, root)]
    return hashes[0] if len(hashes) == 1 else text_sha256(*hashes)


def _files(build: Build, root: Path) -> list[Path]:
    if build.library:
        if not (root / build.library).is_file():
            raise HearingAidError(f"{root / build.library}: no such file. Build it, or correct `library`.")
        return [root / build.library]
    if build.command:
        # Unlike pathlib, os.path takes an argument that is too long for a file's name as no file.
        named = [root / word for word in build.command[1:] if os.path.isfile(root / word)]  # noqa: PTH113
        return [_program(build.command[0], root), *named]
    package = str(build.python).partition(":")[0].partition(".")[0]
    spec = PathFinder.find_spec(package, [str(root), *sys.path])
    if spec and spec.submodule_search_locations:
        inside = (path for folder in spec.submodule_search_locations for path in Path(folder).rglob("*"))
        return sorted(path for path in inside if path.suffix in set(all_suffixes()) - {".pyc"})
    if spec and spec.origin:
        return [Path(spec.origin)]
    raise HearingAidError(f"There is no Python module `{package}` in {root}. Correct `python`.")


def _program(name: str, root: Path) -> Path:
    if not (found := find_program(name, root)):
        raise HearingAidError(
            f"There is no program `{name}` in {root} or on the PATH. Build it and make it executable, or "
            'correct `command`, which is a list such as ["build/aid", "--fast"].'
        )
    return found
