import shutil
from dataclasses import dataclass, field, replace

import pytest
from typer.testing import CliRunner

from hearing_aid.audio.events import Event
from hearing_aid.baselines.accept import pin
from hearing_aid.baselines.rescore import Rescoring
from hearing_aid.errors import HearingAidError
from hearing_aid.project.config import CONFIG_NAME, load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.baselines import Decision
from hearing_aid.records.folder import store_audio
from hearing_aid_cli.commands.baseline import app
from hearing_aid_scenarios import BUILT_IN, DEMO, FROZEN_SET

DECISION = Decision(by="Ana", reason="new model")


@dataclass
class Fixed:
    """Finds the same howl in everything."""

    heard: list = field(default_factory=list)
    name = sha256 = "fixed"

    def detect(self, recording, reference):
        self.heard.append((recording, reference))
        return [Event("howl", "left", 1, 1.5)]


@pytest.fixture
def job(tmp_path, monkeypatch):
    """The demo with two takes of one baseline, and no audio store, as in a fresh clone."""
    shutil.copytree(DEMO, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    project = load_project()
    store = project.baselines(project.aid("v2"), "simulator")
    baseline = store.read("speech-phone")
    shutil.rmtree(store.path("speech-phone").parent)
    store.write(baseline.model_copy(update={"takes": baseline.takes[:2]}))
    return Rescoring(store, project.aid("v2"), load_scenarios(project, BUILT_IN), Fixed(), DECISION)


def rewrite(store, **changes):
    store.write(store.read("speech-phone").model_copy(update=changes))


def test_rolling_and_release_baselines_get_the_new_models_events(job):
    (before,) = pin(job.store, DECISION)
    assert [one.store.line for one in job.run()] == ["rolling", "release"]
    for store in (job.store, job.store.release):
        after = store.read("speech-phone")
        assert (after.conditions.model_sha256, after.history[-1].action) == ("fixed", "rescored")
        assert after.accepted == before.accepted
        left = after.takes[0].measures["left"]
        assert left.longest_howl_s == pytest.approx(0.5, abs=0.01)
        assert left.intelligibility == before.takes[0].measures["left"].intelligibility
    assert not list(job.run())


def test_a_real_baseline_needs_its_audio(job):
    before = job.store.read("speech-phone")
    list(job.run())
    recording, reference = job.detector.heard[0]
    job.store.write(before.model_copy(update={"simulated_aid": None}))
    (result,) = job.run()
    assert "missing" in result.problem
    assert job.store.read("speech-phone").conditions == before.conditions

    files = {
        key: store_audio(job.store.audio_folder, key, audio)
        for key, audio in {"recording": recording, "reference": reference}.items()
    }
    rewrite(job.store, takes=(before.takes[0].model_copy(update=files),))
    (result,) = job.run()
    assert result.after.takes[0].events[0].duration_s == 0.5


def test_a_changed_scenario_is_not_made_again(job):
    louder = [scenario.model_copy(update={"level_db_spl": 80}) for scenario in job.scenarios]
    (result,) = replace(job, scenarios=louder).run()
    assert "Accept a new run" in result.problem


def test_a_worse_detector_takes_a_flag(job):
    with pytest.raises(HearingAidError, match="--accept-failed"):
        job.qualify(FROZEN_SET)
    assert job.store.read_detector().model.name != "fixed"
    job.qualify(FROZEN_SET, failed_too=True)
    assert job.store.read_detector().model.name == "fixed"


def test_the_command_makes_audio_again_with_the_aid_that_was_accepted_not_todays(job, tmp_path):
    before = job.store.read("speech-phone")
    rewrite(job.store, conditions=before.conditions.model_copy(update={"model_sha256": "older"}))
    config = tmp_path / CONFIG_NAME
    config.write_text(config.read_text().replace("simulated = {}", "simulated = { gain_db = -9 }"))
    result = CliRunner().invoke(app, ["rescore", "v2", "--reason", "new model"], catch_exceptions=False)
    assert "Rescored 1 " in result.output
    after = job.store.read("speech-phone")
    assert after.conditions == before.conditions
    old, new = (baseline.takes[0].measures["right"] for baseline in (before, after))
    assert new.band_gain_db == pytest.approx(old.band_gain_db, abs=0.5)
    assert new.alpha_fraction == pytest.approx(old.alpha_fraction, abs=0.02)
