"""Whether a change for the worse recurs, stands alone, or is in doubt.

One odd take must not turn a night red, and a mean must not hide one squeal. So a change fails if most takes
show it, if several are odd, or if one is gross. Anything between is in doubt, and asks for more takes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median_high, median_low

from hearing_aid.gates.compare import Check, Pair, checks
from hearing_aid.records.baselines import Baseline, Habit
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import Conditions, GateResult, TakeRecord

ODD_STRAYS = 1.0
GROSS_STRAYS = 3.0
"""How far past the baseline's worst take an odd or a gross take lies, in units of `Habit.stray`."""
FEWEST_ODD = 2
ODD_SHARE = 0.25
SURE_TAKES = 5


def weighed(check: Check, pair: Pair, mean: GateResult, habit: Habit | None) -> GateResult:
    """Return the verdict on single takes and their mean together. `mean` is that on the mean alone."""
    assert mean.baseline is not None and mean.limit is not None
    worse, baseline, quantity = check.worse, mean.baseline, check.quantity
    allowed, over = worse * (mean.limit - baseline), mean.outcome == "failed"
    values = pair.values(check)[0]
    changes = [worse * (value - baseline) for value in values]
    usual_from, odd_from, gross_from = _thresholds(check, pair, baseline, allowed, habit)
    odd = sum(change > odd_from for change in changes) if over or quantity.each_take else 0
    gross = bool(odd) and max(changes) > gross_from
    if over and (median_low(changes) > usual_from or not pair.can_grow):
        sure = gross or (len(changes) >= SURE_TAKES and min(changes) > allowed)
        return mean.model_copy(update={"in_doubt": not sure})
    if gross or odd >= max(FEWEST_ODD, ODD_SHARE * len(changes)):
        failed = check.of_worst_take(pair.run, baseline + worse * odd_from, baseline)
        return failed.model_copy(update={"in_doubt": not gross and odd <= FEWEST_ODD})
    if not (over or odd):
        return mean
    usual = (median_low if worse > 0 else median_high)(values)
    passed = check.result(usual, mean.limit, baseline, detail=" in most takes") if over else mean
    worst = f"{worse * max(worse * value for value in values):.3g} {quantity.unit}".strip()
    note = f" One take reached {worst}, but that did not recur."
    update = {"value": passed.value, "outcome": passed.outcome, "message": passed.message + note}
    return mean.model_copy(update=update | {"in_doubt": True, "improved": False})


def _thresholds(
    check: Check, pair: Pair, baseline: float, allowed: float, habit: Habit | None
) -> tuple[float, float, float]:
    """Return the changes from the baseline's mean at which a take shows a change, is odd, and is gross."""
    quantity, stray = check.quantity, habit.stray if habit else 0
    margin = check.margin_from(baseline, pair.programme_s)
    worst = max(check.worse * (value - baseline) for value in pair.values(check)[1])
    shown = min(max(allowed / 2, (1 + quantity.wild) * worst + margin / 2), allowed)
    odd = max(allowed, worst + margin + ODD_STRAYS * stray)
    gross = max(odd, 2 * allowed, quantity.gross, worst + margin + GROSS_STRAYS * stray)
    if quantity.dangerous and habit:
        unheard_of = habit.highest + 2 * margin - baseline
        return shown, min(odd, unheard_of), min(gross, unheard_of)
    return shown, odd, gross


def disagree(quantity: Quantity, pair: Pair) -> bool:
    """Return True if the run's takes differ by more than the margin, so that few make a poor baseline."""
    for ear in pair.ears:
        for check in checks(quantity, pair.run, ear):
            values = pair.values(check)[0]
            if max(values) - min(values) > check.margin_from(min(values), pair.programme_s):
                return True
    return False


def seating_matters(conditions: Conditions, takes: Sequence[TakeRecord]) -> bool:
    """Return True if feedback is at stake, which changes with how the aids sit."""
    return bool(conditions.movements) or any(take.events for take in takes)


def with_habits(baselines: Sequence[Baseline], quantities: Iterable[Quantity]) -> list[Baseline]:
    """Try every take against the others of its case, and note in each baseline how far one can stray.

    What a hand provokes says little of an aid at rest. So a still case learns only from still cases, and
    from those that play the same sound.
    """
    habits: list[dict[str, Habit]] = [{} for _ in baselines]
    for quantity in quantities:
        own = [(one.conditions, habit) for one in baselines if (habit := _habit(quantity, one))]
        strays: defaultdict[str, float] = defaultdict(float)
        for conditions, habit in own:
            for kind in ("any", conditions.stimulus_sha256, *["still"] * (not conditions.movements)):
                strays[kind] = max(strays[kind], habit.stray)
        highest = max((habit.highest for _, habit in own), default=None)
        for baseline, found in zip(baselines, habits, strict=True):
            kinds = (
                ["any"] if baseline.conditions.movements else ["still", baseline.conditions.stimulus_sha256]
            )
            if highest is not None:
                found[quantity.id] = Habit(stray=max(strays[kind] for kind in kinds), highest=highest)
    return [one.model_copy(update={"habits": found}) for one, found in zip(baselines, habits, strict=True)]


def _habit(quantity: Quantity, baseline: Baseline) -> Habit | None:
    ranked = [
        sorted(check.worse * value for value in check.values(baseline.takes))
        for ear in baseline.conditions.ears
        for check in checks(quantity, baseline.takes, ear)
    ]
    if not ranked:
        return None
    stray = max(values[-1] - values[(len(values) - 1) * 3 // 4] for values in ranked)
    return Habit(stray=round(stray, 4), highest=round(max(values[-1] for values in ranked), 4))
