"""The test box's own page, with a sheet for each fitting, and its figures as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hearing_aid.audio.events import Ear
from hearing_aid.files import write_text
from hearing_aid.records.quantities import Point, Quantity
from hearing_aid.records.run import ItemRecord, RunRecord
from hearing_aid.records.test_box import Tolerance
from hearing_aid.test_box.group_delay import GROUP_DELAY
from hearing_aid.test_box.quantities import DATA_SHEET
from hearing_aid.test_box.speech_map import SPEECH_MAP
from hearing_aid_reports.charts import Chart, Line, Series, Style, line_chart
from hearing_aid_reports.gate_table import WORST_FIRST
from hearing_aid_reports.pages import link, number, sentence, write_page
from hearing_aid_reports.reading_charts import EAR_STYLES, curve_chart
from hearing_aid_reports.readings import gather, measured_takes, readings_of

_MEASURES = (DATA_SHEET.name, GROUP_DELAY.name, SPEECH_MAP.name)
_HEADER = ("run", "aid", "simulated", "test", "ear", "repeat", "quantity", "point", "point_unit")
_SIDES = ("at most", "at least")


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[tuple[str, str]]
    """For each ear, the figure and its worst outcome."""
    allowed: str


@dataclass(frozen=True)
class Sheet:
    item: ItemRecord
    ears: Sequence[Ear]
    rows: list[Row]
    charts: list[Chart]


def write_box_report(run: RunRecord, objection: str, run_page: Path) -> Path | None:
    """Write the page and the CSV file beside the run's page. Return None if the test box was not used."""
    items = [item for item in run.items if not item.measures.keys().isdisjoint(_MEASURES)]
    if not items:
        return None
    page = run_page.with_name(f"{run_page.stem}-test-box.html".removeprefix("index-"))
    write_text(page.with_suffix(".csv"), _as_csv(run, items))
    speech = [item for item in items if SPEECH_MAP.name in item.measures]
    return write_page(
        page,
        "test_box.html",
        run=run,
        simulated=run.simulated,
        objection=objection,
        sheets=[_sheet(run, item) for item in items if item not in speech],
        speech=[(item, _speech_charts(run, item)) for item in speech],
        run_page=link(run_page, page),
        csv=link(page.with_suffix(".csv"), page),
    )


def _quantities(run: RunRecord, item: ItemRecord) -> dict[str, Quantity]:
    """Return the item's quantities by id, without those that only hold another's bound."""
    found = [one for name in _MEASURES if name in item.measures for one in run.measures[name].quantities]
    bounds = {one.bound for one in found}
    return {one.id: one for one in found if one.id not in bounds}


def _sheet(run: RunRecord, item: ItemRecord) -> Sheet:
    quantities, takes = _quantities(run, item), measured_takes(item)
    ears = list(takes[0].channels) if takes else []
    allowed = {one.quantity: _allowed(one) for one in item.tolerances if one.point is None}
    rows = [
        Row(sentence(one.name), [_cell(item, one, ear) for ear in ears], allowed.get(one.id, ""))
        for one in quantities.values()
        if one.unit and not (one.point_unit or one.note)
    ]
    sets = {
        "": readings_of(takes),
        "baseline": [one.measures for one in item.baseline.takes] if item.baseline else [],
    }
    gates = [gate for gate in item.gates if not gate.against_release]
    curves = (one for one in quantities.values() if one.point_unit and one.worse)
    charts = (curve_chart([one], sets, gates, least_span=1 if one.unit == "ms" else 20) for one in curves)
    return Sheet(item, ears, rows, [chart for chart in charts if chart])


def _allowed(one: Tolerance) -> str:
    lowest = "up" if one.lowest is None else number(one.lowest, digits=4)
    return f"{number(one.nominal, digits=4)} ({lowest} to {number(one.highest, digits=4)})"


def _cell(item: ItemRecord, quantity: Quantity, ear: Ear) -> tuple[str, str]:
    readings = [take.measures[ear] for take in measured_takes(item)]
    known = [(quantity.bounds(one) | quantity.values(one)).get(None) for one in readings]
    outcomes = [gate.outcome for gate in item.gates if (gate.quantity, gate.ear) == (quantity.id, ear)]
    outcome = next((one for one in WORST_FIRST if one in outcomes), "not applicable")
    numbers = [one for one in known if one is not None]
    if len(numbers) < len(known):
        return "no value", outcome
    decimals = {"Hz": 0, "%": 2}.get(quantity.unit, 2 if quantity.gate == GROUP_DELAY.name else 1)
    shown = number(round(fmean(numbers), decimals), quantity.unit, digits=6)
    return f"{quantity.bound_words} {shown}" if any(map(quantity.bounds, readings)) else shown, outcome


def _speech_charts(run: RunRecord, item: ItemRecord) -> list[Chart]:
    quantities, measured = _quantities(run, item), readings_of(measured_takes(item))

    def series(ear: Ear, label: str, id: str, style: Style, line: Line = "solid") -> Series:
        values = gather(quantities[id], measured).get(ear, {})
        return Series(label, [(float(hz), fmean(each)) for hz, each in values.items() if hz], style, line)

    charts = [
        line_chart(
            [
                series(ear, "aided speech", "speech_level_db_spl", EAR_STYLES[ear]),
                *(
                    series(ear, "30th, 65th and 99th percentile", id, EAR_STYLES[ear], "dashed")
                    for id in quantities
                    if re.fullmatch(r"speech_p\d+_level_db_spl", id)
                ),
                series(ear, "NAL-RP", "prescribed_level_db_spl", "fourth"),
                series(ear, "threshold", "threshold_db_spl", "third"),
            ],
            title=f"{sentence(ear)} ear",
            x_label="Hz",
            y_label="dB SPL in a third octave",
            log_x=True,
            y_covers=(40, 100),
            size=(440, 240),
        )
        for ear in (measured[0] if measured else ())
    ]
    charts.append(curve_chart([quantities["speech_gain_db"]], {"": measured}, least_span=20))
    return [chart for chart in charts if chart]


def _as_csv(run: RunRecord, items: Sequence[ItemRecord]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow((*_HEADER, "value", "at_most", "at_least", "unit"))
    for item in items:
        names = (*map(_as_text, (run.id, run.aid)), str(run.simulated).lower(), _as_text(item.name))
        writer.writerows((*names, *row) for row in _rows(run, item))
    return "\N{BYTE ORDER MARK}" + text.getvalue()  # Without it, Excel does not read the file as UTF-8.


def _rows(run: RunRecord, item: ItemRecord) -> Iterator[tuple[Point | None, ...]]:
    """A bound has columns of its own, so that nothing can take it for a value."""
    for take in measured_takes(item):
        for ear, readings in take.measures.items():
            for one in _quantities(run, item).values():
                values, bounds = one.values(readings), one.bounds(readings)
                for point in sorted(values | bounds, key=lambda point: point or 0):
                    sides = (bounds.get(point) if one.bound_words == side else None for side in _SIDES)
                    yield ear, take.repeat, one.id, point, one.point_unit, values.get(point), *sides, one.unit


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
