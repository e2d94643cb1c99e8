"""Labs keep runs, baselines and models for years. `version_1/` is never to be made again."""

import json
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from hearing_aid.errors import HearingAidError
from hearing_aid.gates.comparable import differences
from hearing_aid.gates.detector import judge_detector
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.scenario import judge_scenario
from hearing_aid.project.config import load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.folder import read_run
from hearing_aid.runs.plan import Plan
from hearing_aid.sign_off.decision import decide
from hearing_aid_models.detector.inputs import from_planes
from hearing_aid_models.detector.weights import load_networks
from hearing_aid_reports.run_report import write_run_report
from hearing_aid_reports.trend import write_trend
from hearing_aid_scenarios import BUILT_IN


def write_hiss(path):
    """The same bytes on every system and with every version of numpy."""
    state, samples = 1, bytearray()
    for index in range(40_000):
        state = state * 48_271 % (2**31 - 1)
        samples += ((state % 2001 - 1000) * (1 + index // 1000 * 7 % 5)).to_bytes(2, "little", signed=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 20_000, 0, "NONE", ""))
        file.writeframes(samples)


@pytest.fixture
def plan(tmp_path):
    shutil.copytree(Path(__file__).with_name("version_1"), tmp_path, dirs_exist_ok=True)
    write_hiss(tmp_path / "hiss.wav")
    project = load_project(tmp_path / "hearing-aid.toml")
    return Plan(project, project.aid("new"), load_scenarios(project, BUILT_IN), ["simulator"], seed=0)


def test_a_run_opens_with_its_audio_pruned(plan, tmp_path):
    run = read_run(tmp_path / "night")
    assert [item.verdict for item in run.items] == ["failed", "passed", "failed"]
    assert "no waiver for: hiss (gain)" in decide(run).obstacles[0]
    assert "gain at" in write_run_report(tmp_path / "night").read_text(encoding="utf-8")
    assert "first bad" in write_trend([tmp_path / "night"], tmp_path / "trend.html").read_text(
        encoding="utf-8"
    )


def test_a_baseline_still_matches_its_scenario_and_judges(plan, tmp_path):
    run, store = read_run(tmp_path / "night"), plan.baselines
    (stored, *_), judging = run.items, Judging(store, run.measures)
    today = plan.item(plan.cases[0], run.model.sha256).conditions
    assert differences(today, store.read("hiss").conditions) == ["acoustics"]
    same = judge_scenario(stored.model_copy(update={"takes": store.read("hiss").takes}), judging)
    worse = judge_scenario(stored, judging)
    assert (same.verdict, worse.message.partition(":")[0]) == ("passed", "gain")
    assert worse.baseline.sha256 == stored.baseline.sha256
    assert judge_detector(run.model, store, plan.aid.limits).verdict == "passed"


def test_the_figures_of_bench_procedures_become_readings(tmp_path):
    folder = Path(__file__).with_name("version_1") / "bench"
    old, run = json.loads((folder / "run.json").read_text(encoding="utf-8")), read_run(folder)
    for before, item in zip(old["items"], run.items, strict=True):
        (take,) = item.judged_takes
        quantities = [one for name in item.measures for one in run.measures[name].quantities]
        now = {
            one.name_at(point): value
            for one in quantities
            for point, value in one.values(take.measures["left"]).items()
        }
        figures = before["takes"][-1]["measures"]["left"]["figures"]
        assert figures and figures.items() <= now.items()
        assert len(item.takes) == len(before["takes"])
    assert "stable gain" in write_run_report(folder, tmp_path / "bench.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_model_answers_as_it_did(version):
    """The model is tiny and untrained. `logits` are its answers to these planes."""
    folder = Path(__file__).with_name(f"version_{version}")
    planes = np.random.default_rng(0).normal(0, 3, (1, 40, 128, 4)).astype("f4")
    networks = load_networks(folder / "model.safetensors")
    answers = {mode: network(from_planes(planes, paired=False)) for mode, network in networks.items()}
    torch.testing.assert_close(answers, load_file(folder / "logits.safetensors"))


def test_a_later_version_is_refused_by_name(plan, tmp_path):
    for path in (tmp_path / "night" / "run.json", plan.baselines.path("hiss")):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3, "new": 1}))
    for read in (
        lambda: read_run(tmp_path / "night"),
        lambda: plan.project.baselines(plan.aid, "simulator").read("hiss"),
    ):
        with pytest.raises(HearingAidError, match="format version 3 is unknown"):
            read()
