import pytest

from hearing_aid.analysis.measures.artefacts import ALPHA, HOWL
from hearing_aid.analysis.measures.delay import DELAY
from hearing_aid.analysis.measures.output import OUTPUT
from hearing_aid.gates.compare import Check, Pair, compare
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.gates.quantity import judge_quantity
from hearing_aid.gates.recurrence import with_habits
from hearing_aid.gates.scenario import needs_more_takes
from hearing_aid.project.limits import Limits
from hearing_aid.records.baselines import Habit
from hearing_aid.records.quantities import Quantity
from support.judged import TABLE, alpha, howl, item, judged, store_in, take, write

CLEAN, ODD = take(), take(alpha(1, 0.9))


@pytest.fixture
def judge(tmp_path):
    def run(baseline, takes, **fields):
        store = store_in(tmp_path)
        if baseline:
            write(store, baseline, **fields)
        result = judged(item(takes), store)
        return result.verdict, needs_more_takes(result, Judging(store, TABLE))

    return run


@pytest.mark.parametrize(
    ("takes", "verdict", "more"),
    [
        ([CLEAN] * 2, "passed", False),
        ([CLEAN, ODD], "passed", True),
        ([ODD] + [CLEAN] * 7, "passed", False),
        ([ODD] * 2, "failed", True),
        ([ODD] * 5, "failed", False),
        ([ODD, CLEAN, CLEAN] * 3, "failed", False),
        ([CLEAN, take(howl(1, 0.5))], "failed", False),
    ],
)
def test_a_change_must_recur_or_be_gross(judge, takes, verdict, more):
    assert judge([CLEAN] * 6, takes) == (verdict, more)


def test_firmware_that_strays_elsewhere_needs_more_than_one_long_howl(judge):
    takes, habits = [CLEAN, take(longest_howl_s=0.5)], {"longest_howl": Habit(stray=0.2, highest=0.6)}
    assert judge([CLEAN] * 6, takes, habits=habits) == ("passed", True)
    assert judge([CLEAN] * 6, takes * 4, habits=habits) == ("failed", False)


@pytest.mark.parametrize(("db_spl", "outcome"), [(100, "passed"), (110, "failed")])
def test_a_sound_louder_than_any_in_the_baselines_fails_at_once(db_spl, outcome):
    usual, loud = take(loudest_db_spl=80.0), take(loudest_db_spl=db_spl)
    pair, habit = Pair([usual, usual, loud], [usual] * 6, can_grow=True), Habit(stray=20, highest=100)
    assert judge_quantity(OUTPUT.quantities[0], pair, "left", 1e-5, habit).outcome == outcome


def test_a_first_run_plays_on_only_while_its_takes_disagree(judge):
    assert judge(None, [CLEAN] * 2) == ("invalid", False)
    assert judge(None, [CLEAN, ODD]) == ("invalid", True)


def test_a_simulated_first_run_that_howls_plays_on_though_its_takes_agree(judge):
    takes = [take(howl(1, 0.1)).model_copy(update={"seed": seating << 32}) for seating in (1, 1, 2, 3, 4)]
    assert judge(None, takes) == ("invalid", True)


@pytest.mark.parametrize(("seatings", "verdict"), [([0, 0, 1, 2, 3], "passed"), ([0] * 5, "failed")])
def test_the_seatings_of_one_run_widen_the_pooled_limit(tmp_path, seatings, verdict):
    store, names = store_in(tmp_path), [f"case{number}" for number in range(30)]
    takes = [
        take(alpha(1, time_s)).model_copy(update={"seed": seating << 32, "repeat": repeat})
        for repeat, (seating, time_s) in enumerate(zip(seatings, [1, 1, 0.7, 1.3, 1], strict=True), 1)
    ]
    for name in names:
        write(store, takes, name)
    items = [judged(item([take(alpha(1, 1.35))] * 2, name), store) for name in names]
    assert judge_pooled(items, names, Limits(), Judging(store, TABLE)).verdict == verdict


def seated(*alphas_s):
    """One run, of which the first two takes share a seating."""
    return [
        take(*[alpha(1, time_s)] * bool(time_s)).model_copy(
            update={"seed": max(repeat - 2, 0) << 32, "repeat": repeat}
        )
        for repeat, time_s in enumerate(alphas_s, 1)
    ]


def allowed_change(*baselines):
    quantity = ALPHA.quantities[0].model_copy(update={"margin_percent": 0})
    pairs = [Pair([CLEAN], takes) for takes in baselines]
    result = compare(Check(quantity, "left"), pairs, risk=0.5)
    return result.limit - result.baseline


def test_a_few_seatings_widen_the_limit_more_than_many_of_the_same_spread():
    few, many = (seated(1, 1, *[0.7, 1.3] * count) for count in (1, 10))
    assert allowed_change(few) > 1.3 * allowed_change(many)


def test_a_case_that_never_varies_does_not_hide_the_seatings_of_the_others():
    varied = seated(1, 1, 0.5, 1.5, 0.5, 1.5)
    assert allowed_change(varied, seated(0, 0)) == allowed_change(varied, seated(*[0] * 6))
    assert allowed_change(varied, seated(0, 0)) > 1.5 * allowed_change(seated(0, 0))


def test_a_case_with_one_seating_does_not_hide_the_seatings_of_the_others():
    varied = seated(1, 1, 0.5, 1.5, 0.5, 1.5)
    assert allowed_change(varied, seated(0.1, 0.2)) == pytest.approx(
        allowed_change(varied, seated(0, 0)), abs=0.001
    )


def test_still_cases_learn_their_habits_only_from_each_other(tmp_path):
    store = store_in(tmp_path)
    write(store, [CLEAN, take(howl(1, 0.1))], "still")
    write(store, [CLEAN, take(howl(1, 0.6))], "moving")
    still, moving = store.read("still"), store.read("moving")
    moving = moving.model_copy(
        update={
            "conditions": still.conditions.model_copy(update={"movements": (1,), "stimulus_sha256": "other"})
        }
    )
    habits = [one.habits["longest_howl"] for one in with_habits([still, moving], HOWL.quantities)]
    assert habits == [Habit(stray=0.1, highest=0.6), Habit(stray=0.6, highest=0.6)]


def test_gain_is_not_demanded_where_the_baseline_seldom_shows_it(judge):
    hidden = take(howl(1, 0.1), howl(1, 0.1, "right"), band_gain_db={})
    assert judge([hidden, hidden, take(howl(1, 0.1))], [hidden] * 2) == ("passed", False)
    assert judge([take(howl(1, 0.1), howl(1, 0.1, "right"))] * 6, [hidden] * 2) == ("passed", True)


def test_a_louder_howl_of_the_same_length_fails(judge):
    before, now = (take(howl(1, 0.2), howl_level_db_spl=db_spl) for db_spl in (92.0, 117.0))
    assert judge([before] * 6, [now] * 3)[0] == "failed"
    assert judge([before] * 6, [CLEAN] * 3)[0] == "passed"


@pytest.mark.parametrize(("count", "verdict"), [(4, "passed"), (5, "failed")])
def test_an_odd_take_in_many_scenarios_fails_the_suite(tmp_path, count, verdict):
    store, names = store_in(tmp_path), list("abcdef")
    for name in names:
        write(store, [CLEAN] * 6, name)
    takes = [[CLEAN] * 7 + [take(gain_db=16 if at < count else 20)] for at in range(len(names))]
    items = [judged(item(*case), store) for case in zip(takes, names, strict=True)]
    assert {one.verdict for one in items} == {"passed"}
    assert judge_pooled(items, names, Limits(), Judging(store, TABLE)).verdict == verdict


def test_where_no_take_can_be_added_the_mean_decides(tmp_path):
    write(store := store_in(tmp_path), [CLEAN] * 6)
    assert judged(item([CLEAN, ODD]), store, extra_takes=0).verdict == "failed"


def test_with_no_margin_the_baselines_spread_sets_the_limit():
    before = [take(level_db_spl=db_spl) for db_spl in (79.0, 80.0, 81.0)]
    outcomes = [
        judge_quantity(
            Quantity(id="level_db_spl"), Pair([take(level_db_spl=now)], before), "left", 1e-5
        ).outcome
        for now in (81.0, 90.0)
    ]
    assert outcomes == ["passed", "failed"]


def test_a_delay_that_the_baseline_lacks_asks_for_a_new_one():
    result = judge_quantity(DELAY.quantities[0], Pair([take(delay_ms=7.0)], [CLEAN]), "left", 1e-5)
    assert (result.gate, result.outcome) == ("baseline", "invalid")


def test_nights_that_differ_widen_the_limit(judge):
    def takes(times_s, size):
        plain = [take(alpha(1, time_s)) for time_s in times_s]
        return [one.model_copy(update={"repeat": at % size + 1}) for at, one in enumerate(plain)]

    tonight = [take(alpha(1, 1.8))] * 40
    assert judge(takes([1.4] * 16 + [0.6] * 16, 8), tonight)[0] == "passed"
    assert judge(takes([1.4, 0.6] * 16, 8), tonight)[0] == "failed"
