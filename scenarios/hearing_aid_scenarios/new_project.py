"""A lab's first project: the demo, with its own copy of the built-in scenarios to edit."""

import shutil
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.project.config import CONFIG_NAME
from hearing_aid.project.scenario_files import read_scenarios
from hearing_aid_scenarios import BUILT_IN, DEMO


def copy_demo(folder: Path) -> None:
    """Nothing is written if any of the files is there already."""
    built_in = BUILT_IN.resolve()
    scenarios = sorted(built_in.glob("*.toml"))
    sounds = {file for path in scenarios for scenario in read_scenarios(path) for file in scenario.files}
    copies = {folder / "scenarios" / file.relative_to(built_in): file for file in (*scenarios, *sounds)}
    copies |= {folder / file.relative_to(DEMO): file for file in DEMO.glob("baselines/**/*.json")}
    config = folder / CONFIG_NAME
    if taken := next((path for path in (config, *copies) if path.exists()), None):
        raise HearingAidError(f"{taken}: exists, and `init` overwrites nothing. Name another folder.")
    for target, source in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "/results/\n/baseline-audio/\n")
    text = (DEMO / CONFIG_NAME).read_text(encoding="utf-8")
    write_text(config, text.replace('scenarios = ["built-in"]', 'scenarios = ["scenarios"]'))
