"""`init`, and what the guides print."""

import re
import shlex

import pytest
import yaml

from support.lab import SIMULATOR, Lab
from support.needs import CHECKOUT

DOCS = CHECKOUT / "docs"


def block(page, language, index=0):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[
        index
    ]


def test_a_new_project_runs_beside_packages_of_its_own_and_takes_the_guides_examples(tmp_path):
    lab = Lab(tmp_path / "hör prüfung")
    for package in ("models", "plugins", "reports"):
        lab.write(f"{package}/__init__.py", "raise ImportError('not ours')")
    assert lab.command("init").exit_code == 0
    lab.write("scenarios/call.toml", block("scenarios-and-tests.md", "toml", 1))
    lab.write("test_lab.py", block("scenarios-and-tests.md", "python"))
    # `python -m pytest` puts the project first on the import path.
    result = lab.start("-k", "call or volume_control or flute-hand or detector", aid="v2").finish()
    passing = ["flute-hand", "detector", "test_loud_call", "test_volume_control"]
    assert result.outcomes == dict.fromkeys(passing, "passed") | {"call": "error"}, result.text
    assert "has no baseline" in result.items["call"].message
    assert len(result.run.planned) >= 12 + 5


@pytest.mark.parametrize("name", ["hearing-aid.toml", "scenarios/speech-still.toml"])
def test_init_overwrites_nothing(tmp_path, name):
    lab = Lab(tmp_path)
    lab.write(name, "mine")
    assert "overwrites nothing" in str(lab.command("init").exception)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def github_commands():
    jobs = yaml.safe_load((DOCS / "examples" / "github-actions.yml").read_text())["jobs"]
    return [step["run"] for job in jobs.values() for step in job["steps"] if "run" in step]


def jenkins_commands():
    return re.findall(r"""bat .*?["'](.*)["']""", (DOCS / "examples" / "Jenkinsfile").read_text())


@pytest.mark.parametrize("commands", [github_commands, jenkins_commands])
def test_the_commands_of_the_nightly_examples_give_a_complete_run(lab, commands):
    play, merge = commands()
    benches = (f'[rigs.bench-{index}]\nsimulated = true\ngroup = "simulator"\n' for index in (1, 2))
    lab.edit(SIMULATOR, "".join(benches) + '[aids.v2]\naudiogram = "N3"\nbaseline = "good"\nsimulated = {}')
    for index in "12":
        assert lab.pytest(*shlex.split(re.sub(r"\$\{+.*?\}+", index, play))[1:], aid=None).code == 0
    assert lab.command(*shlex.split(merge)[1:]).exit_code == 0


def test_the_replay_command_gives_pytests_verdict(lab, serial):
    assert lab.command("replay", serial.folder / "index.html", "--out", "again", "-k", "hiss").exit_code == 0
    assert '"replay_of": "' in (lab.root / "again" / "run.json").read_text()
