"""Verdicts on figures that may be mere bounds, and on those that a maker's data sheet gives."""

from collections.abc import Iterable, Iterator, Sequence

from hearing_aid.audio.events import Ear
from hearing_aid.gates.compare import Check, Pair, nearest_to_failing
from hearing_aid.gates.quantity import judge_quantity
from hearing_aid.records.baselines import Habit
from hearing_aid.records.quantities import Point, Quantity, Readings
from hearing_aid.records.run import GateResult, ItemRecord, TakeRecord
from hearing_aid.records.test_box import Tolerance

DATA_SHEET = "data-sheet"


def judge_figure(
    quantity: Quantity, pair: Pair, ear: Ear, risk: float, habit: Habit | None = None
) -> GateResult:
    """Judge a quantity. Where a take has only a bound, the verdict says no more than that bound proves."""
    if not quantity.bound:
        return judge_quantity(quantity, pair, ear, risk, habit)
    now, before = _bounded(quantity, pair.run, ear), _bounded(quantity, pair.baseline, ear)
    if not now and not before:
        result = judge_quantity(quantity, pair, ear, risk, habit)
        if (result.gate, result.outcome) == (quantity.gate, "invalid"):
            return result.model_copy(update={"message": f"Some of the {ear} ear's figures have no value."})
        return result
    unknown = now & before - {None}  # At these points of a curve, both sides hold only noise.
    filled = Pair(_filled(quantity, pair.run, ear, unknown), _filled(quantity, pair.baseline, ear, unknown))
    result = judge_quantity(quantity, filled, ear, risk, habit)
    if result.point in before:
        result = result.model_copy(update={"baseline": None, "improved": False})
    open_side = quantity.ceiling if quantity.bound_words == "at least" else quantity.floor
    if now and open_side is not None and result.outcome != "failed":
        return _undecided(result, f"The {ear} ear's {quantity.name} is known only as a bound.")
    return _as_bound(quantity, result) if result.point in now else result


def judge_tolerances(item: ItemRecord, quantities: Iterable[Quantity]) -> Iterator[GateResult]:
    """Yield a verdict for each ear on each figure of the maker's data sheet."""
    takes = item.judged_takes
    for quantity in quantities:
        named = quantity.model_copy(update={"gate": DATA_SHEET})
        tolerances = [one for one in item.tolerances if one.quantity == quantity.id]
        for ear in takes[0].channels if tolerances else ():
            results = [result for one in tolerances for result in _within(named, one, takes, ear)]
            worst = nearest_to_failing(named, results)
            assert worst
            undecided = (one for one in results if one.outcome == "invalid" and worst.outcome != "failed")
            yield next(undecided, worst)


def notes_of(takes: Sequence[TakeRecord], quantities: Iterable[Quantity]) -> tuple[str, ...]:
    """Return what a reader must know about the readings. What holds for both ears is said once."""
    ears: dict[str, dict[Ear, None]] = {}
    for quantity in quantities:
        for ear, readings in (one for take in takes for one in take.measures.items() if quantity.note):
            if values := quantity.values(readings):
                points = ", ".join(str(point) for point in values)
                text = f"{values[None]:g} {quantity.unit}" if None in values else quantity.place(points)
                ears.setdefault(quantity.note.format(value=text), {})[ear] = None
    return tuple(f"{' and '.join(sides).capitalize()}: {note}" for note, sides in ears.items())


def _within(
    quantity: Quantity, one: Tolerance, takes: Sequence[TakeRecord], ear: Ear
) -> Iterator[GateResult]:
    filled, is_bound = _filled(quantity, takes, ear), one.point in _bounded(quantity, takes, ear)
    for sign, limit in ((-1, one.lowest), (1, one.highest)):
        if limit is None:
            continue
        check = Check(quantity, ear, one.point, sign)
        if len(check.values(filled)) < len(filled):
            message = f"The {ear} ear's {quantity.name_at(one.point)} could not be measured."
            yield _undecided(check.result(limit, limit, None), message)
            continue
        result = check.result(check.values([check.worst(filled)])[0], limit, None)
        told = f"{result.message.rpartition(';')[0]}; the data sheet gives {one.nominal:g})."
        result = result.model_copy(update={"message": told})
        if is_bound and result.outcome == "passed" and result.bound != quantity.bound_words:
            yield _undecided(result, _as_bound(quantity, result).message)
        else:
            yield _as_bound(quantity, result) if is_bound else result


def _bounded(quantity: Quantity, takes: Iterable[TakeRecord], ear: Ear) -> set[Point | None]:
    return {point for take in takes for point in quantity.bounds(take.measures.get(ear, {}))}


def _filled(
    quantity: Quantity, takes: Iterable[TakeRecord], ear: Ear, but: Iterable[Point | None] = ()
) -> list[TakeRecord]:
    """Return the takes with each bound in the place of the value, and without the points in `but`."""

    def filled(readings: Readings) -> Readings:
        known = quantity.bounds(readings) | quantity.values(readings)
        points = {at: value for at, value in known.items() if at is not None and at not in but}
        return Readings(readings | {quantity.reading: known.get(None, points)})

    return [
        take.model_copy(update={"measures": take.measures | {ear: filled(take.measures[ear])}})
        for take in takes
    ]


def _as_bound(quantity: Quantity, result: GateResult) -> GateResult:
    """A bound that is past a limit on its own side proves nothing, since the value may lie within."""
    if result.value is None:
        return result
    shown = f"{quantity.bound_words} {result.value:.4g} {quantity.unit}"
    message = f"The {result.ear} ear's {result.measure} is {shown}: the measurement can show no more."
    if result.limit is not None:
        message += f" It must be {result.bound} {result.limit:.4g} {quantity.unit}."
    if result.outcome == "failed" and result.bound == quantity.bound_words:
        return _undecided(result, f"{message} Quieten the rig, lower its distortion, or calibrate it again.")
    return result.model_copy(update={"value": None, "message": message, "improved": False})


def _undecided(result: GateResult, message: str) -> GateResult:
    return result.model_copy(update={"outcome": "invalid", "cause": "rig", "value": None, "message": message})
