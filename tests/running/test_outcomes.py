"""JUnit XML, the terminal, the exit status and the record say the same, also beside other plugins."""

import os
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from hearing_aid.records.run import Identity, ItemRecord
from hearing_aid_reports.junit import run_properties, write_junit
from support.lab import SUITE, Result
from support.needs import CHECKOUT, need

OUTCOMES = {"passed": "passed", "failed": "failure", "invalid": "error"}
# Some of these clash with each other, so a test names those that it wants.
OTHERS = "labgrid pytest_embedded randomly timeout rerunfailures pytest-retry flaky repeat pytest_forked"
WAYS_TO_END = """
import pytest

def test_passed(hearing_aid):
    pass

def test_failed_assertion(hearing_aid):
    assert False

def test_failed_by_name(hearing_aid):
    pytest.fail("too loud")

@pytest.mark.xfail
def test_failed_as_expected(hearing_aid):
    assert False

def test_invalid_name(hearing_aid):
    nonesuch

@pytest.mark.xfail
def test_invalid_as_expected(hearing_aid):
    nonesuch

@pytest.mark.xfail(strict=True)
def test_invalid_marker(hearing_aid):
    pass

@pytest.mark.skip(reason="no robot today")
def test_invalid_skip(hearing_aid):
    pass

def test_invalid_late_skip(hearing_aid):
    pytest.skip("no phone today")

def test_invalid_procedure(hearing_aid):
    hearing_aid.play("search")
"""
SECOND_TRY = """
import pytest

tries = []

def test_second_try(hearing_aid):
    tries.append(1)
    assert tries.count(1) > 1

@pytest.mark.flaky
def test_marked(hearing_aid):
    tries.append(2)
    assert tries.count(2) > 1
"""
MEDDLING = """
import pytest

@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call":
        report.outcome, report.longrepr = ("passed", None) if report.failed else ("failed", "a leak")
    return report
"""


def agreed(result):
    """Return each test's verdict, having checked that JUnit XML, the terminal and the exit status agree."""
    verdicts = {name.rpartition("::")[2]: item.verdict for name, item in result.items.items()}
    assert result.outcomes == {name: OUTCOMES[verdict] for name, verdict in verdicts.items()}, result.text
    counts = Counter(verdicts.values())
    suite = ElementTree.parse(result.junit).find("testsuite")
    assert (int(suite.get("failures")), int(suite.get("errors"))) == (counts["failed"], counts["invalid"])
    last_line = re.findall(r"^=+ (.*) in [\d.]+s.* =+$", result.text, re.MULTILINE)[-1]
    shown = Counter({word: int(n) for n, word in re.findall(r"(\d+) (passed|failed|error)", last_line)})
    assert shown == Counter(passed=counts["passed"], failed=counts["failed"], error=counts["invalid"])
    assert result.code == (set(counts) != {"passed"})
    assert result.properties["verdict"] == result.run.verdict
    return verdicts


@pytest.fixture
def other_plugins(monkeypatch):
    folder = CHECKOUT / ".other-plugins"
    need(folder.is_dir(), "the plugins of .ci/other-plugins.txt in .other-plugins, as .ci/run installs them")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def only(*plugins):
    return [f"-pno:{other}" for other in OTHERS.split() if other not in plugins]


def test_only_a_failed_assertion_blames_the_firmware_and_no_skip_passes(lab):
    lab.write("test_lab.py", WAYS_TO_END)
    lab.write("scenarios/search.toml", 'audio = "hiss.flac"\ntags = "bench"\nprocedure.kind = "stable-gain"')
    result = lab.pytest("test_lab.py")
    verdicts = agreed(result)
    assert verdicts == {name: name.split("_")[1] for name in re.findall(r"def (\w+)", WAYS_TO_END)}
    for name, told in {"skip": "no robot", "late_skip": "no phone", "procedure": "is a procedure"}.items():
        assert told in result.items[f"test_lab.py::test_invalid_{name}"].message


def test_a_hook_that_changes_outcomes_makes_no_pass(lab):
    lab.write("tests/conftest.py", MEDDLING)
    lab.write("tests/test_lab.py", WAYS_TO_END)
    result = lab.pytest("-k", "test_passed or test_failed_assertion")
    assert agreed(result) == {"test_passed": "invalid", "test_failed_assertion": "failed"}


def test_an_interrupted_run_is_red_in_junit(lab):
    lab.write("test_lab.py", "def test_a(hearing_aid):\n    raise KeyboardInterrupt")
    result = lab.pytest("test_lab.py")
    assert (result.code, result.outcomes["run"]) == (pytest.ExitCode.INTERRUPTED, "error")


def test_a_failure_of_an_earlier_sitting_is_red_in_junit(lab):
    first = lab.pytest("-k", "hiss", aid="howling")
    result = lab.pytest("-k", "detector", aid="howling", resume=first.folder)
    assert (result.code, result.outcomes) == (1, {"detector": "passed", "run": "error"})


def test_a_refused_run_leaves_no_older_junit(lab):
    lab.write("night.xml", "<testsuites/>")
    assert lab.pytest("--junitxml=night.xml", aid="nonesuch").code == pytest.ExitCode.USAGE_ERROR
    assert not (lab.root / "night.xml").exists()


def test_a_run_works_beside_other_plugins_and_gets_no_second_try(lab, serial, other_plugins):
    waiting = "@pytest.mark.timeout(0.5, func_only=True)\ndef test_slow(hearing_aid):\n    while True: pass\n"
    forked = "@pytest.mark.forked\ndef test_forked(hearing_aid):\n    pass\n"
    lab.write("test_lab.py", SECOND_TRY + waiting + forked)
    plugins = only("labgrid", "pytest_embedded", "randomly", "timeout", "rerunfailures", "pytest_forked")
    result = lab.start(*plugins, "--reruns=2").finish()
    assert all(name in result.text for name in ("labgrid", "embedded", "randomly", "timeout"))
    assert agreed(result) == dict.fromkeys(SUITE, "passed") | {
        "test_second_try": "failed",
        "test_marked": "failed",
        "test_slow": "invalid",
        "test_forked": "invalid",
    }
    assert result.findings.items() >= serial.findings.items()


@pytest.mark.parametrize(("plugin", "option"), [("pytest-retry", "--retries=2"), ("flaky", "--force-flaky")])
def test_other_retrying_plugins_get_no_second_try(lab, other_plugins, plugin, option):
    lab.write("test_lab.py", SECOND_TRY)
    result = lab.start(*only(plugin), option, "-k", "test_ or hiss", aid="howling").finish()
    assert agreed(result) == dict.fromkeys(["hiss", "test_second_try", "test_marked"], "failed")


def test_a_crashed_worker_gets_no_second_try(lab, other_plugins):
    lab.write(
        "test_lab.py",
        """
        import os

        def test_crash(hearing_aid):
            if not os.path.exists("crashed"):
                open("crashed", "w").close()
                os._exit(1)
        """,
    )
    result = lab.start(*only("rerunfailures"), "--reruns=2", "-n1", "test_lab.py").finish()
    assert agreed(result) == {"test_crash": "invalid"}


@pytest.mark.parametrize("option", ["--forked", "--count=2"])
def test_options_that_cannot_work_are_refused(lab, other_plugins, option):
    result = lab.start(*only("repeat", "pytest_forked"), option).finish()
    assert result.code == pytest.ExitCode.USAGE_ERROR
    assert "cannot be used with --hearing-aid" in result.text


def cases(path):
    return {
        (case.get("classname"), case.get("name")): [one.attrib for one in case.iter("property")]
        for case in ElementTree.parse(path).iter("testcase")
    }


def test_merge_writes_the_junit_that_pytest_would(lab):
    lab.write("tests/test_lab.py", "class TestA:\n    def test_a(self, hearing_aid):\n        assert False")
    shards = [lab.pytest(f"--hearing-aid-shard={index}/2") for index in (1, 2)]
    merged = Result(1, "", lab.root / "night", lab.root / "night" / "junit.xml")
    done = lab.command("merge", *(one.folder for one in shards), "--out", "night", "--junitxml", "ci/all.xml")
    assert (done.exit_code, merged.properties["verdict"]) == (1, "failed")
    assert merged.outcomes == dict.fromkeys(SUITE, "passed") | {"test_a": "failure"}
    assert cases(merged.junit).items() > (cases(shards[0].junit) | cases(shards[1].junit)).items()
    assert (lab.root / "ci" / "all.xml").read_bytes() == merged.junit.read_bytes()


def test_written_junit_counts_missing_tests_as_errors_and_keeps_any_text(serial, tmp_path):
    item = ItemRecord(name="a.py::test_a[x::y]", kind="custom", verdict="failed", message="<\x1b&")
    run = serial.run.model_copy(update={"planned": (item.name, "hiss"), "items": (item,)})
    write_junit(run, serial.folder, tmp_path / "junit.xml")
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "1"]
    assert suite.find("testcase[@name='test_a[x::y]']/failure").text == "<#x1B&"


def test_the_properties_say_what_stood_in_for_the_aids(serial):
    identity = Identity(firmware="2.0", source="simulated", stand_in="the build aid.so", build_sha256="abc")
    rigs = (serial.run.rigs[0].model_copy(update={"identity": identity}),)
    properties = dict(run_properties(serial.run.model_copy(update={"rigs": rigs}), serial.folder))
    assert (properties["stand_in"], properties["build_sha256"]) == ("the build aid.so", "abc")
