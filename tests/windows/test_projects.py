"""A project on a rig PC: its path, its output, its repository and its job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pytest

from pytest_hearing_aid import starting
from support.lab import Lab
from support.needs import CHECKOUT, need

NO_CACHE = """
from numba.core import caching

def read_only(self):
    raise PermissionError

caching._CacheLocator.ensure_cache_path = read_only
import hearing_aid.simulator.host, hearing_aid.simulator.loop, hearing_aid.audio.frames
"""


def python(*arguments, **keys):
    return subprocess.run([sys.executable, *arguments], stdin=subprocess.DEVNULL, capture_output=True, **keys)


def test_a_letter_that_the_code_page_lacks_leaves_a_message_readable(tmp_path):
    lab = Lab.create(tmp_path)
    lab.write("test_lab.py", "def test_a(hearing_aid):\n    raise ValueError('in Łódź\\nsecond line')")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = python("-m", "pytest", "--hearing-aid=good", "-k", "test_a", cwd=tmp_path, env=environment)
    assert "in \\u0141ód\\u017a" in result.stdout.decode("cp1252")


def test_a_job_with_no_input_is_not_asked():
    code = "from hearing_aid.programs import someone_can_answer; print(someone_can_answer())"
    assert python("-c", code).stdout.strip() == b"False"


def test_a_mapped_drive_keeps_its_letter(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "resolve", lambda _: PureWindowsPath("//server/share/lab"))
    assert starting._real(tmp_path / "tests" / "..") == tmp_path


def test_the_simulator_loads_with_no_folder_to_write_to():
    result = python("-c", NO_CACHE)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.skipif(os.name == "nt", reason="the Python under Wine has no git")
@pytest.mark.parametrize(("others", "kept"), [([], "anywhere/run.json"), (["main.c"], "results/a/run.json")])
def test_git_keeps_the_line_ends_of_what_is_hashed(tmp_path, others, kept):
    def git(*arguments):
        subprocess.run(["git", "-c", "core.autocrlf=true", *arguments], cwd=tmp_path, check=True)

    need(shutil.which("git"), "git")
    lab = Lab(tmp_path)
    for name in (".gitattributes", *others):
        lab.write(name, "*.c text\n")
    assert lab.command("init", "--firmware").exit_code == 0
    lab.write(kept, "{\n}\n")
    git("init", "--quiet")
    git("add", "--force", ".")
    git("checkout-index", "--all", "--prefix=clone/")
    assert (tmp_path / "clone" / kept).read_bytes() == b"{\n}\n"
    assert all(b"\r\n" in (tmp_path / "clone" / name).read_bytes() for name in others)


def test_the_jenkins_example_keeps_each_shard_and_its_properties():
    shard = (CHECKOUT / "docs" / "examples" / "Jenkinsfile").read_text().partition("pipeline {")[0]
    assert "keepProperties: true" in shard
    assert "archiveArtifacts artifacts: 'shard/**'" in shard
