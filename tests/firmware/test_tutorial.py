"""Follows docs/tutorial.md: it runs each `sh` block, makes each `diff`, and looks for each `text`."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig

from support.needs import CHECKOUT, need


def test_the_tutorial_works_as_it_is_written(tmp_path):
    need(shutil.which("cc") and shutil.which("git"), "a C compiler and git")
    folder, git_config = tmp_path / "project", tmp_path / "gitconfig"
    folder.mkdir()
    git_config.write_text("[user]\nname = Reader\nemail = reader@example.org\n")
    environment = os.environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "GIT_CONFIG_GLOBAL": str(git_config),
        "OMP_NUM_THREADS": "1",
    }
    page = (CHECKOUT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    printed = ""
    for seed, (kind, body) in enumerate(re.findall(r"```(\w+)\n(.*?)\n```", page, re.DOTALL)):
        lines = body.splitlines()
        if kind == "sh":
            environment["PYTEST_ADDOPTS"] = f"--hearing-aid-seed={seed}"
            printed = "".join(run(line, folder, environment) for line in lines)
        elif kind == "diff":
            file, old, new = folder / lines[0].removeprefix("--- "), lines[1][1:], lines[2][1:]
            assert file.read_text().count(old) == 1, body
            file.write_text(file.read_text().replace(old, new))
        else:
            assert all(line in printed for line in lines), printed
    assert run("git status --short", folder, environment) == ""


def run(line, folder, environment):
    done = subprocess.run(
        shlex.split(line), cwd=folder, env=environment, input="", capture_output=True, encoding="utf-8"
    )
    assert done.returncode in ((0, 1) if line.startswith("pytest") else (0,)), done.stdout + done.stderr
    return done.stdout + done.stderr
