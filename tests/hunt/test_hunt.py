"""Hunts in the example firmware. Their clock counts trials, so that they are the same on any PC."""

import shlex
from functools import partial
from itertools import count

import pytest

from hearing_aid.hunt import search
from hearing_aid.hunt.trials import Trials
from support.firmware import aid_table
from support.lab import SIMULATOR, Lab

TRIALS = 6


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(tmp_path / "a project")
    aids = {"same": "", "overflows": "overflow_db_spl=88", "crashes": "crash_s=3", "unopened": "no=1"}
    tables = [aid_table(name, settings, "old") for name, settings in aids.items()]
    header = 'scenarios = ["built-in/speech-still"]\nrepeats = 2\n'
    lab.write("hearing-aid.toml", header + SIMULATOR + aid_table("old") + "".join(tables))
    tick_s = 60 * search.SEARCH_SHARE / (TRIALS + 0.5)
    monkeypatch.setattr(search, "hunt", partial(search.hunt, clock=partial(next, count(0, tick_s))))
    monkeypatch.setattr("hearing_aid.hunt.proof.NIGHTS", 1)
    return lab


def hunt(lab, *arguments):
    return lab.command("hunt", *arguments, "--minutes", 1, "--seed", 1)


def test_the_scenario_that_it_finds_fails_in_pytest_by_the_commands_that_it_gives(lab):
    result = hunt(lab, "overflows")
    assert result.exit_code == 1 and "FOUND" in result.output, (result.output, result.exception)
    [file] = (lab.root / "hunts").glob("*.toml")
    assert "movements" not in file.read_text() and "earmould" not in file.read_text()
    assert "baseline" in (file.with_suffix("") / "index.html").read_text(encoding="utf-8")
    assert {path.name for path in lab.root.iterdir()} == {"hearing-aid.toml", "hunts"}

    assert f'add "hunts/{file.name}" to `scenarios`' in result.output
    lab.edit('scenarios = ["', f'scenarios = ["hunts/{file.name}", "')
    old, accept, new = (shlex.split(line)[1:] for line in result.output.splitlines() if line[:4] == "    ")
    assert lab.pytest(*old, aid=None).outcomes == {file.stem: "error"}
    assert lab.command(*accept).exit_code == 0
    assert lab.pytest(*new, aid=None).outcomes == {file.stem: "failure"}


def test_it_finds_nothing_in_the_same_build(lab):
    result = hunt(lab, "same")
    assert result.exit_code == 0 and "Found nothing. A longer" in result.output, result.exception
    assert not (lab.root / "hunts").exists()


def test_a_case_that_only_looked_worse_is_not_reported(lab, monkeypatch):
    monkeypatch.setattr(Trials, "score", lambda self, candidate, seed: 1.2)
    monkeypatch.setattr(search, "SEARCH_SHARE", 0.99)
    result = hunt(lab, "same")
    assert result.exit_code == 0 and "looked worse, but were not proven" in result.output, result.exception
    assert not list(lab.root.glob("hunts/*"))


def test_a_crash_is_a_finding(lab, monkeypatch):
    monkeypatch.setattr(search, "_shrunk", lambda trials, candidate, *_, **__: candidate)  # to save time
    result = hunt(lab, "crashes")
    assert result.exit_code == 1 and "  crash: " in result.output, (result.output, result.exception)


@pytest.mark.parametrize(
    ("arguments", "edit", "told"),
    [
        (["old"], ("", ""), "needs the old build too"),
        (["same", "--against", "old"], ('baseline = "old"', ""), "must share a baseline"),
        (["same"], ('"N3"', '"N4"'), "other fittings"),
        (["unopened"], ("", ""), "Unknown setting"),
        (["same", "--against", "crashes"], ("", ""), "Only 0 cases could be compared"),
    ],
)
def test_a_hunt_that_cannot_compare_is_an_error(lab, arguments, edit, told):
    lab.edit(*edit)
    assert told in str(hunt(lab, *arguments).exception)


def test_a_scenario_has_its_own_earmould_and_can_be_replayed(lab):
    lab.write("open.toml", 'generate.kind = "noise"\nduration_s = 1\nsimulated_earmould = "Closed"')
    lab.edit("built-in/speech-still", "open.toml")
    run = lab.pytest("hearing-aid.toml::open", aid="old")
    assert run.items["open"].conditions.fitting.endswith("earmould closed")
    replay = partial(lab.pytest, "hearing-aid.toml::open", f"--hearing-aid-replay={run.folder}", aid="old")
    assert replay().items["open"].status == "no baseline"
    lab.edit("Closed", "shut", "open.toml")
    assert "another fitting" in replay().text
    assert "has no earmould `shut`" in lab.pytest(aid="old").text
