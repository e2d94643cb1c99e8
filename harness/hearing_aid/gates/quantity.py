"""The verdict on one quantity in one ear: its ceiling or floor, its baseline, and whether it is there."""

from collections.abc import Sequence
from statistics import fmean

from hearing_aid.audio.events import Ear
from hearing_aid.gates.compare import Check, Pair, checks, compare, nearest_to_failing, with_evidence
from hearing_aid.gates.recurrence import weighed
from hearing_aid.records.baselines import Habit
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import GateResult, TakeRecord

USUALLY = 0.75
"""A value that may come and go is compared where this share of the baseline's takes has it."""


def judge_quantity(
    quantity: Quantity, pair: Pair, ear: Ear, risk: float, habit: Habit | None = None
) -> GateResult:
    """With no baseline takes in the pair, only a ceiling or floor can be applied."""
    now, before = checks(quantity, pair.run, ear), checks(quantity, pair.baseline, ear)
    absolute = nearest_to_failing(quantity, (_absolute(check, pair) for check in now))
    if absolute and absolute.outcome == "failed":
        return absolute
    if pair.baseline and not before and quantity.if_steady and any(one.point is None for one in now):
        return _new_to_baseline(quantity, ear)  # The rig has got a witness, or the baseline is from before.
    before = [check for check in before if _is_usual(check, pair)]
    if not (before if pair.baseline else now):
        return _never_shown(quantity, pair, ear, is_new=bool(now))
    if not pair.baseline:
        return absolute or _only_shown(now[0], pair)
    results = [_compared(check, pair, risk / len(before), habit) for check in before]
    worst = nearest_to_failing(quantity, results)
    if worst and worst.outcome == "failed":
        return worst
    lost = [check for check in before if _is_lost(check, pair)]
    if worst and not lost:
        return worst
    name = quantity.name_at(lost[0].point if lost else None)
    if quantity.partial and (quantity.optional or _has_artefacts(pair.baseline, ear)):
        message = f"Not applicable: this run does not show the {name}."
        return _blank(
            quantity, ear, outcome="not applicable", message=message, in_doubt=not quantity.optional
        )
    message = f"The {ear} ear's {name} could not be compared: a take does not show it."
    result = _blank(quantity, ear, outcome="failed", message=message, in_doubt=quantity.partial)
    return with_evidence(result, pair.run[0])


def _is_usual(check: Check, pair: Pair) -> bool:
    quantity, values = check.quantity, pair.values(check)[1]
    if quantity.if_steady and max(values) - min(values) > quantity.margin / 2:
        return False
    return not quantity.partial or len(values) >= USUALLY * len(pair.baseline)


def _compared(check: Check, pair: Pair, risk: float, habit: Habit | None) -> GateResult | None:
    mean = compare(check, [pair], risk)
    return mean and _capped(check, weighed(check, pair, mean, habit))


def _absolute(check: Check, pair: Pair) -> GateResult | None:
    if check.absolute is None:
        return None
    before = pair.values(check)[1]
    return check.of_worst_take(pair.run, check.absolute, fmean(before) if before else None, _key(check))


def _key(check: Check) -> str:
    return check.quantity.limit_keys["ceiling" if check.worse > 0 else "floor"]


def _capped(check: Check, result: GateResult | None) -> GateResult | None:
    """A limit that follows from the baseline is never shown as wider than the ceiling or floor."""
    if result is None or result.value is None or result.limit is None or check.absolute is None:
        return result
    if check.worse * (result.limit - check.absolute) <= 0:
        return result
    capped = check.result(result.value, check.absolute, result.baseline, source=_key(check))
    return result.model_copy(update={"limit": capped.limit, "message": capped.message})


def _is_lost(check: Check, pair: Pair) -> bool:
    """Return True if every take of the baseline has this value, and a take of the run does not."""
    run, baseline = pair.values(check)
    return not check.quantity.partial and len(baseline) == len(pair.baseline) and len(run) < len(pair.run)


def _has_artefacts(takes: Sequence[TakeRecord], ear: Ear) -> bool:
    """Howl and alpha can hide a value that comes and goes. They have gates of their own."""
    return any(event.ear in (ear, None) for take in takes for event in take.events)


def _never_shown(quantity: Quantity, pair: Pair, ear: Ear, is_new: bool) -> GateResult:
    """Against takes that have no value, no firmware could ever pass: the scenario is at fault."""
    if quantity.partial and (quantity.optional or _has_artefacts(pair.baseline or pair.run, ear)):
        takes = "the baseline's takes" if pair.baseline else "the takes"
        message = f"Not applicable: {takes} show no {'steady ' * quantity.if_steady}{quantity.name}."
        return _blank(quantity, ear, outcome="not applicable", message=message)
    if quantity.optional and not is_new:
        message = f"Not applicable: this scenario shows no {quantity.name}."
        return _blank(quantity, ear, outcome="not applicable", message=message)
    if is_new:
        return _new_to_baseline(quantity, ear)
    message = (
        f"The scenario does not show the {ear} ear's {quantity.name}. Play more of the sound, shorten the "
        "movements, or choose other `measures` for it. Then accept a new run."
    )
    return _blank(quantity, ear, outcome="invalid", cause="setup", message=message)


def _new_to_baseline(quantity: Quantity, ear: Ear) -> GateResult:
    message = f"The baseline has no {quantity.name} for the {ear} ear. Accept a run that measures it."
    return _blank(quantity, ear, outcome="invalid", cause="setup", gate="baseline", message=message)


def _only_shown(check: Check, pair: Pair) -> GateResult:
    value = fmean(pair.values(check)[0])
    message = "Not applicable: there is no baseline to compare it with."
    return check.result(value, value, None).model_copy(
        update={"outcome": "not applicable", "limit": None, "message": message}
    )


def _blank(quantity: Quantity, ear: Ear, **fields: object) -> GateResult:
    named = {"gate": quantity.gate, "measure": quantity.name, "quantity": quantity.id, "unit": quantity.unit}
    return GateResult.model_validate({**named, "ear": ear, **fields})
