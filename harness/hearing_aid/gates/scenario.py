"""The verdict on one scenario: howl, alpha, gain, intelligibility and timeline, in each ear."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from hearing_aid.audio.events import EARS, KINDS, Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.bench import figure_rules
from hearing_aid.gates.comparable import comparable_baseline
from hearing_aid.gates.compare import Pair, Rule, compare, evidence, judge_take, verdict
from hearing_aid.gates.movement import missed_movements
from hearing_aid.gates.rules import compare_gain, intelligibility, longest_howl, time_fractions
from hearing_aid.gates.timeline import compare_timeline, not_applicable, programme_events
from hearing_aid.gates.verdict import against_release, conclude, unjudged
from hearing_aid.project.limits import Limits
from hearing_aid.records.baselines import Baseline, BaselineStore, is_measured
from hearing_aid.records.run import BaselineTake, BaselineUsed, GateResult, ItemRecord, TakeRecord


def judge_scenario(
    item: ItemRecord,
    store: BaselineStore,
    limits: Limits,
    scenarios: int,
    run_folder: Path | None = None,
) -> ItemRecord:
    """The item with its gates and verdict. The suite's `scenarios` share half of the run's false alarms."""
    takes = judged_takes(item)
    item = item.model_copy(update={"baseline": None, "release": None})
    if not is_whole(item):
        return conclude(item, [unjudged("validity", "Not every repeat has a valid take.", "rig")])
    try:
        baseline = comparable_baseline(item, store, run_folder)
        release = comparable_baseline(item, store.release, run_folder)
    except HearingAidError as error:
        ceilings = [_absolute(rule, Pair(takes), ear) for rule in _rules(Pair(takes), limits) for ear in EARS]
        gates = [*filter(None, ceilings), unjudged("baseline", str(error))]
        return conclude(item, [*gates, *filter(None, (_no_gain(takes, ear) for ear in EARS))], run_folder)
    assert baseline
    pair = Pair(takes, baseline.takes)
    rules = _rules(pair, limits)
    risk = limits.false_alarm_percent / 100 / 2 / max(scenarios, 1) / len(EARS) / (len(rules) + 1)
    gates = _compare_all(pair, rules, limits, risk)
    failed = {gate.gate for gate in gates if gate.outcome == "failed"}
    if "gain" not in failed:  # A loop that lost its gain hardly feels a hand.
        gates += missed_movements(pair)
    if failed & set(KINDS):
        gates += [not_applicable(ear, "the amount of artefact has already failed") for ear in EARS]
    else:
        gates += [compare_timeline(pair, ear, limits) for ear in EARS]
    if release and release.takes != baseline.takes:
        relative = [replace(rule, absolute=None) for rule in rules]
        gates += against_release(_compare_all(Pair(takes, release.takes), relative, limits, risk))
    used = {
        "baseline": _used(baseline, store, takes[0]),
        "release": release and _used(release, store, takes[0]).model_copy(update={"takes": ()}),
    }
    return conclude(item.model_copy(update=used), gates, run_folder)


def judged_takes(item: ItemRecord) -> list[TakeRecord]:
    """The last attempt at each play. Of a bench procedure, only the takes that carry its figures."""
    attempts = sorted(item.takes, key=lambda take: take.attempt)
    takes = list({(take.repeat, take.step): take for take in attempts}.values())
    return [take for take in takes if any(ear.figures for ear in take.measures.values())] or takes


def is_whole(item: ItemRecord) -> bool:
    return bool(item.takes) and all(map(is_measured, judged_takes(item)))


def _rules(pair: Pair, limits: Limits) -> list[Rule]:
    howl, alpha = time_fractions(limits, pair.programme_s)
    figures = figure_rules([*pair.run, *pair.baseline], limits)
    return [howl, longest_howl(limits), alpha, intelligibility(limits), *figures]


def _compare_all(pair: Pair, rules: Sequence[Rule], limits: Limits, risk: float) -> list[GateResult]:
    """In the order in which a failure names them: artefacts, gain, the rest."""
    results = [_apply(rule, pair, ear, risk) for rule in rules for ear in EARS]
    results += [_gain(pair, ear, risk, limits) for ear in EARS]
    return sorted(filter(None, results), key=lambda result: (result.gate not in KINDS, result.gate != "gain"))


def _apply(rule: Rule, pair: Pair, ear: Ear, risk: float) -> GateResult | None:
    now, before = rule.values(pair.run, ear), rule.values(pair.baseline, ear)
    absolute = _absolute(rule, pair, ear)
    if absolute and absolute.outcome == "failed":
        return absolute
    if len(now) < len(pair.run) and len(before) == len(pair.baseline):
        return _unmeasured(rule.gate, rule.measure, ear, pair, "a take does not show it")
    if now and not before:
        return unjudged("baseline", f"The baseline has no {rule.measure}. Accept a run that measures it.")
    result = compare(rule, [pair], ear, risk)
    if result is None or result.value is None or result.limit is None:
        return None
    if rule.absolute is not None and rule.worse * (result.limit - rule.absolute) > 0:
        capped = verdict(rule, ear, result.value, rule.absolute, result.baseline)
        result = result.model_copy(update={"limit": capped.limit, "message": capped.message})
    return result


def _absolute(rule: Rule, pair: Pair, ear: Ear) -> GateResult | None:
    """The worst take against the ceiling or floor."""
    worst, before = rule.worst(pair.run, ear), rule.values(pair.baseline, ear)
    if rule.absolute is None or worst is None:
        return None
    return judge_take(rule, worst, ear, rule.absolute, fmean(before) if before else None)


def _gain(pair: Pair, ear: Ear, risk: float, limits: Limits) -> GateResult:
    result = compare_gain([pair], ear, risk, limits, limits.gain_loss_margin_db)
    why = "no band is both excited and free of artefacts"
    return result or _no_gain(pair.baseline, ear) or _unmeasured("gain", "gain", ear, pair, why)


def _no_gain(standard: Sequence[TakeRecord], ear: Ear) -> GateResult | None:
    """Against takes that show no gain, no firmware could ever pass: the scenario is at fault."""
    if any(take.measures[ear].band_gain_db for take in standard):
        return None
    return unjudged(
        "gain",
        f"The scenario has too little sound free of artefacts to measure the {ear} ear's gain. "
        "Play more of the sound, or shorten the movements, and accept a new run.",
    )


def _unmeasured(gate: str, measure: str, ear: Ear, pair: Pair, why: str) -> GateResult:
    message = f"The {ear} ear's {measure} could not be compared: {why}."
    result = GateResult(gate=gate, measure=measure, ear=ear, outcome="failed", message=message)
    return result.model_copy(update=evidence(pair.run[0], gate, ear))


def _used(baseline: Baseline, store: BaselineStore, take: TakeRecord) -> BaselineUsed:
    """The baseline as the run record holds it, with its events in the time of this take's stimulus."""
    accepted = baseline.accepted
    start_s = take.programme_s[0]
    return BaselineUsed(
        aid=store.aid,
        firmware=accepted.firmware,
        sha256=baseline.sha256(),
        accepted=accepted.at,
        accepted_by=accepted.by,
        takes=tuple(
            BaselineTake(
                events=tuple(event.shifted(start_s) for ear in EARS for event in programme_events(old, ear)),
                measures=old.measures,
                lag_s=old.alignment["left"].lag_s + old.programme_s[0] - start_s,
                recording_full_scale_pa=old.recording_full_scale_pa,
            )
            for old in baseline.takes
        ),
    )
