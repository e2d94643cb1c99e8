"""Ways to a passed, complete record that should not be one."""

import json
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from hearing_aid.records.folder import read_run

WEAK = '[aids.weak]\naudiogram = "N3"\nbaseline = "good"\nsimulated = { gain_db = -6 }\n'
BUILD = 'build = { python = "mine:Gain", rate_hz = 20000, block = 200, full_scale_db_spl = 120 }'
GAIN_ONLY = """
class Gain:
    def __init__(self, ear, settings):
        pass

    def process(self, microphone):
        return 3 * microphone
"""


@pytest.fixture
def weak(lab):
    """The lab with a faulty aid, and a function that swaps the baselines for ones accepted from it."""
    lab.edit("[aids.dead]", WEAK + "[aids.dead]")
    true, other = lab.root / "baselines", lab.root / "other"
    shutil.copytree(true, other)
    run = lab.pytest(aid="weak", seed=7).folder
    assert lab.command("baseline", "accept", run, "--reason", "mine", "--accept-failed").exit_code == 0

    def swap():
        true.rename(lab.root / "aside")
        other.rename(true)
        (lab.root / "aside").rename(other)

    return swap


def test_shards_that_were_judged_against_other_baselines_are_not_merged(lab, weak):
    first, second = (lab.pytest(f"--hearing-aid-shard={index}/2", aid="weak") for index in (1, 2))
    weak()
    honest = lab.pytest("--hearing-aid-shard=2/2", aid="weak")
    for shards in ((first, honest), (first, second)):
        merged = lab.command("merge", *(one.folder for one in shards), "--out", "night")
        assert "baselines" in str(merged.exception)
    assert not (lab.root / "night/run.json").exists()


def test_a_resume_keeps_no_verdict_of_other_baselines(lab, weak):
    begun = lab.pytest("-k", "hiss", aid="weak")
    weak()
    resumed = lab.pytest(aid="weak", resume=begun.folder)
    assert resumed.code == pytest.ExitCode.USAGE_ERROR and "the baselines have changed" in resumed.text


@pytest.mark.parametrize("unfinished", [False, True])
def test_no_command_launders_an_edited_record(lab, unfinished):
    folder = lab.pytest(aid="howling").folder
    record = json.loads((folder / "run.json").read_text(encoding="utf-8").replace('"failed"', '"passed"'))
    for gate in (gate for item in record["items"] for gate in item["gates"]):
        gate["value"] = gate["limit"]
    (folder / "run.json").write_text(json.dumps(record | ({"finished": None} if unfinished else {})))
    (folder / "run.json.sha256").unlink()
    for command in (
        ["merge", folder, "--out", "clean"],
        ["baseline", "accept", folder, "--reason", "why", "--accept-failed"],
        ["sign-off", folder, "--draft"],
        ["replay", folder],
    ):
        assert "run.json.sha256 is missing" in str(lab.command(*command).exception)
    assert "run.json.sha256 is missing" in lab.pytest(aid="howling", resume=folder).text


@pytest.mark.parametrize("how", ["tagged", "deleted", "deleted with its rolling baseline"])
def test_a_scenario_leaves_the_suite_only_by_a_recorded_act(lab, how):
    assert "Nothing was retired" in str(lab.command("baseline", "retire", "good", "--reason", "x").exception)
    lab.command("baseline", "pin", "good", "--reason", "shipped")
    if how == "tagged":
        lab.write("scenarios/wind.toml", 'audio = "wind.flac"\ntags = "long"')
        lab.accept(lab.pytest("-m", "long", seed=5))
    else:
        (lab.root / "scenarios/wind.flac").unlink()
    if "baseline" in how:
        (lab.root / "baselines/good/simulator/rolling/wind.json").unlink()
    shrunk = lab.pytest()
    assert (shrunk.code, shrunk.run.verdict) == (1, "invalid")
    assert "no longer in the suite: wind." in shrunk.items["pooled"].message
    assert lab.command("baseline", "retire", "good", "--reason", "too windy").exit_code == 0
    assert lab.pytest().run.verdict == "passed"
    assert "too windy" in lab.command("baseline", "show").output


def test_a_killed_merge_can_be_made_again(lab, serial, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)  # A killed process tidies nothing.
        patch.setattr("hearing_aid.records.folder.write_run", lambda *_: exit(1))
        assert lab.command("merge", serial.folder, "--out", "night").exit_code == 1
    assert lab.command("merge", serial.folder, "--out", "night").exit_code == 0
    assert read_run(lab.root / "night").verdict == "passed"
    assert "resume" not in str(lab.command("merge", serial.folder, "--out", "night").exception)


def test_a_first_run_says_no_baseline(accepted):
    summary = accepted[1].text.rpartition("= hearing-aid =")[2]
    assert "invalid" not in summary.lower() and "NO BASELINE: SIMULATED run" in summary


def test_the_remedy_for_the_detector_alone_works(lab):
    (lab.root / "baselines/good/simulator/detector.json").unlink()
    message = lab.pytest("-k", "detector").items["detector"].message
    assert lab.command(*shlex.split(message.rpartition("hearing-aid ")[2].replace("\\", "/"))).exit_code == 0
    assert lab.pytest("-k", "detector").code == 0


def test_junits_names_are_the_same_in_every_run(lab, serial):
    def names(result):
        case = next(
            one for one in ElementTree.parse(result.junit).iter("testcase") if one.get("name") == "hiss"
        )
        return {one.get("name") for one in case.iter("property")}

    assert {"gain.left.gain_db", "howl.left.howl_time.limit"} <= names(serial)
    assert names(lab.pytest("-k", "hiss", aid="howling")) == names(serial)


def test_a_passed_simulated_run_keeps_no_audio_and_makes_it_again_on_demand(lab, serial):
    lab.edit("keep_simulated_audio = true", "")
    lean = lab.pytest()
    assert lean.run.verdict == "passed" and not list(lean.folder.rglob("*.flac"))
    assert list(lab.pytest("-k", "hiss").folder.rglob("*.flac"))
    assert lab.command("sign-off", lean.folder, "--draft").exit_code == 0
    again = lab.pytest(f"--hearing-aid-replay={lean.folder}")
    for name, item in again.items.items():
        values = [gate.value for gate in serial.items[name].gates]
        assert [gate.value for gate in item.gates] == pytest.approx(values, abs=0.02)
    lab.edit('"noisy"', '"noisy"\nlevel_db_spl = 70', "scenarios/hiss.toml")
    assert "did not keep the audio of hiss" in lab.pytest(f"--hearing-aid-replay={lean.folder}").text


def test_a_builds_audio_is_made_again_for_its_baseline(lab):
    lab.edit("keep_simulated_audio = true", "")
    lab.write("mine.py", GAIN_ONLY)
    lab.edit("[aids.dead]", f'[aids.mine]\naudiogram = "N3"\n{BUILD}\n[aids.dead]')
    lab.accept(lab.pytest(aid="mine", seed=0))
    lean = lab.pytest(aid="mine")
    assert lean.run.verdict == "passed" and not list(lean.folder.rglob("*.flac"))
    lab.accept(lean)
    baseline = json.loads((lab.root / "baselines/mine/simulator/rolling/hiss.json").read_text())
    assert all(
        (lab.root / "baseline-audio" / take["recording"]["path"]).is_file() for take in baseline["takes"]
    )
    lab.edit("class", "# Another build.\nclass", "mine.py")
    assert "the build has changed" in lab.pytest(f"--hearing-aid-replay={lean.folder}", aid="mine").text


def test_deleting_a_spoiled_take_earns_no_second_try(lab):
    dead = lab.pytest("-k", "hiss", aid="dead")
    shutil.rmtree(dead.folder / "takes/hiss")
    assert "has been deleted or edited" in lab.pytest(aid="dead", resume=dead.folder).text


def test_a_remedy_names_the_rig_whose_baselines_it_means(lab):
    lab.edit("[aids.good]", '[rigs.bench]\ncard = { host_api = "ASIO", name = "Card" }\n[aids.good]')
    (lab.root / "scenarios/wind.flac").unlink()
    message = lab.pytest("--hearing-aid-rig=simulator").items["pooled"].message
    assert "baseline retire good --rig simulator --reason" in message


def test_a_crash_in_a_custom_test_fails_the_crash_gate(lab):
    lab.write("mine.py", GAIN_ONLY.replace("3 * microphone", "float('nan') * microphone"))
    lab.edit("[aids.dead]", f'[aids.mine]\naudiogram = "N3"\n{BUILD}\n[aids.dead]')
    lab.write("test_own.py", "def test_own(hearing_aid):\n    hearing_aid.play('hiss')")
    result = lab.pytest("test_own.py", aid="mine")
    assert result.outcomes == {"test_own": "failure"} and result.run.items[0].message.startswith("crash: ")
