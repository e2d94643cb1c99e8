"""Files that another program has open, and locks of other processes and users."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import BaseFileLock

from hearing_aid import files, programs
from hearing_aid.errors import HearingAidError
from hearing_aid.project.rigs import RigSettings
from hearing_aid.runs import locks
from support.lab import Lab

RIG = RigSettings(card={"host_api": "ASIO", "name": "Card"})
HOLDER = f"""
import time
from hearing_aid.project.rigs import RigSettings
from hearing_aid.runs.locks import holding_rig
with holding_rig("bench", RigSettings.model_validate_json({RIG.model_dump_json()!r})):
    print(flush=True)
    time.sleep(60)
"""


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("HEARING_AID_LOCKS", str(tmp_path / "locks"))


@pytest.fixture
def scan(monkeypatch):
    """Open a file as a virus scanner does. Other systems are made to refuse what Windows then refuses."""
    readers = {}

    def refusing(change):
        def checked(*paths, **keys):
            if any(path in readers and not readers[path].closed for path in paths):
                raise PermissionError(13, "Access is denied")
            return change(*paths, **keys)

        return checked

    def scan(path, for_s):
        readers[path] = path.open("rb")
        threading.Timer(for_s, readers[path].close).start()

    if os.name != "nt":
        for name in ("replace", "rename", "unlink"):
            monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    return scan


def test_a_write_waits_for_a_reader(tmp_path, scan):
    files.write_text(path := tmp_path / "run.json", "old")
    scan(path, 0.3)
    files.write_text(path, "new")
    assert path.read_text() == "new"
    scan(path, 0.3)
    files.remove(path)
    assert list(tmp_path.iterdir()) == []


def test_a_reader_that_stays_leaves_the_old_file_whole(tmp_path, scan, monkeypatch):
    files.write_text(path := tmp_path / "run.json", "old")
    monkeypatch.setattr(files, "PATIENCE_S", 0.1)
    scan(path, 2)
    with pytest.raises(PermissionError):
        files.write_text(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_file_is_on_the_disk_before_it_takes_its_name(tmp_path, monkeypatch):
    flushed, path = [], tmp_path / "run.json"
    monkeypatch.setattr(os, "fsync", lambda file: flushed.append((os.fstat(file).st_size, path.exists())))
    files.write_text(path, "whole")
    assert flushed == [(5, False)]


def test_a_lock_holds_against_another_process_and_goes_when_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        assert not locks.is_free(RIG)
        programs.kill_with_children(holder.pid)
    with locks.holding_rig("bench", RIG) as name:
        assert name == "bench"


def test_a_lock_of_another_user_is_named(tmp_path, monkeypatch):
    def denied(*_, **__):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(BaseFileLock, "acquire", denied)
    for held in (locks.holding_rig("bench", RIG), locks.holding_room(RIG)):
        with pytest.raises(HearingAidError, match="another user"), held:
            pass


def test_on_windows_the_lock_folder_is_opened_to_all_users(tmp_path, monkeypatch):
    """Wine has no access lists, so only the request is checked."""
    commands = []
    monkeypatch.setattr(programs, "WINDOWS", True)
    monkeypatch.setenv("SYSTEMROOT", "C:/Windows")
    monkeypatch.setattr(subprocess, "run", lambda command, **_: commands.append(command[1:]))
    assert locks.is_free(RIG)
    assert commands == [[str(tmp_path / "locks"), "/grant", "*S-1-5-11:(OI)(CI)M"]]


def test_runs_baselines_merges_and_bundles_outlast_a_scanner(tmp_path, monkeypatch):
    """Every rename and deletion is refused at first, as when a scanner opens each new file."""
    refused = set()

    def refusing_once(change):
        def checked(path, *others, **keys):
            if tmp_path in path.parents and path.exists() and (change, path) not in refused:
                refused.add((change, path))
                raise PermissionError(13, "Access is denied")
            return change(path, *others, **keys)

        return checked

    lab = Lab.create(tmp_path)
    for name in ("rush", "wind"):
        (tmp_path / "scenarios" / f"{name}.flac").unlink()
    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(Path, name, refusing_once(getattr(Path, name)))
    monkeypatch.setattr(files, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: None))
    lab.accept(lab.pytest())
    shards = [lab.pytest(f"--hearing-aid-shard={index}/2", seed=2).folder for index in (1, 2)]
    for command in (["merge", *shards, "--out", tmp_path / "night"], ["sign-off", "night", "--draft"]):
        done = lab.command(*command)
        assert done.exit_code == 0, (done.output, done.exception)
    assert tmp_path / "night" / ".merging" / "run.json" in {path for _, path in refused}
