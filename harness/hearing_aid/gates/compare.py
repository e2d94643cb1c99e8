"""One measure of a run against its baseline. The take is the unit of evidence, never the frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from hearing_aid.events import EARS, Ear
from hearing_aid.record import EarMeasures, GateResult, TakeRecord

POWER = 0.99
"""A change counts as detectable if it would fail this share of runs."""


class Pair(NamedTuple):
    """The takes of one scenario."""

    run: Sequence[TakeRecord]
    baseline: Sequence[TakeRecord]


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
    result = verdict(rule, ear, value, baseline + rule.worse * allowed, baseline)
    noisy = result.outcome == "failed" and rule.worse * (value - baseline) < chance
    doubt = " The baseline has too few takes, or too wide a spread, to rule out chance." if noisy else ""
    return result.model_copy(
        update={
            "detectable": round(allowed + float(ndtri(POWER)) * run_error, 4),
            "improved": rule.worse * (baseline - value) > allowed,
            "message": result.message + doubt,
        }
    )


class _Sample(NamedTuple):
    run: float
    baseline: float
    run_takes: int
    baseline_takes: int
    variance: float
    """From take to take."""


def _sample(rule: Rule, pair: Pair, ear: Ear | None) -> _Sample | None:
    run, baseline = rule.values(pair.run, ear), rule.values(pair.baseline, ear)
    if not run or not baseline:
        return None
    own = _variance(baseline)
    # A few takes can all miss a howl that comes and goes, so the other ear's spread counts as one take more.
    other = _variance(rule.values(pair.baseline, "left" if ear == "right" else "right")) if ear else own
    return _Sample(
        fmean(run), fmean(baseline), len(run), len(baseline), own + max(other - own, 0) / len(baseline)
    )


def _variance(values: Sequence[float]) -> float:
    return float(np.var(values, ddof=1)) if len(values) > 1 else 0


def _chance_change(samples: Sequence[_Sample], risk: float) -> tuple[float, float]:
    """The change of the mean that chance passes with this risk (Welch's t), and the run's standard error."""
    _, _, in_run, in_baseline, variance = np.array(samples).T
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

    def excess(result: GateResult) -> float:
        difference = (result.value or 0) - (result.limit or 0)
        return difference if result.bound == "at most" else -difference

    return max(filter(None, results), key=excess, default=None)
