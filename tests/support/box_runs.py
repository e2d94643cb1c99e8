"""Runs one scenario of the test box without pytest, and says what the known aid must give."""

from contextlib import closing
from shutil import copy
from unittest.mock import Mock

import numpy as np

from hearing_aid.project.config import load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import Runner
from hearing_aid_scenarios import BUILT_IN
from support import known_aid

SIMULATOR = '[rigs.bench]\nsimulated = true\nears = "left"\n'
REAL_AID = '[aids.new]\naudiogram = "N3"\nfirmware = "2.0"\n'
BLOCK_MS = 1000 * known_aid.BLOCK / known_aid.RATE_HZ


def play(root, aid, rig=SIMULATOR, scenario="built-in/test-box-data-sheet"):
    """Return the item of the aid `new`. Takes that lie in root/run are not played again."""
    copy(known_aid.__file__, root)
    (root / "hearing-aid.toml").write_text(f'scenarios = ["{scenario}"]\n{rig}{aid}')
    project = load_project(root / "hearing-aid.toml")
    plan = Plan(project, project.aid("new"), load_scenarios(project, BUILT_IN), ["bench"], 0)
    detector = Mock(["sha256", "detect"], sha256="stand-in", detect=lambda *_: [])
    with closing(Runner(plan, detector, Mock(folder=root / "run", run_folder=root / "run"), None)) as runner:
        return runner.run_case(plan.cases[0])


def found(item):
    assert item.is_whole, item.message
    return item.judged_takes[0].measures["left"]


def on_paper(more_delay_ms=0, **keys):
    """Return the known aid's figures. It must have no filter, and must not both compress and clip."""
    design, slope = known_aid.Design(**keys), 1 - 1 / keys.get("ratio", 1)
    phase = np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    loud = np.sqrt(2) * 10 ** ((90 + design.gain_db - 35 * slope) / 20) * np.sin(phase)
    loud *= 1 + design.square_percent / 5 * np.sin(phase)
    peak = np.sqrt(2) * 10 ** (design.limit_db_spl / 20)
    figures = {
        "hfa_ospl90_db_spl": 20 * np.log10(np.clip(loud, -peak, peak).std()),
        "hfa_full_on_gain_db": design.gain_db,
        "thd_500_percent": design.square_percent,
        "thd_800_percent": design.square_percent,
        "thd_1600_percent": design.square_percent * 10 ** (-5 / 20),
        "equivalent_input_noise_db_spl": design.noise_db_spl,
        "hfa_group_delay_ms": design.delay_ms + more_delay_ms,
    }
    figures["ospl90_max_db_spl"] = figures["hfa_ospl90_db_spl"]
    if slope:
        figures["attack_ms"] = design.attack_ms * np.log(35 * slope / 3)
        figures["release_ms"] = design.release_ms * np.log(35 * slope / 4) + known_aid.HOLD_MS
    return figures


def allowed_error(id, value):
    if id in ("attack_ms", "release_ms"):
        return 0.1 * value
    return 1 if "noise" in id else 0.1 if "delay" in id else 0.2 if "thd" in id else 0.5
