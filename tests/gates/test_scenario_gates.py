import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid.analysis.measures.artefacts import HOWL
from hearing_aid.gates.compare import Check, Pair, compare
from hearing_aid.gates.verdict import broken_off, conclude
from hearing_aid.project.limits import Limits
from hearing_aid.records.run import Problem
from support.judged import CONDITIONS, alpha, gate, howl, item, judged, store_in, take, write

CLEAN = [take()] * 3
ABSOLUTE = {"longest_howl_rise_percent": 0}


@pytest.fixture
def store(tmp_path):
    return store_in(tmp_path)


@pytest.fixture
def judge(store):
    def run(baseline, takes, **limits):
        if baseline:
            write(store, baseline)
        return judged(item(takes), store, 14, Path("night"), **limits)

    return run


def test_clean_against_clean_passes(judge):
    result = judge(CLEAN, CLEAN)
    assert (result.verdict, result.message, result.baseline.firmware) == ("passed", "", "2.0")


def test_a_failure_names_gates_scenario_ear_value_limit_baseline_time_and_evidence(judge):
    takes = [take(howl(1, length_s, "right"), gain_db=16) for length_s in (0.25, 0.35, 0.3)]
    message = judge(CLEAN, takes).message
    assert message.startswith("howl, gain: speech failed.")
    assert (
        "The right ear's longest howl is 0.3 s (limit: at most 0.15 s; baseline 0 s). "
        f"Worst at 1.50 s in {Path('night/2.flac')}"
    ) in message


@pytest.mark.parametrize(
    ("worse", "word"),
    [
        (take(alpha(1, 0.3)), "alpha"),
        (take(howl(1, 0.07), howl(2, 0.07)), "howl"),
        (take(longest_howl_s=0.3), "howl"),
        (take(gain_db=17), "gain"),
        (take(gain_db=28), "gain"),
        (take(band_gain_db={}), "gain"),
    ],
)
def test_each_regression_fails_its_own_gate(judge, worse, word):
    assert judge(CLEAN, [worse] * 3).message.startswith(f"{word}: ")


def test_a_scenario_that_never_shows_the_gain_is_a_fault_of_the_setup(judge, tmp_path):
    sparse = [take(band_gain_db={})] * 3
    first = judged(item(sparse), store_in(tmp_path / "none"))
    for result in (first, judge(sparse, sparse)):
        assert result.verdict == "invalid"
        assert "Play more of the sound" in result.message
    assert "The baseline has no gain" in judge(sparse, CLEAN).message


@pytest.mark.parametrize("now", [0.6, None])
def test_intelligibility_that_fell_or_went_missing_fails(judge, now):
    result = judge([take(intelligibility=0.7)] * 3, [take(intelligibility=now)] * 3)
    assert result.message.startswith("intelligibility: ")


def test_a_measure_that_the_baseline_lacks_is_no_pass(judge):
    assert judge(CLEAN, [take(intelligibility=0.7)] * 3).verdict == "invalid"


def test_a_ceiling_holds_against_a_baseline_that_is_as_bad(judge):
    bad = [take(howl(1, 0.8), howl(2, 0.8))] * 3
    assert gate(judge(bad, bad), "howl time").limit == 30
    assert judge(bad, bad).verdict == "failed"
    assert judge(bad, bad, howl_ceiling_percent=50).verdict == "passed"


@pytest.mark.parametrize(
    ("bad", "measure"), [(take(howl(1, 0.35)), "longest howl"), (take(gain_db=9), "gain at 4000 Hz")]
)
def test_one_bad_take_is_not_averaged_away(judge, bad, measure):
    result = gate(judge(CLEAN, [take()] * 19 + [bad]), measure)
    assert (result.outcome, result.evidence) == ("failed", "20.flac")


def test_a_long_programme_does_not_dilute_artefacts(judge):
    def minute(alpha_s):
        return take(alpha_fraction=alpha_s / 60).model_copy(update={"programme_s": (0.5, 60.5)})

    assert judge([minute(0.5)] * 3, [minute(1)] * 3).message.startswith("alpha: ")


def test_the_baselines_spread_widens_the_limit_but_only_so_far(judge):
    def allowed_s(lengths_s):
        result = gate(judge([take(longest_howl_s=s) for s in lengths_s], CLEAN, **ABSOLUTE), "longest howl")
        assert result.detectable > result.limit - result.baseline
        return result.limit - result.baseline

    assert allowed_s([0.19, 0.21] * 6) == pytest.approx(0.15)
    assert 0.3 < allowed_s([0.1, 0.25] * 6) < 0.5
    assert allowed_s([0, 0, 0.9]) == pytest.approx(1 - 0.3)  # The ceiling caps it.


def test_two_howls_that_join_are_no_worse(judge):
    assert judge([take(howl(1, 0.4), howl(1.45, 0.4))] * 3, [take(howl(1, 0.8))] * 3).verdict == "passed"


def test_the_runs_own_spread_does_not_widen_the_limit(judge):
    assert judge(CLEAN, [take(), take(alpha(1, 0.3)), take(alpha(1, 0.9))]).verdict == "failed"


def test_a_baseline_of_one_take_gives_the_narrowest_limit(judge):
    assert gate(judge([take(longest_howl_s=0.1)], CLEAN), "longest howl").limit == pytest.approx(0.25)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(*[st.lists(st.floats(0, 2), min_size=1, max_size=6)] * 2)
def test_a_limit_lies_between_the_margin_and_its_widest(run_s, baseline_s):
    pair = Pair(*([take(longest_howl_s=s) for s in side] for side in (run_s, baseline_s)))
    result = compare(Check(HOWL.quantities[1].model_copy(update={"margin_percent": 0}), "left"), [pair], 1e-5)
    assert 0.149 < result.limit - result.baseline < 1.501
    assert (result.outcome == "passed") == (result.value <= result.limit)


def test_better_firmware_passes_and_is_pointed_out(judge):
    before = [take(howl(1, 0.3), alpha(1.3, 0.6))] * 3
    result = judge(before, CLEAN)
    assert result.verdict == "passed"
    assert "Better than the baseline (howl, alpha)" in result.message
    assert not any(result.improved for result in judge(before, [take(gain_db=10)] * 3).gates)


def test_a_missing_baseline_is_invalid_and_gives_the_command(judge):
    result = judge(None, CLEAN)
    assert (result.verdict, result.status) == ("invalid", "no baseline")
    assert gate(result, "gain at 1000 Hz").value == 15
    assert 'hearing-aid baseline accept "night"' in result.message


def test_a_ceiling_fails_even_without_a_baseline(judge):
    assert judge(None, [take(howl(0, 4))]).message.startswith("howl: ")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"stimulus_sha256": "other"}, "the audio. Undo"),
        ({"level_db_spl": 55.0}, "the level (then 65.0, now 55.0)"),
        ({"movements": ("hand",)}, "the movements"),
        ({"fitting": "N2"}, "the fitting (then N3, now N2)"),
        ({"model_sha256": "other"}, "cannot be redone from its audio"),
        ({"rig_group": "other"}, "the group of rigs"),
        ({"ears": ("left",)}, "the ears"),
        ({"acoustics": "other"}, "the simulated acoustics. It cannot be redone"),
        ({"simulated": False}, "real or simulated"),
    ],
)
def test_a_baseline_is_tied_to_its_conditions(store, change, words):
    write(store, CLEAN)
    result = judged(item(CLEAN, **change), store)
    assert result.verdict == "invalid"
    assert words in result.message


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data.update(takes=[]), "damaged"),
        (lambda data: data["takes"][0]["measures"].pop("left"), "damaged"),
        (lambda data: data["takes"][0]["measures"]["left"].update(howl_fraction=float("nan")), "damaged"),
        (lambda data: data.update(format_version=3), "format version 3"),
    ],
)
def test_a_damaged_baseline_is_invalid(store, judge, damage, words):
    write(store, CLEAN)
    data = json.loads(store.path("speech").read_text())
    damage(data)
    store.path("speech").write_text(json.dumps(data))
    result = judge(None, CLEAN)
    assert result.verdict == "invalid"
    assert words in result.message


def test_no_takes_or_an_invalid_take_is_no_pass(judge):
    silent = take().model_copy(update={"problems": (Problem(code="silent", message="", remedy=""),)})
    assert judge(CLEAN, []).verdict == judge(CLEAN, [take(), silent]).verdict == "invalid"


def test_an_item_without_gates_is_no_pass():
    assert conclude(item(CLEAN), []).verdict == "invalid"


def test_a_pinned_release_exposes_creep(store, judge):
    write(store.release, CLEAN)
    result = judge([take(gain_db=19)] * 3, [take(gain_db=18)] * 3)
    assert result.message.startswith("gain: speech failed.\n  Against the pinned release: ")
    assert gate(result, "gain at 4000 Hz").outcome == "passed"
    assert result.release.sha256 == store.release.sha256("speech") != result.baseline.sha256


def test_limits_layer_key_by_key():
    project, aid = Limits(howl_margin_s=1, alpha_margin_s=1), Limits(alpha_margin_s=2)
    limits = project.overlaid(aid, Limits(onset_tolerance_s=0))
    assert (limits.howl_margin_s, limits.alpha_margin_s, limits.onset_tolerance_s) == (1, 2, 0)


@pytest.mark.parametrize(("copies", "verdict"), [(1, "passed"), (4, "failed")])
def test_a_short_baseline_borrows_the_other_ears_spread(judge, copies, verdict):
    comes_and_goes = [take(howl(1, 0.1, "right")), take(), take(howl(1, 0.1, "right"))]
    assert judge(comes_and_goes * copies, [take(howl(1, 0.2))] * 3).verdict == verdict


def test_a_ceilings_failure_names_its_key(judge):
    assert "(longest_howl_ceiling_s: at most 1 s;" in judge(CLEAN, [take(longest_howl_s=1.2)] * 3).message


def test_a_curve_has_one_result_that_names_every_point_that_failed(judge):
    result = judge(CLEAN, [take(band_gain_db={1000: 12, 4000: 15})] * 3)
    (left,) = (one for one in result.gates if (one.gate, one.ear) == ("gain", "left"))
    assert (left.quantity, left.point, left.failed_points) == ("gain_db", 4000, (1000, 4000))
    assert "It also fails at 1000 Hz." in left.message


def test_an_incomparable_release_does_not_drop_the_rolling_comparison(store, judge):
    write(store.release, CLEAN, conditions=CONDITIONS.model_copy(update={"level_db_spl": 50}))
    assert judge(CLEAN, [take(gain_db=10)] * 3).message.startswith("gain: speech failed.")
    assert "pin a new release" in judge(CLEAN, CLEAN).message


def test_a_measure_of_another_version_is_not_compared_but_the_others_are(store, judge):
    write(store, CLEAN, measures={"howl": 1, "alpha": 1, "gain": 0})
    result = judge(None, [take(gain_db=10)] * 3)
    assert result.status == "no baseline" and "baseline rescore v2" in result.message
    assert judge(None, [take(howl(1, 0.5))] * 3).message.startswith("howl: ")


def test_a_measure_that_the_run_dropped_is_a_fault_of_the_setup(judge):
    result = judge([take(intelligibility=0.7)] * 3, CLEAN)
    assert result.verdict == "invalid" and "tags or `measures` have changed" in result.message
    assert not any(one.outcome == "failed" for one in result.gates)


def test_a_baseline_that_changes_during_a_run_is_not_used(store):
    write(store, CLEAN)
    at_the_start = store.as_of_now()
    write(store, [take(gain_db=10)] * 3)
    assert "changed while the run" in judged(item([take(gain_db=10)] * 3), at_the_start).message


def test_other_line_ends_are_the_same_baselines(store):
    write(store, CLEAN)
    before = store.state_sha256
    store.path("speech").write_bytes(store.path("speech").read_bytes().replace(b"\n", b"\r\n"))
    assert store.state_sha256 == before


def test_a_problem_that_names_a_gate_fails_it():
    crash = Problem(code="crash", gate="crash", cause="firmware", message="It died.", remedy="Debug it.")
    silent = Problem(code="silent", message="", remedy="")
    crashed, dead = (take().model_copy(update={"problems": (one,)}) for one in (crash, silent))
    assert broken_off(item([take(), crashed]), "why").message.startswith("crash: speech failed.")
    assert broken_off(item([dead]), "why").verdict == "invalid"
    assert [one.outcome for one in broken_off(item([dead, crashed]), "why").gates] == ["failed", "invalid"]
