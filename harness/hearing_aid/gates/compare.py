"""One quantity of a run against its baseline. The take is the unit of evidence, never the frame."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from scipy.special import ndtri, stdtrit

from hearing_aid.audio.events import Ear
from hearing_aid.records.quantities import Point, Quantity
from hearing_aid.records.run import GateResult, TakeRecord
from hearing_aid.records.seeds import seating_of

POWER = 0.99
"""A change counts as detectable if it would fail this share of runs."""
MOST_ERRORS = 4
"""With few baseline takes Student's t is huge. So chance never adds more standard errors to the margin."""
SEATINGS_COVERED = 0.93
"""The repeats of a run share one seating, so more of them cannot average it away. The margin begins where
this share of seatings ends."""
FEWEST_SEATINGS = 3


def seatings(takes: Sequence[TakeRecord]) -> dict[tuple[int, int], list[int]]:
    """Return the indices of the takes for which the aids sat alike, under keys that hold for every case."""
    found: dict[tuple[int, int], list[int]] = {}
    runs = accumulate(int(take.repeat == 1) for take in takes)
    for index, (run, take) in enumerate(zip(runs, takes, strict=True)):
        found.setdefault((run, seating_of(take.seed)), []).append(index)
    return found


@dataclass(frozen=True)
class Pair:
    """The takes of one case."""

    run: Sequence[TakeRecord]
    baseline: Sequence[TakeRecord] = ()
    _: KW_ONLY
    can_grow: bool = False
    """Whether doubt may add takes. If not, a mean that is past its limit always fails."""
    _values: dict[object, tuple[list[float], list[float]]] = field(default_factory=dict, compare=False)

    def values(self, check: Check) -> tuple[list[float], list[float]]:
        """Return the values of the run and of the baseline. Every check asks for them many times."""
        key = check.quantity.reading, check.ear, check.point
        if key not in self._values:
            self._values[key] = check.values(self.run), check.values(self.baseline)
        return self._values[key]

    @property
    def programme_s(self) -> float:
        start_s, end_s = self.run[0].programme_s
        return end_s - start_s

    @cached_property
    def baseline_seatings(self) -> dict[tuple[int, int], list[int]]:
        return seatings(self.baseline)

    @property
    def ears(self) -> tuple[Ear, ...]:
        return tuple(self.run[0].channels)


@dataclass(frozen=True)
class Check:
    """One number of a quantity, watched in one direction."""

    quantity: Quantity
    ear: Ear | None
    """With None, the mean of the ears."""
    point: Point | None = None
    worse: int = 1
    """The sign of a change for the worse."""

    def margin_from(self, baseline: float, programme_s: float) -> float:
        """Return the change from this value that is always allowed, in the quantity's unit."""
        quantity = self.quantity
        margin = quantity.margin if self.worse < 0 or quantity.rise_margin is None else quantity.rise_margin
        margin *= 100 / programme_s if quantity.time_share else 1
        return max(margin, quantity.margin_percent / 100 * abs(baseline))

    @property
    def absolute(self) -> float | None:
        return self.quantity.ceiling if self.worse > 0 else self.quantity.floor

    def value(self, take: TakeRecord) -> float | None:
        if self.ear:
            return self.quantity.value(take.measures.get(self.ear, {}), self.point)
        values = [self.quantity.value(take.measures.get(ear, {}), self.point) for ear in take.channels]
        known = [value for value in values if value is not None]
        return fmean(known) if len(known) == len(values) else None

    def values(self, takes: Iterable[TakeRecord]) -> list[float]:
        return [value for take in takes if (value := self.value(take)) is not None]

    def worst(self, takes: Iterable[TakeRecord]) -> TakeRecord:
        """Return the take with the worst value. One of them must have a value."""
        measured = [(self.worse * value, take) for take in takes if (value := self.value(take)) is not None]
        return max(measured, key=lambda entry: entry[0])[1]

    def result(
        self, value: float, limit: float, baseline: float | None, *, detail: str = "", source: str = "limit"
    ) -> GateResult:
        """Judge a value. `detail` follows the quantity's name, and `source` names the limit."""
        value, limit = round(value, 4), round(limit, 4)

        def shown(number: float) -> str:
            return f"{number:.{3 if abs(number) < 100 else 4}g} {self.quantity.unit}".strip()

        name = self.quantity.name_at(self.point)
        subject = f"{self.ear} ear's {name}" if self.ear else name
        bound = "at most" if self.worse > 0 else "at least"
        before = "no baseline" if baseline is None else f"baseline {shown(baseline)}"
        return GateResult(
            gate=self.quantity.gate,
            measure=name,
            quantity=self.quantity.id,
            point=self.point,
            ear=self.ear,
            outcome="passed" if self.worse * (value - limit) <= 0 else "failed",
            value=value,
            limit=limit,
            bound=bound,
            baseline=None if baseline is None else round(baseline, 4),
            unit=self.quantity.unit,
            message=f"The {subject}{detail} is {shown(value)} ({source}: {bound} {shown(limit)}; {before}).",
        )

    def of_worst_take(
        self, takes: Iterable[TakeRecord], limit: float, baseline: float | None, source: str = "limit"
    ) -> GateResult:
        worst = self.worst(takes)
        result = self.result(
            self.values([worst])[0], limit, baseline, detail=" in the worst take", source=source
        )
        return with_evidence(result, worst)


def checks(quantity: Quantity, takes: Iterable[TakeRecord], ear: Ear | None) -> list[Check]:
    """Return a check for each direction that is worse, at each point that one of the takes has."""
    ears = (readings for take in takes for side, readings in take.measures.items() if ear in (side, None))
    points = dict.fromkeys(point for readings in ears for point in quantity.points(readings))
    signs = {"higher": [1], "lower": [-1], "either": [-1, 1], None: []}[quantity.worse]
    return [Check(quantity, ear, point, sign) for point in points for sign in signs]


def compare(check: Check, pairs: Sequence[Pair], risk: float) -> GateResult | None:
    """Judge the mean over these cases against the baseline's. Return None if none has values on both sides.

    `risk` is the chance of a false alarm that this check may spend. Only the baseline's spread widens the
    limit: if the run's did, firmware could pass by being erratic.
    """
    samples = [sample for pair in pairs if (sample := _sample(check, pair))]
    if not samples:
        return None
    quantity, worse = check.quantity, check.worse
    value, baseline = fmean(one.run for one in samples), fmean(one.baseline for one in samples)
    margin = check.margin_from(baseline, min(pair.programme_s for pair in pairs))
    chance, error, run_error = _chance_change(samples, risk)
    allowed = min(max(chance, margin), margin + MOST_ERRORS * error)
    allowed = max(allowed, margin + _seating_change(check, pairs))
    if quantity.wild:
        reach = max(worse * (one - baseline) for pair in pairs for one in pair.values(check)[1])
        allowed = max(allowed, margin + 2 * reach)
    if margin:  # With none, only the baseline's spread sets the limit.
        allowed = min(allowed, margin * quantity.widening)
    takes = max(samples, key=lambda one: worse * (one.run - one.baseline)).takes
    result = check.result(value, baseline + worse * allowed, baseline)
    noisy = result.outcome == "failed" and worse * (value - baseline) < MOST_ERRORS * error
    doubt = " The baseline has too few takes, or too wide a spread, to rule out chance." if noisy else ""
    return result.model_copy(
        update={
            **_evidence(result, check.worst(takes)),
            "detectable": round(allowed + float(ndtri(POWER)) * run_error, 4),
            "improved": quantity.praised
            and quantity.worse != "either"
            and worse * (baseline - value) > allowed,
            "message": result.message + doubt,
        }
    )


def with_evidence(result: GateResult, take: TakeRecord) -> GateResult:
    """Return the result pointing at this take, and at its longest event of the gate's kind."""
    return result.model_copy(update=_evidence(result, take))


def _evidence(result: GateResult, take: TakeRecord) -> dict[str, object]:
    events = [event for event in take.events if event.kind == result.gate and result.ear in (event.ear, None)]
    longest = max(events, key=lambda event: event.duration_s, default=None)
    return {
        "evidence": take.recording.path if take.recording else None,
        "worst_at_s": longest.start_s if longest else None,
    }


def nearest_to_failing(quantity: Quantity, results: Iterable[GateResult | None]) -> GateResult | None:
    """Return the one result that stands for a quantity's checks. It names the other points that failed."""
    found = [result for result in results if result]
    if not found:
        return None
    worst = max(found, key=lambda result: (*_gravity(result), result.excess or 0))
    failed = [one.point for one in found if one.outcome == "failed" and one.point is not None]
    others = ", ".join(dict.fromkeys(quantity.place(point) for point in failed if point != worst.point))
    message = f"{worst.message} It also fails at {others}." if others else worst.message
    limits = {(one.point, one.bound): one.limit for one in found}
    points = [one.point for one in found if one.point is not None]
    return worst.model_copy(
        update={
            "failed_points": tuple(dict.fromkeys(failed)),
            "point_limits": {
                at: (limits.get((at, "at least")), limits.get((at, "at most"))) for at in points
            },
            "message": message,
        }
    )


def _gravity(result: GateResult) -> tuple[bool, bool]:
    """A sure failure is gravest. Then come a failure in doubt, a pass in doubt and a sure pass."""
    failed = result.outcome == "failed"
    return failed, failed != result.in_doubt


class _Sample(NamedTuple):
    run: float
    baseline: float
    run_takes: int
    baseline_takes: int
    variance: float
    """From take to take."""
    takes: Sequence[TakeRecord]


def _sample(check: Check, pair: Pair) -> _Sample | None:
    run, baseline = pair.values(check)
    if not run or not baseline:
        return None
    own = _variance(baseline)
    # A few takes can all miss a howl that comes and goes, so the other ear's spread counts as one take more.
    ears = [Check(check.quantity, ear, check.point) for ear in pair.ears if check.ear not in (ear, None)]
    other = max((_variance(pair.values(one)[1]) for one in ears), default=own)
    variance = own + max(other - own, 0) / len(baseline)
    return _Sample(fmean(run), fmean(baseline), len(run), len(baseline), variance, pair.run)


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values or [0])
    return math.dist(values, [mean] * len(values)) ** 2 / max(len(values) - 1, 1)


def _seating_change(check: Check, pairs: Sequence[Pair]) -> float:
    """Return how far a new seating may move the mean, if the baseline shows that. A few show it poorly."""
    cases = [
        {key: fmean(values[at] for at in indices) for key, indices in pair.baseline_seatings.items()}
        for pair in pairs
        if len(values := pair.values(check)[1])
        == len(pair.baseline)
        > len(pair.baseline_seatings)
        >= FEWEST_SEATINGS
        and len(set(values)) > 1  # A case that never howls would only leave fewer seatings in common.
    ]
    shared = [key for key in cases[0] if all(key in case for case in cases)] if cases else []
    if len(shared) < FEWEST_SEATINGS:
        return 0
    variance = _variance([sum(case[key] for case in cases) / len(pairs) for key in shared])
    return float(stdtrit(len(shared) - 1, SEATINGS_COVERED)) * math.sqrt(variance * (1 + 1 / len(shared)))


def _chance_change(samples: Sequence[_Sample], risk: float) -> tuple[float, float, float]:
    """Return the change of the mean that chance passes with this risk, its standard error, and the run's."""
    parts = [one.variance * (1 / one.run_takes + 1 / one.baseline_takes) for one in samples]
    if sum(parts) < 1e-12:
        return 0, 0, 0
    doubts = (part**2 / max(one.baseline_takes - 1, 1) for part, one in zip(parts, samples, strict=True))
    freedom = sum(parts) ** 2 / sum(doubts)  # Welch-Satterthwaite
    error = math.sqrt(sum(parts)) / len(samples)
    run_error = math.sqrt(sum(one.variance / one.run_takes for one in samples)) / len(samples)
    return -float(stdtrit(freedom, risk)) * error, error, run_error
