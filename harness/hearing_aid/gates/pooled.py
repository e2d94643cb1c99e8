"""The verdict on all scenarios together, which shows changes too small for any one of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hearing_aid.audio.events import EARS
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.comparable import comparable_baseline
from hearing_aid.gates.compare import Pair, compare
from hearing_aid.gates.rules import compare_gain, time_fractions
from hearing_aid.gates.scenario import is_whole, judged_takes
from hearing_aid.gates.verdict import against_release, conclude, unjudged
from hearing_aid.project.limits import Limits
from hearing_aid.records.baselines import BaselineStore
from hearing_aid.records.run import GateResult, ItemRecord, some_of

POOLED = ItemRecord(
    name="pooled",
    kind="pooled",
    verdict="invalid",
    description="All scenarios together, against their baselines.",
)
_CHECKS = 8  # howl and alpha in each ear and in both, and gain in each ear


def judge_pooled(
    items: Iterable[ItemRecord],
    planned: Sequence[str],
    store: BaselineStore,
    limits: Limits,
    run_folder: Path | None = None,
) -> ItemRecord:
    """Every `planned` scenario must be among the judged `items`: a part of the suite proves nothing of it."""
    by_name = {item.name: item for item in items if item.verdict != "invalid" and is_whole(item)}
    if absent := [name for name in planned if name not in by_name]:
        message = f"{len(absent)} of {len(planned)} scenarios were not run or are invalid: {some_of(absent)}."
        return conclude(POOLED, [unjudged("pooled", message)])
    judged = [by_name[name] for name in planned]
    try:
        rolling, release = (_pairs(judged, line, run_folder) for line in (store, store.release))
    except HearingAidError as error:
        return conclude(POOLED, [unjudged("baseline", str(error))])
    gates = _compare_all(rolling, limits)
    if release != rolling:
        gates += against_release(_compare_all(release, limits))
    if any(item.verdict == "failed" for item in judged):
        gates = [gate.model_copy(update={"improved": False}) for gate in gates]
    return conclude(POOLED, gates, run_folder)


def _pairs(items: Sequence[ItemRecord], store: BaselineStore, run_folder: Path | None) -> list[Pair]:
    baselines = [(item, comparable_baseline(item, store, run_folder)) for item in items]
    return [Pair(judged_takes(item), baseline.takes) for item, baseline in baselines if baseline]


def _compare_all(pairs: Sequence[Pair], limits: Limits) -> list[GateResult]:
    if not pairs:
        return []
    risk = limits.false_alarm_percent / 100 / 2 / _CHECKS
    results = []
    for rule in time_fractions(limits, min(pair.programme_s for pair in pairs)):
        # What a single scenario may add by itself must not fail the suite.
        pooled = replace(
            rule,
            measure=f"mean {rule.measure}",
            margin=rule.margin / len(pairs),
            relative_margin=limits.pooled_rise_percent / 100,
        )
        results += [compare(pooled, pairs, ear, risk) for ear in (None, *EARS)]
    results += [compare_gain(pairs, ear, risk, limits, limits.pooled_gain_loss_margin_db) for ear in EARS]
    return list(filter(None, results))
