"""The demo's aids against its baselines, with the shipped detector."""

import shutil
from contextlib import closing
from unittest.mock import Mock

import pytest

from hearing_aid.project.config import CONFIG_NAME, load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import Runner
from hearing_aid_models.loading import load_detector
from hearing_aid_models.volume.learner import load_learner
from hearing_aid_scenarios import BUILT_IN, DEMO
from support.lab import Lab


@pytest.mark.parametrize(
    ("aid", "scenario", "failing"),
    [
        ("v2-distorting", "flute-still", {"sound"}),
        ("v2-distorting", "speech-still", {"intelligibility", "sound"}),
        ("v2-distorting", "speech-phone", {"intelligibility", "sound"}),
        ("v2", "bench-recovery", set()),
        ("v2-slow-canceller", "bench-recovery", {"howl", "recovery"}),
    ],
)
def test_outcome(tmp_path, aid, scenario, failing):
    project = load_project(DEMO / CONFIG_NAME)
    scenarios = load_scenarios(project, BUILT_IN)
    plan = Plan(project, project.aid(aid), scenarios, ["simulator"], seed=100)
    journal = Mock(folder=tmp_path, run_folder=tmp_path)
    with closing(Runner(plan, load_detector(), journal, load_learner)) as runner:
        item = runner.run_case(next(case for case in plan.cases if case.name == scenario))
    assert item.verdict == ("failed" if failing else "passed"), item.message
    assert {gate.gate for gate in item.gates if gate.outcome == "failed"} == failing


def test_the_aid_with_no_shift_passes_the_whole_suite(tmp_path):
    shutil.copytree(DEMO, tmp_path, dirs_exist_ok=True)
    result = Lab(tmp_path).pytest(aid="v2-no-shift", seed=100)
    assert (result.code, result.run.verdict) == (0, "passed"), result.text
