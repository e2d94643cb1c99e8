"""The verdict on all scenarios of a fitting together, which shows changes too small for any one of them."""

from collections.abc import Iterable, Sequence

from hearing_aid.gates.comparable import Standard, find_standard
from hearing_aid.gates.compare import Pair, checks, compare, nearest_to_failing
from hearing_aid.gates.judging import Judging
from hearing_aid.gates.verdict import against_release, conclude, unjudged
from hearing_aid.project.fitting import case_name
from hearing_aid.project.limits import Limits
from hearing_aid.project.scenario_files import POOLED
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import GateResult, ItemRecord, some_of

FEWEST_SCATTERED = 5


def judge_pooled(
    items: Iterable[ItemRecord],
    planned: Sequence[str],
    limits: Limits,
    judging: Judging,
    fitting: str = "",
    departed: Sequence[str] = (),
) -> ItemRecord:
    """Every `planned` case must be among the judged `items`: a part of the suite proves nothing of it.

    `departed` names the cases that have a baseline and have left the suite with no recorded reason.
    """
    quantities = [one for measure in judging.measures.values() for one in measure.quantities if one.pooled]
    pooled = ItemRecord(
        name=case_name(POOLED, fitting),
        kind="pooled",
        verdict="invalid",
        fitting=fitting,
        description="All scenarios together, against their baselines.",
        limits=dict(limits.in_force(quantities)),
    )
    gates = [_departure(departed, judging)] if departed else []
    by_name = {item.name: item for item in items if item.status != "invalid" and item.is_whole}
    if absent := [name for name in planned if name not in by_name]:
        message = f"{len(absent)} of {len(planned)} scenarios were not run or are invalid: {some_of(absent)}."
        return conclude(pooled, [*gates, unjudged("pooled", message)])
    judged = [by_name[name] for name in planned]
    rolling, release = (
        [find_standard(item, line, judging) for item in judged]
        for line in (judging.store, judging.store.release)
    )
    gates += _compare_all(judged, rolling, limits, judging) + _scattered(judged)
    if _takes(release) != _takes(rolling):
        gates += against_release(_compare_all(judged, release, limits, judging))
    gates += [unjudged("baseline", why) for one in (*rolling, *release) for why in one.objections][:1]
    if any(item.verdict == "failed" for item in judged):
        gates = [gate.model_copy(update={"improved": False}) for gate in gates]
    return conclude(pooled, gates, judging.run_folder)


def _departure(departed: Sequence[str], judging: Judging) -> GateResult:
    return unjudged(
        "suite",
        f"These have a baseline, but are no longer in the suite: {some_of(departed)}. Restore them, or "
        f"record why they left: {judging.command('retire')}",
    )


def _scattered(items: Sequence[ItemRecord]) -> list[GateResult]:
    """Fail each gate that passed an odd take in many scenarios: a rare fault recurs only across them."""
    odd = [
        (item.name, gate)
        for item in items
        for gate in item.gates
        if gate.in_doubt and gate.outcome == "passed"
    ]
    results = []
    for name, example in {gate.gate: gate for _, gate in odd}.items():
        cases = list(dict.fromkeys(case for case, gate in odd if gate.gate == name))
        if len(cases) >= max(FEWEST_SCATTERED, len(items) / 5):
            message = (
                f"{len(cases)} scenarios have an odd take, which is too many for chance: {some_of(cases)}."
            )
            update = {"measure": "scenarios with an odd take", "outcome": "failed", "message": message}
            kept = example.model_dump(include={"gate", "evidence", "worst_at_s"})
            results.append(GateResult.model_validate(kept | update))
    return results


def _takes(standards: Sequence[Standard]) -> list[object]:
    return [one.baseline and one.baseline.takes for one in standards]


def _compare_all(
    items: Sequence[ItemRecord], standards: Sequence[Standard], limits: Limits, judging: Judging
) -> list[GateResult]:
    work = []
    for name, measure in judging.measures.items():
        pairs = [
            Pair(item.judged_takes, standard.baseline.takes)
            for item, standard in zip(items, standards, strict=True)
            if standard.baseline and name in standard.measures
        ]
        ears = pairs[0].ears if pairs else ()
        for quantity in limits.applied(one for one in measure.quantities if one.pooled):
            work += [(_as_pooled(quantity, pairs), pairs, ear) for ear in (None,) * (len(ears) > 1) + ears]
    risk = limits.false_alarm_percent / 100 / 2 / judging.fittings / max(len(work), 1)
    results = []
    for quantity, pairs, ear in work:
        each = checks(quantity, (take for pair in pairs for take in pair.baseline), ear)
        results.append(nearest_to_failing(quantity, (compare(one, pairs, risk / len(each)) for one in each)))
    return [result for result in results if result]


def _as_pooled(quantity: Quantity, pairs: Sequence[Pair]) -> Quantity:
    # Time adds up over the scenarios, and what one of them may add by itself must not fail the suite.
    usual = quantity.margin / (len(pairs) if quantity.time_share else 2)
    return quantity.model_copy(
        update={
            "name": f"mean {quantity.name}",
            "margin": usual if quantity.pooled_margin is None else quantity.pooled_margin,
            "margin_percent": quantity.pooled_percent,
            "each_take": False,
        }
    )
