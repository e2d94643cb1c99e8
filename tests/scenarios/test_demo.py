"""The demo's aids, judged from their audio by the shipped detector against the shipped baselines."""

import re
import shutil

import pytest

from hearing_aid.rigs.simulated import Simulator
from hearing_aid_scenarios import DEMO
from support.lab import Lab

SOME = "speech-phone or flute-hand or kettle-still"


@pytest.fixture
def demo(tmp_path):
    shutil.copytree(DEMO, tmp_path, dirs_exist_ok=True)
    return Lab(tmp_path)


def test_v2_passes_with_a_few_short_artefacts_and_a_live_timeline_gate(demo):
    before = {path: path.read_bytes() for path in demo.root.rglob("*.json")}
    result = demo.pytest(aid="v2", seed=2026)
    assert (result.code, result.run.verdict) == (0, "passed"), result.text
    for item in result.run.items:
        for take in item.takes:
            assert bool(take.events) == bool(item.conditions.movements), item.name
    timeline = [gate.outcome for gate in result.items["flute-hand"].gates if gate.gate == "timeline"]
    assert timeline == ["passed", "passed"]
    assert before == {path: path.read_bytes() for path in (demo.root / "baselines").rglob("*.json")}


@pytest.mark.parametrize(
    ("aid", "gate"),
    [("v2-slow-canceller", "howl"), ("v2-eager-modulation", "alpha"), ("v2-low-gain", "gain")],
)
def test_each_faulty_aid_fails_for_its_own_reason(demo, aid, gate):
    result = demo.pytest("-k", SOME, aid=aid, seed=2026)
    assert result.outcomes["speech-phone"] == result.outcomes["flute-hand"] == "failure"
    failed = {re.split("[,:]", item.message)[0] for item in result.run.items if item.verdict != "passed"}
    assert failed == {gate}
    assert (result.folder / result.items["flute-hand"].baseline.takes[0].recording.path).is_file()


def test_accepted_audio_outlives_its_run_and_reaches_the_next_report(demo):
    accepted = demo.pytest("-k", "alarm-still", aid="v2")
    take = accepted.items["alarm-still"].takes[0]
    demo.accept(accepted)
    shutil.rmtree(accepted.folder)
    item = demo.pytest("-k", "alarm-still", aid="v2-low-gain", seed=2).items["alarm-still"]
    assert (item.verdict, item.baseline.takes[0].recording.sha256) == ("failed", take.recording.sha256)


def test_a_dead_battery_is_an_error(demo):
    assert set(demo.pytest("-k", SOME, aid="v2-dead-battery").outcomes.values()) == {"error"}


def test_a_robot_that_stays_put_makes_the_moving_scenarios_errors(demo, monkeypatch):
    monkeypatch.setattr(Simulator, "move", lambda bench, movement, wait_until: movement.start_s)
    result = demo.pytest("-k", SOME, aid="v2", seed=2026)
    assert result.outcomes["speech-phone"] == result.outcomes["flute-hand"] == "error"
    assert result.items["kettle-still"].verdict == "passed"
    assert "movement: " in result.text and "the hand came at 0.7 s" in result.text


def test_an_aid_whose_artefacts_moved_fails_on_the_timeline_and_not_on_their_amount(demo, monkeypatch):
    def late_feedback(bench, movement, wait_until):
        move(bench, movement.model_copy(update={"start_s": movement.start_s + 0.9}), wait_until)
        return movement.start_s

    move = Simulator.move
    monkeypatch.setattr(Simulator, "move", late_feedback)
    item = demo.pytest("-k", "flute-hand", aid="v2", seed=2026).items["flute-hand"]
    failed = {gate.gate for gate in item.gates if gate.outcome == "failed"}
    assert failed - {"sound"} == {"timeline"}, item.message  # The late hand also shades the sound.
    for gate in item.gates:
        if gate.measure in ("howl time", "alpha time"):
            assert gate.value == pytest.approx(gate.baseline, abs=1.5)
