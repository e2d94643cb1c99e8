"""The verdict on one case: each quantity of its measures in each ear, the timeline and the movements."""

from hearing_aid.audio.events import KINDS
from hearing_aid.gates.actions import action_notes, unserved_actions
from hearing_aid.gates.comparable import Standard, find_standard
from hearing_aid.gates.compare import Pair
from hearing_aid.gates.figures import judge_figure, judge_tolerances, notes_of
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.movement import missed_movements
from hearing_aid.gates.recurrence import disagree, seating_matters
from hearing_aid.gates.sound import scored, scored_among_themselves
from hearing_aid.gates.sound_evidence import explained
from hearing_aid.gates.timeline import compare_timeline, not_applicable, programme_events
from hearing_aid.gates.verdict import against_release, conclude, unjudged
from hearing_aid.project.limits import Limits
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.run import BaselineTake, BaselineUsed, GateResult, ItemRecord, TakeRecord


def judge_scenario(item: ItemRecord, judging: Judging) -> ItemRecord:
    """Return the item with its gates and verdict, under the limits that it holds."""
    item = item.model_copy(update={"baseline": None, "release": None})
    if not item.is_whole:
        return conclude(item, [unjudged("validity", "Not every repeat has a valid take.", "rig")])
    store, takes = judging.store, item.judged_takes
    rolling, release = (find_standard(item, line, judging) for line in (store, store.release))
    measured = _scored(takes, rolling)
    gates = _quantity_gates(item, measured, rolling, judging)
    quantities = [one for name in item.measures for one in judging.measures[name].quantities]
    gates += judge_tolerances(item, quantities)
    item = item.model_copy(update={"notes": (*notes_of(takes, quantities), *action_notes(item))})
    gates += missed_movements(measured, rolling.baseline) + unserved_actions(item, rolling)
    if rolling.baseline and not item.measures.keys().isdisjoint(KINDS):
        gates += _timeline_gates(item, Pair(takes, rolling.baseline.takes), gates)
    if release.baseline and not (rolling.baseline and release.baseline.takes == rolling.baseline.takes):
        gates += against_release(_quantity_gates(item, _scored(takes, release), release, judging))
    gates += [unjudged("baseline", why) for why in (*rolling.objections, *release.objections)]
    used = {
        "baseline": rolling.baseline and _used(rolling.baseline, store, takes[0]),
        "release": release.baseline and _used(release.baseline, store.release, None),
        "takes": _with_readings(item, measured),
    }
    return conclude(item.model_copy(update=used), gates, judging.run_folder)


def needs_more_takes(item: ItemRecord, judging: Judging) -> bool:
    """Return True if more takes could change a judged item's verdict, or make it a better first baseline."""
    if not item.is_whole or any(gate.outcome == "failed" and not gate.in_doubt for gate in item.gates):
        return False
    if item.baseline:
        return any(gate.in_doubt for gate in item.gates)
    if item.conditions and item.conditions.simulated and seating_matters(item.conditions, item.judged_takes):
        return True  # Each further seating narrows the limit of later runs.
    quantities = (one for name in item.measures for one in judging.measures[name].quantities)
    applied = Limits.model_validate(item.limits).applied(quantities)
    pair = Pair(item.judged_takes)
    return any(disagree(quantity, pair) for quantity in applied)


def _scored(takes: list[TakeRecord], standard: Standard) -> list[TakeRecord]:
    if standard.baseline and "sound" in standard.measures:
        return scored(takes, standard.baseline.sound)
    return scored_among_themselves(takes)


def _with_readings(item: ItemRecord, measured: list[TakeRecord]) -> tuple[TakeRecord, ...]:
    """Return all of the item's takes, with the readings of `sound` in place of the levels."""
    new = {(take.repeat, take.step, take.attempt): take for take in measured}
    takes = (new.get((take.repeat, take.step, take.attempt), take) for take in item.takes)
    return tuple(take.model_copy(update={"sound": None}) for take in takes)


def _quantity_gates(
    item: ItemRecord, takes: list[TakeRecord], standard: Standard, judging: Judging
) -> list[GateResult]:
    limits = Limits.model_validate(item.limits)
    baseline = standard.baseline.takes if standard.baseline else ()
    habits = standard.baseline.habits if standard.baseline else {}
    compared, alone = Pair(takes, baseline, can_grow=limits.extra_takes > 0), Pair(takes)
    work = [
        (quantity, compared if name in standard.measures else alone, ear)
        for name in item.measures
        for quantity in limits.applied(judging.measures[name].quantities)
        for ear in takes[0].channels
    ]
    risk = limits.false_alarm_percent / 100 / 2 / max(judging.cases, 1) / max(len(work), 1)
    gates = [judge_figure(quantity, pair, ear, risk, habits.get(quantity.id)) for quantity, pair, ear in work]
    return explained(gates, takes, standard.baseline.sound) if standard.baseline else gates


def _timeline_gates(item: ItemRecord, pair: Pair, gates: list[GateResult]) -> list[GateResult]:
    if any(gate.outcome == "failed" and gate.gate in KINDS for gate in gates):
        return [not_applicable(ear, "the amount of artefact has already failed") for ear in pair.ears]
    return [compare_timeline(pair, ear, Limits.model_validate(item.limits)) for ear in pair.ears]


def _used(baseline: Baseline, store: BaselineStore, take: TakeRecord | None) -> BaselineUsed:
    """Return the baseline as a run records it. Its takes come along, timed as `take`, if that is given."""
    accepted = baseline.accepted
    return BaselineUsed(
        aid=store.aid,
        firmware=accepted.firmware,
        sha256=store.sha256(baseline.scenario),
        accepted=accepted.at,
        accepted_by=accepted.by,
        takes=tuple(_timed(old, take.programme_s[0]) for old in baseline.takes) if take else (),
    )


def _timed(old: TakeRecord, start_s: float) -> BaselineTake:
    events = (event.shifted(start_s) for ear in old.channels for event in programme_events(old, ear))
    lag_s = next(iter(old.alignment.values())).lag_s + old.programme_s[0] - start_s
    return BaselineTake(events=tuple(events), measures=old.measures, lag_s=lag_s, channels=old.channels)
