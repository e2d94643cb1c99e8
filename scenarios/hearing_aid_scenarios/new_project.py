"""A lab's first project: the demo with scenarios to edit, or the example firmware."""

from collections.abc import Mapping
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.project.config import CONFIG_NAME
from hearing_aid.project.scenario_files import read_scenarios
from hearing_aid_scenarios import BUILT_IN, DEMO, firmware

_NOT_FOR_GIT = "/results/\n/baseline-audio/\n"


def copy_demo(folder: Path) -> None:
    """Write the demo project, with its own copy of the built-in scenarios."""
    built_in = BUILT_IN.resolve()
    scenarios = sorted(built_in.glob("*.toml"))
    sounds = {file for path in scenarios for scenario in read_scenarios(path) for file in scenario.files}
    copies = {"scenarios" / file.relative_to(built_in): file for file in (*scenarios, *sounds)}
    copies |= {file.relative_to(DEMO): file for file in DEMO.glob("baselines/**/*") if file.is_file()}
    config = (DEMO / CONFIG_NAME).read_bytes().replace(b'["built-in"]', b'["scenarios"]')
    _write_project(folder, config, copies, _NOT_FOR_GIT)


def copy_firmware(folder: Path) -> None:
    """Write the header, the example firmware, its build script, and a config that tests the build."""
    copies = {Path("firmware", file.name): file for file in firmware.SOURCE.iterdir() if file.is_file()}
    _write_project(folder, firmware.CONFIG.read_bytes(), copies, _NOT_FOR_GIT + "/build/\n")


def _write_project(folder: Path, config: bytes, copies: Mapping[Path, Path], not_for_git: str) -> None:
    """Write nothing if any of the files is there already."""
    if taken := next(
        (folder / name for name in (Path(CONFIG_NAME), *copies) if (folder / name).exists()), None
    ):
        raise HearingAidError(f"{taken}: exists, and `init` overwrites nothing. Name another folder.")
    _keep_line_ends(folder)
    for name, source in copies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(source.read_bytes())
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", not_for_git)
    (folder / CONFIG_NAME).write_bytes(config)


def _keep_line_ends(folder: Path) -> None:
    """Tell git to change no line ends, as it does on Windows. Other files in the folder keep their rules."""
    is_new = all(path.name.startswith(".") for path in folder.glob("*"))
    patterns = ("*",) if is_new else ("baselines/**", "calibration/**", "results/**")
    path = folder / ".gitattributes"
    before = path.read_bytes().rstrip() + b"\n" if path.exists() else b""
    rules = "".join(f"{pattern} -text\n" for pattern in patterns)
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(before + f"# Runs and bundles are checked by their hashes.\n{rules}".encode())
