"""Many runs in the order of their builds, with the build at which each case went red."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.records.folder import RECORD_NAME, read_run
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import ItemRecord, RunRecord
from hearing_aid.sign_off.bundle import is_bundle
from hearing_aid_reports.charts import Chart, Series, line_chart
from hearing_aid_reports.pages import report_link, sentence, what_ran, write_page
from hearing_aid_reports.reading_charts import EAR_STYLES
from hearing_aid_reports.readings import gather, measured_takes, readings_of
from hearing_aid_reports.regressions import Regression, Result, detector_failed, latest_regression, results

MOST_CHARTED = 40


@dataclass(frozen=True)
class Night:
    folder: Path
    run: RunRecord
    """The record has no items here, since a year of them would fill the memory."""
    report: str | None
    status: str
    detector_failed: bool
    results: dict[str, Result]
    means: dict[str, dict[str, dict[Ear, float]]]
    """The keys are the case, the quantity's id and the ear."""
    plays: frozenset[tuple[str, datetime | None]]
    """Each item's name and the time of its first take. A merge has those of its shards."""

    @property
    def build(self) -> tuple[str, str]:
        return what_ran(self.run), str(self.run.simulated_aid)


@dataclass(frozen=True)
class History:
    name: str
    verdicts: list[str]
    regression: Regression | None

    @property
    def urgency(self) -> tuple[int, int]:
        """The sort key: open failures first, oldest first, and then the most recent fixes."""
        if not self.regression:
            return 2, 0
        fixed = self.regression.fixed
        return (0, self.regression.first_bad) if fixed is None else (1, -fixed)

    @property
    def latest(self) -> str:
        """The last verdict that there is. A failure stands until a later build has passed."""
        if self.regression and self.regression.fixed is None:
            return "failed"
        return next(verdict for verdict in reversed(self.verdicts) if verdict != "missing")


@dataclass(frozen=True)
class Line:
    """The runs that share their baselines. Those of other aids or rig groups say nothing about these."""

    title: str
    nights: list[Night]
    cases: list[History]
    charts: dict[str, list[Chart]]


def find_runs(folder: Path) -> list[Path]:
    """Return the runs at any depth, but not the copies in sign-off bundles."""
    runs = []
    for parent, children, files in os.walk(folder):
        if RECORD_NAME in files:
            runs.append(Path(parent))
        if RECORD_NAME in files or is_bundle(Path(parent)):
            children.clear()
    if not runs:
        raise HearingAidError(f"{folder}: holds no run (no {RECORD_NAME}). If it is zipped, unpack it first.")
    return sorted(runs)


def write_trend(folders: Iterable[Path], page: Path) -> Path:
    groups: dict[tuple[bool, str, str], list[Night]] = defaultdict(list)
    left_out: list[str] = []
    for folder in dict.fromkeys(folders):
        try:
            run = read_run(folder)
        except HearingAidError as error:
            left_out.append(str(error))
            continue
        if run.replay_of:
            left_out.append(f"{folder}: is a replay of {run.replay_of}.")
        else:
            groups[run.simulated, run.baseline_aid or run.aid, run.rig_group].append(
                _night(run, folder, page)
            )
    if not groups:
        raise HearingAidError("\n  ".join(["There is no run to plot.", *left_out[:5]]))
    lines = [
        _line(f"{aid} on {group}" if group else aid, list(_whole_runs(nights, left_out)))
        for (_, aid, group), nights in sorted(groups.items())
    ]
    simulated = any(simulated for simulated, _, _ in groups)
    return write_page(
        page, "trend.html", simulated=simulated, lines=lines, left_out=left_out, most_charted=MOST_CHARTED
    )


def _night(run: RunRecord, folder: Path, page: Path) -> Night:
    judged = [quantity for quantity in run.quantities if quantity.worse]
    deaf = detector_failed(run)
    return Night(
        folder,
        run.model_copy(update={"items": ()}),
        report_link(folder, page),
        "invalid" if deaf else run.status,
        deaf,
        results(run),
        {item.name: _means(item, judged) for item in run.items if item.kind == "scenario" and not deaf},
        frozenset((item.name, item.takes[0].started if item.takes else None) for item in run.items),
    )


def _means(item: ItemRecord, quantities: Sequence[Quantity]) -> dict[str, dict[Ear, float]]:
    measured = readings_of(measured_takes(item))
    return {
        quantity.id: {ear: fmean(map(fmean, points.values())) for ear, points in values.items()}
        for quantity in quantities
        if (values := gather(quantity, measured))
    }


def _whole_runs(nights: list[Night], left_out: list[str]) -> Iterator[Night]:
    """Yield each run that is not a shard or a copy of another, and note the others in `left_out`."""
    wholes: list[Night] = []
    for night in sorted(nights, key=lambda night: -len(night.plays)):
        if whole := next((one for one in wholes if _is_part(night, one)), None):
            left_out.append(f"{night.folder}: is a shard or a copy of {whole.folder}.")
        else:
            wholes.append(night)
            yield night


def _is_part(part: Night, whole: Night) -> bool:
    within = whole.run.started <= part.run.started <= (whole.run.finished or whole.run.started)
    return within and part.plays <= whole.plays and part.build == whole.build


def _line(title: str, nights: list[Night]) -> Line:
    nights.sort(key=lambda night: night.run.started)
    order = {build: index for index, build in enumerate(dict.fromkeys(night.build for night in nights))}
    nights.sort(key=lambda night: order[night.build])
    builds = [night.build for night in nights]
    cases = []
    for name in dict.fromkeys(name for night in reversed(nights) for name in night.results):
        each = [night.results.get(name, Result("missing")) for night in nights]
        cases.append(History(name, [result.verdict for result in each], latest_regression(builds, each)))
    cases.sort(key=lambda case: case.urgency)
    quantities = {one.id: one for night in nights for one in night.run.quantities}
    charted = [case for case in cases if any(night.means.get(case.name) for night in nights)][:MOST_CHARTED]
    return Line(title, nights, cases, {case.name: _charts(case, nights, quantities) for case in charted})


def _charts(case: History, nights: list[Night], quantities: dict[str, Quantity]) -> list[Chart]:
    spell = case.regression
    marks = [(spell.last_good, "last good"), (spell.first_bad, "first bad")] if spell else []
    starts = [night.run.started.astimezone(UTC) for night in nights]
    form = "%d %b" if (max(starts) - min(starts)).days else "%H:%M"
    means = [night.means.get(case.name, {}) for night in nights]
    charts = []
    for quantity in (one for one in quantities.values() if any(one.id in each for each in means)):
        values = [each.get(quantity.id, {}) for each in means]
        series = [
            Series(ear, [(at, one.get(ear)) for at, one in enumerate(values)], EAR_STYLES[ear])
            for ear in EARS
        ]
        chart = line_chart(
            series,
            title=sentence(quantity.name)
            + (f", mean over {quantity.point_unit}" if quantity.point_unit else ""),
            x_label="runs, by build (UTC)",
            y_label=quantity.unit,
            y_covers=_beside_margin(quantity, [value for one in values for value in one.values()]),
            x_ticks=[(at, start.strftime(form)) for at, start in enumerate(starts)][:: len(starts) // 6 + 1],
            marks=[(at, label) for at, label in marks if at is not None],
            size=(380, 190),
        )
        charts += [chart] if chart else []
    return charts


def _beside_margin(quantity: Quantity, values: Sequence[float]) -> tuple[float, float]:
    """Return an axis range of at least one margin, so that noise does not look like a change."""
    return min(values), min(values) + (1 if quantity.time_share else quantity.margin)
