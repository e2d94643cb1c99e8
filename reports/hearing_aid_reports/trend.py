"""Many runs in order of time, with the build at which each scenario went red."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from statistics import fmean

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.records.folder import RECORD_NAME, read_run
from hearing_aid.records.run import RunRecord
from hearing_aid.sign_off.bundle import is_bundle
from hearing_aid_reports.band_charts import EAR_STYLES
from hearing_aid_reports.charts import Chart, Series, line_chart
from hearing_aid_reports.pages import link, write_page
from hearing_aid_reports.summaries import Quantity, summarise


@dataclass(frozen=True)
class Night:
    run: RunRecord
    """Without its items: a year of them would fill the memory."""
    report: str
    verdict: str
    verdicts: dict[str, str]
    means: dict[str, dict[Quantity, dict[Ear, float]]]


@dataclass(frozen=True)
class Regression:
    """Positions in the list of nights."""

    last_good: int | None
    first_bad: int
    fixed: int | None


@dataclass(frozen=True)
class History:
    name: str
    verdicts: list[str]
    regression: Regression | None
    charts: list[Chart]


@dataclass(frozen=True)
class Line:
    """The runs that share a baseline. Other products' runs, or simulated ones, say nothing about these."""

    nights: list[Night]
    overall: History
    scenarios: list[History]


def latest_regression(verdicts: Sequence[str]) -> Regression | None:
    """The latest spell of failures. A night that is invalid or missing is neither good nor bad."""
    bad = [at for at, verdict in enumerate(verdicts) if verdict == "failed"]
    if not bad:
        return None
    good = [at for at, verdict in enumerate(verdicts) if verdict == "passed"]
    last_good = max((at for at in good if at < bad[-1]), default=None)
    first_bad = min(at for at in bad if last_good is None or at > last_good)
    return Regression(last_good, first_bad, min((at for at in good if at > bad[-1]), default=None))


def find_runs(folder: Path) -> list[Path]:
    """Runs at any depth, but not the copies in sign-off bundles. The takes inside a run are not searched."""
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
    lines: dict[tuple[bool, str], list[Night]] = defaultdict(list)
    left_out = []
    for folder in dict.fromkeys(folders):
        try:
            run = read_run(folder)
        except HearingAidError as error:
            left_out.append(str(error))
            continue
        if run.replay_of:
            left_out.append(f"{folder}: is a replay of {run.replay_of}.")
        else:
            night = _night(run, link(folder / "index.html", page))
            lines[run.simulated, run.baseline_aid or run.aid].append(night)
    if not lines:
        raise HearingAidError("\n  ".join(["There is no run to plot.", *left_out[:5]]))
    return write_page(
        page,
        "trend.html",
        simulated=any(simulated for simulated, _ in lines),
        lines=[_line(aid, nights) for (_, aid), nights in sorted(lines.items())],
        left_out=left_out,
    )


def _night(run: RunRecord, report: str) -> Night:
    means = {
        item.name: {
            quantity: {ear: fmean(values) for ear, values in ears.items()}
            for quantity, ears in summarise(item, run).items()
        }
        for item in run.items
    }
    verdicts = {item.name: str(item.verdict) for item in run.items}
    return Night(run.model_copy(update={"items": ()}), report, run.verdict, verdicts, means)


def _line(aid: str, nights: list[Night]) -> Line:
    nights.sort(key=lambda night: night.run.started)
    verdicts = [night.verdict for night in nights]
    names = dict.fromkeys(name for night in reversed(nights) for name in night.verdicts)
    histories = [_history(name, nights) for name in names]
    histories.sort(key=lambda one: (not one.regression, bool(one.regression and one.regression.fixed)))
    return Line(nights, History(aid, verdicts, latest_regression(verdicts), []), histories)


def _history(name: str, nights: list[Night]) -> History:
    verdicts = [night.verdicts.get(name, "missing") for night in nights]
    regression = latest_regression(verdicts)
    marks = [(regression.last_good, "last good"), (regression.first_bad, "first bad")] if regression else []
    form = "%d %b" if (nights[-1].run.started - nights[0].run.started).days else "%H:%M"
    dates = [(at, night.run.started.astimezone(UTC).strftime(form)) for at, night in enumerate(nights)]
    means = [night.means.get(name, {}) for night in nights]
    charts = [
        line_chart(
            [
                Series(
                    ear,
                    [(at, one.get(quantity, {}).get(ear)) for at, one in enumerate(means)],
                    EAR_STYLES[ear],
                )
                for ear in EARS
            ],
            title=quantity.name,
            x_label="runs in order (UTC)",
            y_label=quantity.unit,
            y_covers=quantity.covers,
            x_ticks=dates[:: len(dates) // 6 + 1],
            marks=[(at, label) for at, label in marks if at is not None],
            size=(380, 190),
        )
        for quantity in dict.fromkeys(quantity for one in reversed(means) for quantity in one)
    ]
    return History(name, verdicts, regression, list(filter(None, charts)))
