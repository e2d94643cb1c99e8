"""One measure of a run against its baseline. The take is the unit of evidence, never the frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.records.run import EarMeasures, GateResult, TakeRecord

POWER = 0.99
"""A change counts as detectable if it would fail this share of runs."""


class Pair(NamedTuple):
    """The takes of one scenario."""

    run: Sequence[TakeRecord]
    baseline: Sequence[TakeRecord] = ()

    @property
    def programme_s(self) -> float:
        start_s, end_s = self.run[0].programme_s
        return end_s - start_s


@dataclass(frozen=True)
class Rule:
    gate: str
    measure: str
    unit: str
    read: Callable[[EarMeasures], float | None]
    margin: float
    """The change for the worse that is always allowed."""
    widening: float
    """How many margins the baseline's spread may make of it."""
    bound: Literal["at most", "at least"] = "at most"
    absolute: float | None = None
    """A ceiling or floor that every single take must keep."""
    relative_margin: float = 0
    """A share of the baseline's value, which is the margin where it is the larger."""
    each_take: bool = False
    """Whether no single take of a scenario may be worse by twice what is allowed for their mean."""

    @property
    def worse(self) -> int:
        """The sign of a change for the worse."""
        return 1 if self.bound == "at most" else -1

    def value(self, measures: Mapping[Ear, EarMeasures], ear: Ear | None) -> float | None:
        """Of one ear, or the mean of both."""
        values = [self.read(measures[side]) for side in ([ear] if ear else EARS)]
        known = [value for value in values if value is not None]
        return fmean(known) if len(known) == len(values) else None

    def values(self, takes: Iterable[TakeRecord], ear: Ear | None) -> list[float]:
        return [value for take in takes if (value := self.value(take.measures, ear)) is not None]

    def worst(self, takes: Iterable[TakeRecord], ear: Ear | None) -> TakeRecord | None:
        measured = [take for take in takes if self.values([take], ear)]
        return max(measured, key=lambda take: self.worse * self.values([take], ear)[0], default=None)


def compare(rule: Rule, pairs: Sequence[Pair], ear: Ear | None, risk: float) -> GateResult | None:
    """The mean over these scenarios against the baseline's. None if none has the measure on both sides.

    `risk` is the chance of a false alarm that this check may spend. Only the baseline's spread widens the
    limit: if the run's did, firmware could pass by being erratic.
    """
    samples = [sample for pair in pairs if (sample := _sample(rule, pair, ear))]
    if not samples:
        return None
    value, baseline = fmean(one.run for one in samples), fmean(one.baseline for one in samples)
    margin = max(rule.margin, rule.relative_margin * baseline)
    chance, run_error = _chance_change(samples, risk)
    allowed = min(max(chance, margin), margin * rule.widening)
    worst = max(samples, key=lambda one: rule.worse * (one.run - one.baseline)).worst
    result = verdict(rule, ear, value, baseline + rule.worse * allowed, baseline)
    if result.outcome == "passed" and rule.each_take and len(pairs) == 1:
        single = judge_take(rule, worst, ear, baseline + rule.worse * 2 * allowed, baseline)
        if single.outcome == "failed":
            return single
    noisy = result.outcome == "failed" and rule.worse * (value - baseline) < chance
    doubt = " The baseline has too few takes, or too wide a spread, to rule out chance." if noisy else ""
    return result.model_copy(
        update={
            **evidence(worst, rule.gate, ear),
            "detectable": round(allowed + float(ndtri(POWER)) * run_error, 4),
            "improved": rule.worse * (baseline - value) > allowed,
            "message": result.message + doubt,
        }
    )


def judge_take(
    rule: Rule, take: TakeRecord, ear: Ear | None, limit: float, baseline: float | None
) -> GateResult:
    """A run's worst take against a limit for single takes."""
    (value,) = rule.values([take], ear)
    result = verdict(replace(rule, measure=f"{rule.measure} in the worst take"), ear, value, limit, baseline)
    return result.model_copy(update={"measure": rule.measure, **evidence(take, rule.gate, ear)})


def evidence(take: TakeRecord, gate: str, ear: Ear | None) -> dict[str, str | float | None]:
    """The fields of a result that point at this take, and at its longest event of the gate's kind."""
    events = [event for event in take.events if event.kind == gate and ear in (event.ear, None)]
    longest = max(events, key=lambda event: event.duration_s, default=None)
    return {
        "evidence": take.recording.path if take.recording else None,
        "worst_at_s": longest.start_s if longest else None,
    }


class _Sample(NamedTuple):
    run: float
    baseline: float
    run_takes: int
    baseline_takes: int
    variance: float
    """From take to take."""
    worst: TakeRecord


def _sample(rule: Rule, pair: Pair, ear: Ear | None) -> _Sample | None:
    run, baseline = rule.values(pair.run, ear), rule.values(pair.baseline, ear)
    worst = rule.worst(pair.run, ear)
    if not worst or not baseline:
        return None
    own = _variance(baseline)
    # A few takes can all miss a howl that comes and goes, so the other ear's spread counts as one take more.
    other = _variance(rule.values(pair.baseline, "left" if ear == "right" else "right")) if ear else own
    variance = own + max(other - own, 0) / len(baseline)
    return _Sample(fmean(run), fmean(baseline), len(run), len(baseline), variance, worst)


def _variance(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1)) if len(values) > 1 else 0


def _chance_change(samples: Sequence[_Sample], risk: float) -> tuple[float, float]:
    """The change of the mean that chance passes with this risk (Welch's t), and the run's standard error."""
    in_run, in_baseline, variance = np.array([(s.run_takes, s.baseline_takes, s.variance) for s in samples]).T
    if variance.max() < 1e-12:
        return 0, 0
    parts = variance * (1 / in_run + 1 / in_baseline)
    freedom = parts.sum() ** 2 / (parts**2 / np.maximum(in_baseline - 1, 1)).sum()
    chance = -stdtrit(freedom, risk) * np.sqrt(parts.sum())
    return float(chance / len(samples)), float(np.sqrt((variance / in_run).sum()) / len(samples))


def verdict(rule: Rule, ear: Ear | None, value: float, limit: float, baseline: float | None) -> GateResult:
    value, limit = round(value, 4), round(limit, 4)

    def shown(number: float) -> str:
        return f"{number:.3g} {rule.unit}".strip()

    subject = f"{ear} ear's {rule.measure}" if ear else rule.measure
    before = "no baseline" if baseline is None else f"baseline {shown(baseline)}"
    return GateResult(
        gate=rule.gate,
        measure=rule.measure,
        ear=ear,
        outcome="passed" if rule.worse * (value - limit) <= 0 else "failed",
        value=value,
        limit=limit,
        bound=rule.bound,
        baseline=None if baseline is None else round(baseline, 4),
        unit=rule.unit,
        message=f"The {subject} is {shown(value)} (limit: {rule.bound} {shown(limit)}; {before}).",
    )


def nearest_to_failing(results: Iterable[GateResult | None]) -> GateResult | None:
    """Of results in one unit, the one furthest past its limit, or else closest to it."""
    return max(filter(None, results), key=lambda result: result.excess or 0, default=None)
