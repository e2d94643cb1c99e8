import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.records import folder as disk
from hearing_aid.records.run import Identity, StoredFile
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.simulated import Simulator
from hearing_aid.runs.locks import hold_folder
from support.lab import SCENARIOS, SIMULATOR, SUITE


def stalled(take):
    raise RigError("card-stalled", "The card stopped.", proven=True)


def rebooted(take):
    return replace(take, recording=Audio(np.zeros_like(take.recording.samples), take.recording.rate_hz))


def not_a_number(take):
    return replace(take, recording=Audio(take.recording.samples * np.nan, take.recording.rate_hz))


def interrupted(take):
    raise KeyboardInterrupt


def attempts(item):
    return [(take.repeat, take.attempt, bool(take.problems)) for take in item.takes]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("fault", [stalled, not_a_number])
def test_a_proven_rig_fault_is_retried_and_every_attempt_is_kept(lab, plays, fault):
    plays.faults = {1: fault}
    result = lab.pytest("-k", "hiss")
    assert result.outcomes == {"hiss": "passed"}
    assert attempts(result.items["hiss"]) == [(1, 1, True), (1, 2, False), (2, 1, False)]
    assert "retried" in result.text


def test_retries_are_bounded_and_a_resumed_run_may_try_again(lab, plays):
    plays.faults = dict.fromkeys((1, 2, 3), stalled)
    result = lab.pytest()
    assert attempts(result.items["hiss"]) == [(1, 1, True), (1, 2, True), (1, 3, True)]
    assert result.outcomes["hiss"] == "error"
    assert lab.pytest(resume=result.folder).code == 0
    assert attempts(result.items["hiss"])[2:] == [(1, 3, True), (1, 4, False), (2, 1, False)]


def test_firmware_that_reboots_once_stays_red_in_a_resumed_run_and_a_replay(lab, plays):
    plays.faults = {2: rebooted}
    result = lab.pytest()
    for again in (
        result,
        lab.pytest(resume=result.folder),
        lab.pytest(f"--hearing-aid-replay={result.folder}"),
    ):
        assert (again.code, again.outcomes["hiss"]) == (1, "error")
        assert attempts(again.items["hiss"]) == [(1, 1, False), (2, 1, True)]
    assert len(plays) == 6


def test_a_failed_rig_check_errors_each_scenario(lab):
    lab.edit("simulated = {}", "")
    result = lab.pytest()
    assert (result.code, {result.outcomes[name] for name in SCENARIOS}) == (1, {"error"})
    assert "The rig simulator failed its check. [not-simulated]" in result.items["wind"].message


@pytest.fixture
def half_done(lab, plays):
    """Ctrl-C in the second take of the second scenario."""
    plays.faults = {4: interrupted}
    result = lab.pytest()
    assert (result.code, result.run.verdict) == (pytest.ExitCode.INTERRUPTED, "incomplete")
    plays.faults = {}
    plays.clear()
    return result


def test_a_run_that_became_the_baseline_is_not_resumed_to_pass_against_itself(lab):
    lab.write("scenarios/rush.toml", 'audio = "rush.flac"\nlevel_db_spl = 60')
    first = lab.pytest("-k", "rush")
    lab.accept(first)
    result = lab.pytest(resume=first.folder)
    assert (result.code, result.run.verdict) == (pytest.ExitCode.USAGE_ERROR, "invalid")
    assert "compared with themselves" in result.text


def test_a_resumed_run_plays_only_what_is_missing(lab, plays, half_done, serial):
    takes = contents(half_done.folder / "takes")
    result = lab.pytest(resume=half_done.folder, seed=None)
    assert (result.code, result.run.verdict, len(plays)) == (0, "passed", 3)
    assert result.outcomes == dict.fromkeys(SUITE, "passed")
    assert result.findings == serial.findings
    assert contents(result.folder).items() > takes.items()


def test_a_failure_of_an_earlier_sitting_keeps_the_run_red(lab):
    first = lab.pytest("-k", "hiss", aid="howling")
    assert lab.pytest("-k", "detector", aid="howling", resume=first.folder).code == 1


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("hearing-aid.toml", "simulated = {}", "simulated = { delay_ms = 8 }"),
        ("hearing-aid.toml", "simulated = {}", 'simulated = {}\nfirmware = "3"'),
        ("hearing-aid.toml", "repeats = 2", "repeats = 2\nlimits.howl_ceiling_percent = 9"),
        ("hearing-aid.toml", "[detector]", '[detector]\nmodel = "other"'),
        ("scenarios/hiss.toml", "tags", "level_db_spl = 60\ntags"),
    ],
)
def test_resuming_refuses_a_changed_project(lab, plays, half_done, name, old, new):
    before = contents(half_done.folder)
    lab.edit(old, new, name)
    assert lab.pytest(resume=half_done.folder).code == pytest.ExitCode.USAGE_ERROR
    assert (plays, contents(half_done.folder)) == ([], before)


def test_resuming_refuses_aids_that_report_other_firmware(lab, plays, half_done, monkeypatch):
    monkeypatch.setattr(Simulator, "identify", lambda _: Identity(firmware="3", source="simulated"))
    result = lab.pytest(resume=half_done.folder)
    assert (result.code, plays) == (1, [])
    assert "cannot mix the firmware versions '3' and 'simulated'" in result.text


def test_resuming_refuses_a_changed_rig(lab, plays, half_done):
    lab.edit("simulated = true", "simulated = true\nretries = 5")
    result = lab.pytest(resume=half_done.folder)
    assert (result.code, plays) == (1, [])
    assert "has changed since the run began" in result.text


def test_a_run_is_never_overwritten_or_written_by_two(lab, half_done):
    before = contents(half_done.folder)
    assert "never overwritten" in lab.pytest(f"--hearing-aid-results={half_done.folder}").text
    lock = hold_folder(half_done.folder)
    assert "another pytest is writing" in lab.pytest(resume=half_done.folder).text
    lock.release()
    assert contents(half_done.folder) == before


def test_an_edited_record_is_not_sealed_again(lab):
    result = lab.pytest("-k", "hiss", aid="howling")
    lab.edit('"failed"', '"passed"', result.folder / "run.json")
    assert "has changed since the run wrote it" in lab.pytest(aid="howling", resume=result.folder).text
    assert "has changed since" in str(lab.command("merge", result.folder, "--out", "merged").exception)


def test_disk_space_is_checked_first(lab, plays, monkeypatch):
    usage = shutil.disk_usage(lab.root)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1e6))
    result = lab.pytest()
    assert (result.code, plays, result.folder.exists()) == (pytest.ExitCode.USAGE_ERROR, [], False)
    assert "the disk has 1 MB free" in result.text


@pytest.mark.parametrize("what", ["repeat-2.flac", "run.json"])
def test_a_disk_that_fills_up_is_named_and_nothing_is_lost(lab, plays, monkeypatch, serial, what):
    rename = Path.replace

    def fills_up(partial, target):
        if len(plays) >= 4 and target.name == what:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(partial, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fills_up)
        result = lab.pytest()
    assert result.code == 1
    assert result.run.verdict != "passed"
    assert "No space left on device" in result.text
    assert "the disk" in result.text
    assert lab.pytest(resume=result.folder).findings == serial.findings


def test_a_replay_judges_by_new_limits_with_no_rig(lab, plays, serial):
    before = contents(serial.folder)
    lab.edit("[rigs.simulator]\nsimulated = true", "")
    same = lab.pytest(f"--hearing-aid-replay={serial.folder}")
    assert (same.code, same.run.verdict, same.run.replay_of) == (0, "passed", serial.run.id)
    assert "REPLAY" in same.text
    lab.edit("repeats = 2", "repeats = 1\nlimits = { gain_loss_margin_db = 0, gain_rise_margin_db = 0 }")
    strict = lab.pytest(f"--hearing-aid-replay={serial.folder}")
    assert strict.run.verdict == "failed"
    assert len(strict.items["hiss"].takes) == 2
    assert (plays, contents(serial.folder)) == ([], before)
    lab.edit("[detector]", f"{SIMULATOR}[detector]")
    assert "it is a replay" in lab.pytest(resume=strict.folder).text


def test_a_replay_detects_again_with_the_new_model(lab):
    first = lab.pytest("-k", "hiss", aid="howling")
    lab.edit("[detector]", '[detector]\nmodel = "deaf"')
    result = lab.pytest(f"--hearing-aid-replay={first.folder}", "-k", "hiss", aid="howling")
    assert first.items["hiss"].takes[0].events
    assert not result.items["hiss"].takes[0].events
    assert "baseline rescore" in result.items["hiss"].message


def test_a_replay_of_a_part_is_no_pass(lab, half_done):
    result = lab.pytest(f"--hearing-aid-replay={half_done.folder}")
    assert (result.code, result.outcomes["hiss"], result.run.missing) == (1, "passed", ("rush", "wind"))


def test_a_replay_refuses_takes_of_another_sound_or_fitting(lab, serial):
    replay = f"--hearing-aid-replay={serial.folder}"
    lab.edit("tags", "level_db_spl = 60\ntags", "scenarios/hiss.toml")
    assert "has another sound, level" in lab.pytest(replay).items["hiss"].message
    assert "is a run of good" in lab.pytest(replay, aid="dead").text
    lab.edit("N3", "N4")
    assert "another fitting" in lab.pytest(replay).text


def test_merged_shards_equal_the_serial_run(lab, serial):
    shards = [lab.pytest(f"--hearing-aid-shard={index}/2") for index in (1, 2)]
    assert [(shard.code, shard.run.verdict) for shard in shards] == [(0, "incomplete")] * 2
    assert lab.command("merge", *(shard.folder for shard in shards), "--out", "merged").exit_code == 0
    merged = replace(serial, folder=lab.root / "merged")
    assert (merged.run.verdict, merged.findings, merged.run.model) == (
        "passed",
        serial.findings,
        serial.run.model,
    )
    assert (merged.folder / "index.html").is_file()

    assert lab.command("merge", shards[0].folder, "--out", "part").exit_code == 1
    assert disk.read_run(lab.root / "part").missing == ("rush", "detector", "pooled")


def test_merging_refuses_what_is_not_one_run(lab):
    def refusal(*results):
        error = lab.command("merge", *(result.folder for result in results), "--out", "merged").exception
        assert not (lab.root / "merged").exists()
        return str(error)

    hiss, rush = lab.pytest("-k", "hiss"), lab.pytest("-k", "rush")
    assert "More than one shard has hiss" in refusal(hiss, hiss)
    assert "differ in the aid" in refusal(hiss, lab.pytest("-k", "rush", aid="dead"))
    (rush.folder / "takes" / "rush" / "repeat-2.flac").write_bytes(b"")
    assert "repeat-2.flac: is missing or has changed" in refusal(hiss, rush)
    lab.edit("repeats = 2", "repeats = 3")
    assert "not those of the shards" in refusal(hiss)


def test_a_record_of_an_unknown_version_or_with_a_path_outside_is_refused(serial, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 3, "new": 1}))
    with pytest.raises(HearingAidError, match="format version 3 is unknown"):
        disk.read_run(tmp_path)
    with pytest.raises(HearingAidError, match="outside the run"):
        disk.verified(serial.folder, StoredFile(path=f"../{serial.folder.name}/run.json", sha256=""))
