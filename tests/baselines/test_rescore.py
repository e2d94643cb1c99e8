import shutil
from dataclasses import dataclass, field

import pytest
from typer.testing import CliRunner

from hearing_aid.audio.events import Event
from hearing_aid.baselines.upkeep import pin
from hearing_aid.errors import HearingAidError
from hearing_aid.project.config import CONFIG_NAME, load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.baselines import Approval
from hearing_aid.records.folder import store_audio
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.rescore import Rescoring
from hearing_aid_cli.commands.baseline import app
from hearing_aid_scenarios import BUILT_IN, DEMO, FROZEN_SET

APPROVAL = Approval(by="Ana", reason="new model")
CASE = "speech-phone"


@dataclass
class Fixed:
    """Finds the same howl in everything."""

    heard: list = field(default_factory=list)
    name = sha256 = "fixed"

    def detect(self, recording, reference):
        self.heard.append((recording, reference))
        return [Event("howl", "left", 1, 1.5)]


@pytest.fixture
def store(tmp_path, monkeypatch):
    """The demo with two takes of one baseline, and no audio store, as in a fresh clone."""
    shutil.copytree(DEMO, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    project = load_project()
    store = project.baselines(project.aid("v2"), "simulator")
    baseline = store.read(CASE)
    shutil.rmtree(store.path(CASE).parent)
    store.write({store.path(CASE): baseline.model_copy(update={"takes": baseline.takes[:2]})})
    return store


def job(detector=None, **changes):
    project = load_project()
    scenarios = [one.model_copy(update=changes) for one in load_scenarios(project, BUILT_IN)]
    return Rescoring(
        Plan(project, project.aid("v2"), scenarios, ["simulator"], 0), detector or Fixed(), APPROVAL
    )


def rescored(detector=None, **changes):
    rescoring = job(detector, **changes)
    results = list(rescoring.results())
    rescoring.write(results, None)
    return results


def rewrite(store, **changes):
    store.write({store.path(CASE): store.read(CASE).model_copy(update=changes)})


def test_rolling_and_release_baselines_get_the_new_models_events(store):
    (before,) = pin(store, APPROVAL)
    assert [one.store.line for one in rescored()] == ["rolling", "release"]
    for line in (store, store.release):
        after = line.read(CASE)
        assert (after.conditions.model_sha256, after.history[-1].action) == ("fixed", "rescored")
        assert after.accepted == before.accepted
        left = after.takes[0].measures["left"]
        assert left.longest_howl_s == pytest.approx(0.5, abs=0.01)
        assert left.intelligibility == pytest.approx(
            before.takes[0].measures["left"].intelligibility, abs=0.03
        )
    assert not rescored()


def test_a_real_baseline_needs_its_audio(store):
    detector = Fixed()
    rescored(detector)
    before = store.read(CASE)
    older = before.conditions.model_copy(update={"model_sha256": "older"})
    rewrite(store, simulated_aid=None, conditions=older)
    (result,) = rescored()
    assert "missing" in result.problem
    assert store.read(CASE).conditions == older

    heard = dict(zip(("recording", "reference"), detector.heard[0], strict=True))
    files = {key: store_audio(store.audio_folder, key, audio) for key, audio in heard.items()}
    rewrite(store, takes=(before.takes[0].model_copy(update=files),))
    (result,) = rescored()
    assert result.after.takes[0].events[0].duration_s == 0.5


def test_other_acoustics_give_new_takes_of_the_built_in_model_but_not_of_a_build(store):
    older = store.read(CASE).conditions.model_copy(update={"acoustics": "older"})
    rewrite(store, conditions=older)
    (result,) = rescored()
    assert result.after.conditions.acoustics != "older" and result.after.takes[0].recording is None
    rewrite(store, conditions=older, simulated_aid=None)
    assert "acoustics have changed" in rescored()[0].problem


def test_a_changed_scenario_is_not_made_again(store):
    (result,) = rescored(level_db_spl=80)
    assert "in the level. Accept a new run" in result.problem


def test_a_worse_detector_takes_a_flag(store):
    with pytest.raises(HearingAidError, match="--accept-failed"):
        job().qualified(FROZEN_SET)
    job().write([], job().qualified(FROZEN_SET, failed_too=True))
    assert store.read_detector().model.name == "fixed"


def test_the_command_makes_audio_again_with_the_aid_that_was_accepted_not_todays(store, tmp_path):
    before = store.read(CASE)
    rewrite(store, conditions=before.conditions.model_copy(update={"model_sha256": "older"}))
    config = tmp_path / CONFIG_NAME
    config.write_text(config.read_text().replace("simulated = {}", "simulated = { gain_db = -9 }"))
    result = CliRunner().invoke(app, ["rescore", "v2", "--reason", "new model"], catch_exceptions=False)
    assert "Rescored 1 " in result.output
    after = store.read(CASE)
    assert after.conditions == before.conditions
    old, new = (baseline.takes[0].measures["right"] for baseline in (before, after))
    assert new.band_gain_db == pytest.approx(old.band_gain_db, abs=0.5)
    assert new.alpha_fraction == pytest.approx(old.alpha_fraction, abs=0.02)


@pytest.mark.parametrize("in_suite", [True, False])
def test_what_cannot_be_rescored_is_listed_and_is_an_error_if_the_suite_needs_it(store, in_suite):
    older = store.read(CASE).conditions.model_copy(update={"model_sha256": "older"})
    rewrite(store, conditions=older, simulated_aid=None, in_suite=in_suite)
    result = CliRunner().invoke(app, ["rescore", "v2", "--reason", "new model"])
    assert result.exit_code == in_suite and f"{CASE} (rolling)" in result.output + str(result.exception)
