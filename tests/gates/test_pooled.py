import numpy as np
import pytest

from hearing_aid.analysis.measures.artefacts import HOWL
from hearing_aid.gates.compare import Check, Pair, compare
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.project.limits import Limits
from support.judged import TABLE, gate, item, judged, store_in, take, write

NAMES = [f"sound-{number}" for number in range(8)]


def takes(rng, count, howl_percent=2.0, gain_db=20.0):
    return [
        take(howl_fraction=rng.gamma(12, howl_percent / 1200), gain_db=rng.normal(gain_db, 0.1))
        for _ in range(count)
    ]


@pytest.fixture
def store(tmp_path):
    rng = np.random.default_rng(0)
    for name in NAMES:
        write(store_in(tmp_path), takes(rng, 6), name)
    return store_in(tmp_path)


def night(store, **firmware):
    rng = np.random.default_rng(1)
    return [judged(item(takes(rng, 3, **firmware), name), store, 8) for name in NAMES]


def test_unchanged_firmware_passes_and_learns_what_could_have_been_detected(store):
    pooled = judge_pooled(night(store), NAMES, Limits(), Judging(store, TABLE))
    assert (pooled.verdict, pooled.message) == ("passed", "")
    assert 0.4 < gate(pooled, "mean howl time", None).detectable < 1.2


@pytest.mark.parametrize(("firmware", "word"), [({"howl_percent": 4}, "howl"), ({"gain_db": 18.8}, "gain")])
def test_a_change_too_small_for_any_scenario_fails_them_together(store, firmware, word):
    items = night(store, **firmware)
    assert {one.verdict for one in items} == {"passed"}
    assert judge_pooled(items, NAMES, Limits(), Judging(store, TABLE)).message.startswith(
        f"{word}: pooled failed."
    )
    assert ".flac" in judge_pooled(items, NAMES, Limits(), Judging(store, TABLE)).message


def test_better_firmware_is_a_candidate_unless_a_scenario_failed(store):
    items = night(store, howl_percent=0.5)
    assert "candidate" in judge_pooled(items, NAMES, Limits(), Judging(store, TABLE)).message
    items[0] = items[0].model_copy(update={"verdict": "failed"})
    assert "candidate" not in judge_pooled(items, NAMES, Limits(), Judging(store, TABLE)).message


def test_a_part_of_the_suite_is_no_pass(store):
    first, *others = night(store)
    for items in (others, [first.model_copy(update={"verdict": "invalid"}), *others]):
        pooled = judge_pooled(items, NAMES, Limits(), Judging(store, TABLE))
        assert pooled.verdict == "invalid"
        assert "sound-0" in pooled.message
    assert judge_pooled([], [], Limits(), Judging(store, TABLE)).verdict == "invalid"


def test_a_baseline_that_has_gone_is_no_pass(store):
    items = night(store)
    store.path("sound-3").unlink()
    assert judge_pooled(items, NAMES, Limits(), Judging(store, TABLE)).message.startswith("baseline: ")


def test_creep_shows_against_the_release(store):
    for name in NAMES:
        write(store.release, takes(np.random.default_rng(2), 6, howl_percent=1), name)
    assert (
        "Against the pinned release"
        in judge_pooled(night(store), NAMES, Limits(), Judging(store, TABLE)).message
    )


def test_false_alarms_come_at_the_stated_rate():
    rng = np.random.default_rng(0)
    longest = HOWL.quantities[1].model_copy(update={"margin": 0.03, "widening": 10, "margin_percent": 0})
    pool = [take(longest_howl_s=length_s) for length_s in rng.normal(1, 0.1, 500)]

    def alarm():
        pairs = [Pair(*([pool[i] for i in rng.integers(500, size=n)] for n in (2, 4))) for _ in range(3)]
        return compare(Check(longest, "left"), pairs, risk=0.05).outcome == "failed"

    assert 0.03 < np.mean([alarm() for _ in range(1000)]) < 0.07
