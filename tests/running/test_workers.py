import re
import shutil
import subprocess
import sys

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.project.rigs import RigSettings
from hearing_aid.records.folder import files_of, verified
from hearing_aid.runs import locks
from support.lab import SUITE, Lab
from support.ssh import ssh_server

KILLER = """
import os, signal
from hearing_aid.rigs.simulated import Simulator
from hearing_aid.records.seeds import take_seed

def pytest_configure(config):
    play = Simulator.play

    def logged(self, stimulus, seed, alongside):
        if seed == take_seed(1, "rush", 2) and not os.path.exists("killed"):
            open("killed", "w").close()
            while not os.path.exists("results/run-1/takes/rush/repeat-1.json"):
                pass
            os.kill({victim}, signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        with open("played", "a") as log:
            print(seed, file=log)
        return play(self, stimulus, seed, alongside)

    Simulator.play = logged
"""


def evidence_is_there(result):
    takes = [take for item in result.run.items for take in item.takes]
    return takes and all(verified(result.folder, file) for take in takes for file in files_of(take))


def test_two_workers_find_what_a_serial_run_finds(lab, serial):
    lab.write("test_lab.py", "def test_custom(hearing_aid):\n    assert not hearing_aid.play('hiss')")
    result = lab.start("-n", "2").finish()
    assert result.outcomes == dict.fromkeys(SUITE, "passed") | {"test_custom": "failure"}, result.text
    assert (result.code, result.run.verdict, result.run.model) == (1, "failed", serial.run.model)
    assert result.findings.items() > serial.findings.items()
    assert evidence_is_there(result)
    assert re.search(r"::pooled PASSED +\[100%\]", result.text)
    assert 'name="howl.left.howl_time"' in result.junit.read_text()


def test_a_remote_worker_brings_its_takes_back_and_must_have_the_same_project(lab, serial, tmp_path):
    there = Lab(shutil.copytree(lab.root, tmp_path / "rig-pc"))
    with ssh_server(tmp_path) as config:
        worker = f"--tx=ssh=rig-pc//ssh_config={config}//python={sys.executable}"
        worker += f"//chdir={there.root}//rig=simulator"
        result = lab.start("-d", worker).finish()
        there.edit("repeats = 2", "repeats = 1")
        stale = lab.start("-d", worker).finish()
    assert (result.code, result.findings) == (0, serial.findings), result.text
    assert evidence_is_there(result)
    assert not (there.root / "results").exists()
    assert stale.code == pytest.ExitCode.USAGE_ERROR
    assert "Check out the same project on every PC" in stale.text


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGKILL")
@pytest.mark.parametrize("victim", ["os.getpid()", "os.getppid()"], ids=["worker", "controller"])
def test_a_kill_loses_no_finished_take(lab, serial, victim):
    lab.write("conftest.py", KILLER.format(victim=victim))
    killed = lab.start("-n", "1").finish()
    assert killed.code != 0
    assert killed.run.verdict != "passed"
    if victim == "os.getpid()":
        assert (killed.items["rush"].verdict, killed.outcomes["rush"]) == ("invalid", "error")
    else:
        assert "rush" in killed.run.missing
    resumed = lab.start("-n", "1", resume=killed.folder).finish()
    assert (resumed.code, resumed.findings) == (0, serial.findings), resumed.text
    played = [seed for seed in (lab.root / "played").read_text().split() if seed != "0"]
    assert len(played) == len(set(played)) == 6


def test_a_worker_that_cannot_read_its_project_stops_the_run(lab):
    result = lab.start("-d", "--tx=popen//rig=nonesuch").finish()
    assert result.code == pytest.ExitCode.USAGE_ERROR
    assert "there is no rig `nonesuch`" in result.text


def test_every_scenario_on_every_worker_is_refused(lab):
    assert "--dist=each cannot" in lab.pytest("--dist=each", "--tx=popen").text


def bench(card):
    return RigSettings(card={"host_api": "ASIO", "name": card})


def test_a_rig_in_use_makes_errors_and_is_not_swapped_for_the_simulator(lab, monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_S", 0)
    lab.edit("[detector]", 'rigs.a.card = { host_api = "ASIO", name = "A" }\n[detector]')
    with locks.holding_rig("a", bench("A")):
        result = lab.pytest("-k", "hiss")
    assert (result.code, result.outcomes) == (1, {"hiss": "error"})
    assert "is using the rig a" in result.text


def test_a_rig_is_locked_against_another_process_until_that_dies(monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_S", 0)
    holder = f"""
from hearing_aid.runs.locks import *
with holding_rig("its own name", RigSettings.model_validate_json({bench("A").model_dump_json()!r})):
    print(flush=True), input()
"""
    with subprocess.Popen(
        [sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(HearingAidError, match="is using the rig a"), locks.holding_rig("a", bench("A")):
            pass
        with locks.holding_any_rig({"a": bench("A"), "b": bench("B")}) as name:
            assert name == "b"
        other.kill()
    assert locks.is_free(bench("A"))
