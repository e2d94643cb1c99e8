from contextlib import closing
from pathlib import Path
from shutil import copy
from unittest.mock import Mock

import pytest

from hearing_aid.audio.events import EARS
from hearing_aid.project.config import load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import Runner
from hearing_aid_scenarios import BUILT_IN
from support import known_aid

SIMULATOR = '[rigs.bench]\nsimulated = true\nears = "left"\n'


def play(root, aid, rig=SIMULATOR, scenario="built-in/test-box-data-sheet", replayed=None):
    """Run one scenario for the aid `new`, with a detector that finds nothing."""
    copy(known_aid.__file__, root)
    Path(root, "hearing-aid.toml").write_text(f'scenarios = ["{scenario}"]\n{rig}{aid}')
    project = load_project(root / "hearing-aid.toml")
    stored = replayed and Mock(rig_group="bench", rig_ears=EARS, coupler="flat", acoustics="", **replayed)
    rigs = () if replayed else ("bench",)
    plan = Plan(project, project.aid("new"), load_scenarios(project, BUILT_IN), rigs, 0, stored)
    detector = Mock(["sha256", "detect"], sha256="stand-in", detect=lambda *_: [])
    with closing(Runner(plan, detector, Mock(folder=root / "run", run_folder=root / "run"), None)) as runner:
        return runner.run_case(plan.cases[0])


@pytest.fixture(scope="session")
def in_the_box():
    return play
