import subprocess
import sys
from xml.etree import ElementTree

import pytest

from hearing_aid.records.folder import verified
from support.lab import SCENARIOS, SUITE

ORDINARY = "def test_ordinary():\n    pass\n"
CUSTOM = '''
import pytest

@pytest.mark.requirement("FB-7")
@pytest.mark.hearing_aid(audio="scenarios/wind.flac", level_db_spl=70, repeats=1)
def test_marked(hearing_aid_takes):
    """No howl in the wind."""
    assert hearing_aid_takes[0].measures["left"].longest_howl_s == 0, "it howls"

def test_volume(hearing_aid):
    (soft,), (usual,) = (hearing_aid.play("hiss", repeats=1, volume_db=db) for db in (-10, 0))
    assert 8 < usual.measures["left"].level_db_spl - soft.measures["left"].level_db_spl < 12
    assert hearing_aid.recording(usual).samples.std() > 2 * hearing_aid.recording(soft).samples.std()
    hearing_aid.play("hiss", repeats=1, volume_db=-10)
'''
CARELESS = """
def test_catching(hearing_aid):
    with pytest.raises(Exception):
        hearing_aid.play("hiss")

@pytest.mark.hearing_aid("hiss")
def test_without_the_fixture():
    pass
"""


def test_a_good_aid_passes_and_leaves_its_evidence(serial):
    assert (serial.code, serial.run.verdict) == (0, "passed")
    assert serial.outcomes == dict.fromkeys(SUITE, "passed")
    assert serial.text.startswith("SIMULATED")
    assert f"Report: {serial.folder / 'index.html'}" in serial.text
    assert (serial.folder / "index.html").is_file()
    takes = [take for item in serial.run.items for take in item.takes]
    assert len({take.seed for take in takes}) == 6
    assert all(
        verified(serial.folder, file) for one in takes for file in (one.recording, one.reference, one.labels)
    )


def test_junit_carries_the_run_and_its_measures(serial):
    properties = {
        one.get("name"): one.get("value") for one in ElementTree.parse(serial.junit).iter("property")
    }
    assert (
        properties.items() >= {"simulated": "true", "aid": "good", "seed": "1", "requirement": "FB-1"}.items()
    )
    assert float(properties["howl.left.howl_time"]) < float(properties["howl.left.howl_time.limit"])


def test_a_howling_aid_is_a_failure_that_begins_with_its_gates(lab):
    result = lab.pytest(aid="howling")
    assert (result.code, result.run.verdict) == (1, "failed")
    assert result.outcomes == dict.fromkeys(SUITE, "failure") | {"detector": "passed"}
    assert all(
        one.get("message").startswith("howl") for one in ElementTree.parse(result.junit).iter("failure")
    )


def test_a_dead_aid_is_an_error(lab):
    result = lab.pytest(aid="dead")
    assert (result.code, result.run.verdict) == (1, "invalid")
    assert result.outcomes == dict.fromkeys(SUITE, "error") | {"detector": "passed"}
    assert str(result.folder / "takes" / "hiss" / "repeat-1.flac") in result.items["hiss"].message


def test_a_missing_baseline_is_an_error_that_gives_the_command(accepted):
    first = accepted[1]
    assert first.outcomes == dict.fromkeys(SUITE, "error")
    assert f'hearing-aid baseline accept "{first.folder}"' in first.items["hiss"].message


def test_the_seed_is_fresh_by_default_and_the_rerun_command_repeats_a_take(lab):
    first, second = (lab.pytest("-k", "wind", seed=None) for _ in range(2))
    assert first.findings != second.findings
    again = lab.pytest(*first.items["wind"].rerun[1:], seed=None)
    assert again.findings == first.findings


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["-k", "rush"], ["rush"]),
        (["-k", "FB-1"], ["hiss"]),
        (["-m", "not noisy", "--strict-markers"], ["rush", "wind", "detector"]),
        (["hearing-aid.toml::wind", "-p", "no:xdist", "-p", "no:cacheprovider"], ["wind"]),
        (["scenarios/hiss.toml", "scenarios/wind.flac"], ["hiss", "wind"]),
        (["-k", "pooled"], [*SCENARIOS, "pooled"]),
    ],
)
def test_a_selection_passes_in_pytest_and_is_incomplete_in_the_record(lab, arguments, names):
    result = lab.pytest(*arguments)
    assert (result.code, list(result.outcomes), result.run.verdict) == (0, names, "incomplete")
    assert result.run.planned == tuple(SUITE)
    assert "INCOMPLETE" in result.text


def test_stopping_at_the_first_failure_leaves_the_rest_missing(lab):
    result = lab.pytest("-x", aid="howling")
    assert (result.code, result.run.missing) == (1, tuple(SUITE[1:]))


def test_last_failed_runs_what_failed_and_then_all_that_the_pooled_item_needs(lab):
    lab.write("scenarios/rush.toml", 'audio = "rush.flac"\nlevel_db_spl = 60')
    assert lab.pytest().code == 1
    (lab.root / "scenarios" / "rush.toml").unlink()
    assert lab.pytest("--lf").outcomes == {"rush": "passed"}
    assert lab.pytest("--lf").outcomes == dict.fromkeys([*SCENARIOS, "pooled"], "passed")


@pytest.mark.parametrize("option", ["--collect-only", "--setup-plan", "--setup-only", "--fixtures"])
def test_looking_plays_nothing_and_writes_no_run(lab, plays, option):
    lab.write("test_lab.py", CUSTOM)
    result = lab.pytest(option)
    assert (result.code, plays, result.folder.exists()) == (0, [], False)
    assert "hiss" in result.text or option == "--fixtures"


def test_a_long_sweep_runs_only_when_asked_for(lab):
    lab.write("scenarios/sweep.toml", 'audio = "hiss.flac"\ntags = ["long", "noisy"]')
    assert lab.pytest().run.verdict == "passed"
    assert list(lab.pytest("-m", "noisy").outcomes) == ["hiss"]
    for asking in (["-m", "long"], ["-k", "sweep"], ["hearing-aid.toml::sweep"]):
        result = lab.pytest(*asking)
        assert list(result.outcomes) == ["sweep"]
        assert "sweep" in result.run.planned


@pytest.mark.parametrize("mark", ["skip", "xfail"])
def test_a_skipped_or_excused_scenario_is_no_pass(lab, mark):
    lab.write("conftest.py", f"def pytest_itemcollected(item):\n    item.add_marker('{mark}')")
    result = lab.pytest("-k", "hiss", aid="howling")
    outcome, verdict = {"skip": ("error", "invalid"), "xfail": ("failure", "failed")}[mark]
    assert (result.code, result.outcomes, result.run.verdict) == (1, {"hiss": outcome}, verdict)


def test_ordinary_tests_never_stand_in_for_the_suite(lab):
    lab.write("tests/test_lab.py", ORDINARY)
    assert list(lab.pytest("tests").outcomes) == SUITE
    assert list(lab.pytest(cwd="tests").outcomes) == SUITE
    for narrowed in (["tests/test_lab.py"], ["-k", "ordinary"]):
        result = lab.pytest(*narrowed)
        assert (result.code, result.folder.exists()) == (pytest.ExitCode.NO_TESTS_COLLECTED, False)
    assert lab.pytest("--hearing-aid-rig=simulator", aid=None).code == pytest.ExitCode.USAGE_ERROR


def test_a_test_file_that_cannot_be_read_makes_the_run_incomplete(lab):
    lab.write("test_lab.py", "import nothing_of_the_kind")
    result = lab.pytest("--continue-on-collection-errors")
    assert (result.code, result.run.missing) == (1, ("test_lab.py",))


def test_custom_tests_that_skip_on_import_are_no_pass_until_they_have_run(lab):
    lab.write("test_lab.py", CUSTOM + "pytest.importorskip('nothing_of_the_kind')")
    first = lab.pytest()
    assert (first.code, first.run.missing) == (1, ("test_lab.py",))
    assert (first.outcomes["run"], first.run.requirements["test_lab.py"]) == ("error", ("FB-7",))
    lab.write("test_lab.py", CUSTOM)
    resumed = lab.pytest(resume=first.folder)
    assert (resumed.code, resumed.run.verdict, len(resumed.items)) == (0, "passed", len(SUITE) + 2)


def test_custom_tests_join_the_run_and_leave_the_volume_as_it_was(lab, serial):
    lab.write("a_test.py", CUSTOM + ORDINARY)
    result = lab.pytest("a_test.py", "hearing-aid.toml", "--strict-markers")
    assert (result.code, result.run.verdict) == (0, "passed")
    marked = result.items["a_test.py::test_marked"]
    assert (marked.kind, marked.requirements, marked.description) == (
        "custom",
        ("FB-7",),
        "No howl in the wind.",
    )
    assert [take.volume_db for take in result.items["a_test.py::test_volume"].takes] == [-10, 0, -10]
    assert result.findings.items() >= serial.findings.items()


def test_a_custom_test_fails_on_its_assertion(lab):
    lab.write("test_lab.py", CUSTOM)
    result = lab.pytest("-k", "FB-7", aid="howling")
    assert (result.outcomes, result.run.verdict) == ({"test_marked": "failure"}, "failed")
    assert "it howls" in result.run.items[0].message


def test_an_invalid_take_is_an_error_even_if_the_custom_test_catches_it(lab):
    lab.write("test_lab.py", CUSTOM + CARELESS)
    result = lab.pytest("test_lab.py", aid="dead")
    assert list(result.outcomes.values()) == ["error"] * 4
    assert [item.verdict for item in result.run.items] == ["invalid"] * 4


@pytest.mark.parametrize(
    ("argument", "told"),
    [
        ("--hearing-aid=god", "Did you mean `good`?"),
        ("--hearing-aid=", "there is no aid"),
        ("--hearing-aid-rig=simulater", "Did you mean `simulator`?"),
        ("--hearing-aid-seed=-1", "whole number"),
        ("--hearing-aid-shard=0/2", "I/N"),
        ("--hearing-aid-requirement=FB1", "Did you mean `FB-1`?"),
        ("--hearing-aid-results=", "needs a folder"),
        ("--hearing-aid-config=other.toml", "other.toml: cannot be read"),
    ],
)
def test_a_bad_option_is_a_usage_error(lab, argument, told):
    result = lab.pytest(argument)
    assert result.code == pytest.ExitCode.USAGE_ERROR
    assert told in result.text


def test_no_config_points_to_init(lab):
    (lab.root / "hearing-aid.toml").unlink()
    result = lab.pytest()
    assert result.code == pytest.ExitCode.USAGE_ERROR
    assert "hearing-aid init" in result.text


def test_without_the_option_the_plugin_imports_nothing_and_custom_tests_skip(tmp_path):
    heavy = "{'numpy', 'pydantic', 'hearing_aid', 'filelock'}"
    (tmp_path / "test_lab.py").write_text(
        f"{CUSTOM}\nimport sys\ndef test_light():\n    assert not {heavy} & set(sys.modules)"
    )
    command = [sys.executable, "-m", "pytest", "--strict-markers"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed, 2 skipped" in done.stdout
