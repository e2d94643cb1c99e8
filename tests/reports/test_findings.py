import pytest

from hearing_aid.gates.verdict import broken_off, conclude, unjudged
from hearing_aid.records.run import ItemRecord
from hearing_aid_reports.charts import round_ticks
from hearing_aid_reports.findings import findings
from hearing_aid_reports.gate_table import worst_by_gate
from hearing_aid_reports.pages import number
from support import stored_runs as made

POOLED = conclude(
    ItemRecord(name="pooled", kind="pooled", verdict="invalid"), [unjudged("pooled", "One is absent.")]
)


def found(*items, **fields):
    by_cause = findings(made.run(*items, **fields))
    return [(cause, one.outcome, one.title, one.items) for cause, group in by_cause.items() for one in group]


def invalid(name, **fields):
    return made.scenario(name=name, verdict="invalid", gates=(), **fields)


def test_a_passed_run_has_no_findings():
    assert found() == []


def test_one_fault_in_many_scenarios_is_one_finding():
    takes = (made.take(problems=(made.SILENT,)),)
    assert found(invalid("a", takes=takes), invalid("b", takes=takes), POOLED) == [
        ("rig", "invalid", "silent", ["a", "b"])
    ]


def test_two_dead_aids_are_both_named():
    right = made.changed(made.SILENT, ear="right", message="The right ear is silent.")
    [finding] = findings(made.run(invalid("a", takes=(made.take(problems=(made.SILENT, right)),))))["rig"]
    assert finding.message == "The left ear is silent. The right ear is silent."


def test_a_crash_is_one_finding_of_the_firmware_and_the_first():
    crash = made.changed(made.SILENT, code="crash", cause="firmware", gate="crash")
    crashed = broken_off(made.scenario(name="crashed", takes=(made.take(problems=(crash,)),)), "")
    assert found(made.scenario(howl_percent=90), crashed) == [
        ("firmware", "failed", "crash", ["crashed"]),
        ("firmware", "failed", "howl", ["speech"]),
    ]


def test_a_failed_rig_check_explains_its_scenarios():
    rigs = (made.rig(problems=(made.SILENT,)),)
    assert found(invalid("a", takes=()), rigs=rigs) == [("rig", "invalid", "silent", ["a"])]


def test_findings_are_sorted_by_cause_with_the_worst_scenario_first():
    deaf = made.scenario(name="deaf", verdict="failed", gates=(made.gate("detector", 9, cause="detector"),))
    assert found(
        deaf, made.scenario(name="bad", howl_percent=4), made.scenario(name="worse", howl_percent=9)
    ) == [
        ("firmware", "failed", "howl", ["worse", "bad"]),
        ("detector", "failed", "detector", ["deaf"]),
    ]


def test_a_retry_is_noted_in_a_run_that_passed():
    takes = (made.take(problems=(made.DROPOUT,)), made.take(attempt=2))
    assert found(made.scenario(takes=takes)) == [("rig", "note", "dropout, retried", ["speech"])]


def test_no_red_item_goes_unexplained():
    custom = ItemRecord(name="mine", kind="custom", verdict="failed", message="assert 1 == 2")
    assert found(custom, invalid("a", message="No such file."), planned=("kettle",), finished=None) == [
        ("firmware", "failed", "test", ["mine"]),
        ("setup", "invalid", "not judged", ["a"]),
        ("setup", "missing", "not run", ["kettle"]),
        ("setup", "missing", "interrupted", []),
    ]


def test_a_cell_shows_the_check_nearest_to_failing():
    far, near = (
        made.gate("gain", value, limit=18, baseline=20, bound="at least", outcome="passed")
        for value in (21, 19)
    )
    unmeasured = made.gate("gain", 0, outcome="failed", limit=None)
    assert worst_by_gate([far, near]) == {"gain": near}
    assert worst_by_gate([far, unmeasured, near]) == {"gain": unmeasured}


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (-1e-9, "0"), (100, "100"), (1234.6, "1235"), (0.012345, "0.0123"), (12.0, "12")],
)
def test_numbers_have_three_digits_and_no_exponent(value, text):
    assert number(value) == text


@pytest.mark.parametrize(("low", "high"), [(0, 0), (-3.2, 41), (0.701, 0.702), (5, 5)])
def test_ticks_enclose_the_range(low, high):
    ticks = round_ticks(low, high)
    assert ticks[0] <= low <= high <= ticks[-1]
    assert 2 <= len(ticks) <= 7
