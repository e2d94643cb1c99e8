"""Charts of an item's readings. They follow from the table of quantities, and name none."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from hearing_aid.audio.events import KINDS, Ear
from hearing_aid.records.quantities import MeasureRecord, Point, Quantity
from hearing_aid.records.run import GateResult, ItemRecord, TakeRecord
from hearing_aid_reports.charts import Chart, Line, Series, Style, line_chart
from hearing_aid_reports.pages import sentence
from hearing_aid_reports.readings import Measured, gather, measured_takes, readings_of

EAR_STYLES: dict[Ear, Style] = {"left": "first", "right": "second"}
"""As on an audiogram, the left ear has blue crosses and the right ear has red circles."""
_SECOND_EAR_STYLES: dict[Ear, Style] = {"left": "third", "right": "fourth"}
Curve = tuple[str, Mapping[Point, float], Style, Line]


def item_charts(item: ItemRecord, measures: Mapping[str, MeasureRecord]) -> list[Chart]:
    """Return a procedure's own charts and those of failed gates first, and other frequency curves last."""
    takes = measured_takes(item)
    if item.kind == "custom":
        return list(_play_charts(takes, measures))
    gates = [gate for gate in item.gates if not gate.against_release]
    failed = {gate.gate for gate in gates if gate.outcome == "failed"}
    sets = {
        "": readings_of(takes),
        "baseline": [one.measures for one in item.baseline.takes] if item.baseline else [],
    }
    # The measures that suit every scenario come first in the table, and the special ones last.
    special_first = _groups(dict(reversed(list(measures.items()))), sets)
    groups = [one for one in special_first if one[0].point_unit != "Hz"]
    groups += [one for one in _groups(measures, sets) if one[0].point_unit == "Hz"]
    groups.sort(key=lambda one: one[0].gate not in failed)
    charts = [_sweep_chart(item), *(curve_chart(group, sets, gates) for group in groups)]
    return [chart for chart in charts if chart and takes]


def compared_charts(measures: Mapping[str, MeasureRecord], sets: Mapping[str, Measured]) -> list[Chart]:
    return [chart for group in _groups(measures, sets) if (chart := curve_chart(group, sets))]


def _play_charts(takes: Sequence[TakeRecord], measures: Mapping[str, MeasureRecord]) -> Iterator[Chart]:
    """A custom test may play unlike things, so only the takes of one request are averaged."""
    plays = defaultdict(list)
    for number, take in enumerate(takes, 1):
        plays[take.request_sha256 or number].append((number, take))
    for play in plays.values():
        numbers = ", ".join(str(number) for number, _ in play)
        for chart in compared_charts(measures, {"": readings_of(take for _, take in play)}):
            yield replace(chart, title=f"{chart.title}, play {numbers}") if len(plays) > 1 else chart


def _groups(measures: Mapping[str, MeasureRecord], sets: Mapping[str, Measured]) -> Iterator[list[Quantity]]:
    """Yield the quantities of each chart. A measure's unjudged curves share one if their units do."""
    ears = (readings for measured in sets.values() for take in measured for readings in take.values())
    curves = {key for readings in ears for key, reading in readings.items() if isinstance(reading, dict)}
    for measure in measures.values():
        groups = defaultdict(list)
        for one in (one for one in measure.quantities if one.reading in curves):
            groups[one.worse and one.id, one.unit, one.point_unit].append(one)
        for group in groups.values():
            yield from (group[first : first + 2] for first in range(0, len(group), 2))


def curve_chart(
    quantities: Sequence[Quantity],
    sets: Mapping[str, Measured],
    gates: Iterable[GateResult] = (),
    least_span: float = 0,
) -> Chart | None:
    """Plot the mean of each named set of takes. The first is solid, and the others are dashed.

    The vertical axis covers at least `least_span`, so that a flat curve looks flat.
    """
    curves: list[Curve] = []
    for quantity, styles in zip(quantities, (EAR_STYLES, _SECOND_EAR_STYLES), strict=False):
        for index, (name, measured) in enumerate(sets.items()):
            for ear, values in gather(quantity, measured).items():
                means = {point: fmean(each) for point, each in values.items() if point is not None}
                label = " ".join(filter(None, (name, quantity.name if quantities[1:] else "", ear)))
                curves.append((label, means, styles[ear], "dashed" if index else "solid"))
    first = quantities[0]
    for gate in (gate for gate in gates if gate.quantity == first.id and gate.ear):
        for side in (0, 1):
            limit = {at: bound for at, both in gate.point_limits.items() if (bound := both[side]) is not None}
            curves.append((f"limit {gate.ear}", limit, EAR_STYLES[gate.ear or "left"], "limit"))
    return _chart_of(curves, sentence(" and ".join(one.name for one in quantities)), first, least_span)


def _chart_of(curves: Sequence[Curve], title: str, quantity: Quantity, least_span: float) -> Chart | None:
    points = list(dict.fromkeys(point for _, values, _, _ in curves for point in values))
    numbers: dict[Point, float] = {point: float(point) for point in points if not isinstance(point, str)}
    named = len(numbers) < len(points)
    places = {point: float(place) for place, point in enumerate(points, 1)} if named else numbers
    middle = fmean([value for _, values, _, _ in curves for value in values.values()] or [0])
    around = (middle - least_span / 2, middle + least_span / 2)
    chart = line_chart(
        [
            Series(label, sorted((places[point], value) for point, value in values.items()), style, line)
            for label, values, style, line in curves
        ],
        title=title,
        x_label=quantity.point_unit,
        y_label=quantity.unit,
        log_x=quantity.point_unit == "Hz" and not named and all(hz > 0 for hz in numbers.values()),
        y_covers=quantity.span if quantity.span and not quantity.worse else around,
        x_ticks=[(at, f"{at:g}") for at in sorted(places.values())] if named or len(points) < 7 else (),
    )
    key = "; ".join(f"{place:g}: {point}" for point, place in places.items()) if named else ""
    return chart and replace(chart, key=key)


def volume_sweeps(item: ItemRecord) -> list[list[TakeRecord]]:
    """Return the series of takes in which one play was repeated at several volumes."""
    sweeps: list[list[TakeRecord]] = []
    for take in (take for take in item.takes if not take.problems):
        last = sweeps[-1] if sweeps else []
        if last and last[0].seed == take.seed and take.volume_db not in {one.volume_db for one in last}:
            last.append(take)
        else:
            sweeps.append([take])
    return [sorted(sweep, key=lambda take: take.volume_db) for sweep in sweeps if len(sweep) > 2]


def _sweep_chart(item: ItemRecord) -> Chart | None:
    sweeps = volume_sweeps(item)
    first_repeat = [sweep for sweep in sweeps if sweep[0].repeat == sweeps[0][0].repeat]
    series = []
    for number, sweep in enumerate(first_repeat, 1):
        for ear in sweep[0].channels:
            for kind, styles in zip(KINDS, (EAR_STYLES, _SECOND_EAR_STYLES), strict=True):
                points = [(take.volume_db, _marked_s(take, kind, ear)) for take in sweep]
                label = f"{kind} {ear}" + (f", search {number}" if first_repeat[1:] else "")
                if kind == "howl" or any(time_s for _, time_s in points):
                    series.append(Series(label, points, styles[ear], "dashed" if number > 1 else "solid"))
    return line_chart(series, title="Howl against volume", x_label="volume in dB", y_label="s", y_covers=(0,))


def _marked_s(take: TakeRecord, kind: str, ear: Ear) -> float:
    return sum(event.duration_s for event in take.events if event.kind == kind and event.ear in (ear, None))
