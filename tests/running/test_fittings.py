"""One aid in a matrix of fittings."""

import shutil

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.project.config import load_project
from hearing_aid.records.folder import read_run
from hearing_aid.rigs.simulated import Simulator
from support.lab import SIMULATOR, Lab

NAMES = ["N2-closed", "N3-closed", "one-aid"]
FITTINGS = """
[fittings.N2-closed]
audiogram = "N2"
earmould = "closed"

[fittings.one-aid]
earmould = "vented"
ears = "right"
volume_db = -6

[fittings.N3-closed]
earmould = "closed"

[aids.many]
audiogram = "N3"
fittings = ["N2-closed", "one-aid", "N3-closed"]
simulated = {}
"""
CUSTOM = """
def test_own(hearing_aid):
    (take,) = hearing_aid.play("hiss", repeats=1)
    assert tuple(take.measures) == hearing_aid.fitting.ears
    assert all(readings.intelligibility is None for readings in take.measures.values())
"""


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("matrix"))
    (lab.root / "scenarios/wind.flac").unlink()
    lab.edit(SIMULATOR, SIMULATOR + FITTINGS)
    lab.write("test_own.py", CUSTOM)
    lab.accept(lab.pytest(aid="many", seed=0))
    return lab, lab.pytest(aid="many")


@pytest.fixture
def lab(matrix, tmp_path):
    shutil.copytree(matrix[0].root, tmp_path / "lab", ignore=shutil.ignore_patterns("results"))
    return Lab(tmp_path / "lab")


def test_cases_are_named_by_fitting_and_ordered_so_that_refitting_is_rare(matrix):
    _, serial = matrix
    cases = [f"{test}[{name}]" for name in NAMES for test in ("hiss", "rush", "test_own")]
    assert list(serial.outcomes) == [*cases, "detector", *(f"pooled[{name}]" for name in NAMES)]
    assert serial.run.verdict == "passed", serial.text
    assert list(serial.items["hiss[one-aid]"].takes[0].channels) == ["right"]


def test_workers_and_merged_shards_give_the_same_verdicts(matrix, lab):
    assert lab.start("-n", "2", aid="many").finish(300).findings == matrix[1].findings
    shards = [lab.pytest(f"--hearing-aid-shard={index}/2", aid="many") for index in (1, 2)]
    assert lab.command("merge", *(one.folder for one in shards), "--out", "night").exit_code == 0
    shards[0].folder = lab.root / "night"
    assert shards[0].findings == matrix[1].findings


def test_a_fault_in_one_fitting_fails_only_that_one(lab, monkeypatch):
    set_volume, fit = Simulator.set_volume, Simulator.fit
    lost_db = []
    monkeypatch.setattr(
        Simulator, "fit", lambda aid, one: (lost_db.append(6 * (one.name == "N3-closed")), fit(aid, one))
    )
    monkeypatch.setattr(Simulator, "set_volume", lambda aid, db: set_volume(aid, db - lost_db[-1]))
    result = lab.pytest(aid="many")
    red = {name for name, item in result.items.items() if item.verdict != "passed"}
    assert red == {f"{test}[N3-closed]" for test in ("hiss", "rush", "pooled")}
    assert lab.command("sign-off", result.folder, "--draft").exit_code == 0


def test_k_selects_a_fitting_with_its_pooled_item(lab):
    result = lab.pytest("-k", "one-aid", aid="many")
    assert list(result.outcomes) == [f"{test}[one-aid]" for test in ("hiss", "rush", "test_own", "pooled")]
    again = lab.pytest(*result.items["rush[one-aid]"].rerun[1:], aid=None)
    assert again.outcomes == {"rush[one-aid]": "passed"}


def test_a_fitting_leaves_the_suite_only_by_a_recorded_act(lab):
    lab.edit('"one-aid", ', "")
    assert "hiss[one-aid]" in lab.pytest(aid="many").items["pooled[N2-closed]"].message
    assert lab.command("baseline", "retire", "many", "--reason", "not sold").exit_code == 0
    assert read_run(lab.pytest(aid="many").folder).verdict == "passed"


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"one-aid", ', '"one-add", ', "Did you mean `one-aid`?"),
        ("[fittings.one-aid]", '[fittings."one aid"]', "a name that `-k` can select"),
        ('earmould = "vented"', "", "`fittings.one-aid` needs `earmould`"),
        ('[aids.many]\naudiogram = "N3"', "[aids.many]", "`fittings.one-aid.audiogram` is missing"),
    ],
)
def test_a_fault_in_the_fittings_is_named(lab, old, new, told):
    lab.edit(old, new)
    with pytest.raises(HearingAidError) as error:
        load_project(lab.root / "hearing-aid.toml")
    assert told in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"vented"', '"ventd"', "no earmould `ventd`"),
        (SIMULATOR, SIMULATOR + 'ears = "left"\n', "none of the ears"),
    ],
)
def test_a_fitting_that_the_rig_cannot_play_is_refused_at_once(lab, old, new, told):
    lab.edit(old, new)
    result = lab.pytest(aid="many")
    assert result.code == pytest.ExitCode.USAGE_ERROR and told in result.text
