"""The report of one run."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.project.fitting import case_name
from hearing_aid.records.folder import inspect_run
from hearing_aid.records.run import GateResult, ItemRecord, RunRecord
from hearing_aid.runs.plan import shell_line
from hearing_aid_reports import gate_table
from hearing_aid_reports.box_report import write_box_report
from hearing_aid_reports.charts import Chart
from hearing_aid_reports.findings import findings
from hearing_aid_reports.listening import failure_spots, take_id, wanted_takes
from hearing_aid_reports.media import write_media
from hearing_aid_reports.pages import link, write_page
from hearing_aid_reports.reading_charts import item_charts
from hearing_aid_reports.sound_pictures import panels
from hearing_aid_reports.takes import TakeView, audio_sources, view_take


@dataclass(frozen=True)
class ItemView:
    record: ItemRecord
    cells: list[gate_table.Cell]
    charts: list[Chart]
    takes: list[TakeView]
    steps: list[TakeView]
    """These are the valid takes that only lead up to a procedure's result."""
    rerun: str

    @property
    def reason(self) -> str:
        """Why the item could not be judged, or has no gates to show."""
        problems = [problem.message for take in self.record.takes[-1:] for problem in take.problems]
        gates = [gate.message for gate in self.record.gates if gate.outcome == "invalid"]
        return " ".join(problems or gates[:1]) or self.record.message


def write_run_report(folder: Path, page: Path | None = None, every_take: bool = False) -> Path:
    """Write the page, by default the run's index.html, and its images and audio in a folder beside it.

    A simulated run is over in moments, so only its most telling takes get images and audio by default.
    """
    page = page or folder / "index.html"
    run, objection = inspect_run(folder)
    spots = failure_spots(run)
    takes = {take_id(item, take): (item, take) for item in run.items for take in item.takes}
    wanted = wanted_takes(run, spots) if run.simulated and not every_take else takes
    sources = {source for name in wanted for source in audio_sources(*takes[name]).values()}
    media = write_media(sources, folder, page.parent)
    headline = [quantity for quantity in run.quantities if quantity.headline]
    views = {name: view_take(item, take, media, headline, folder) for name, (item, take) in takes.items()}
    columns = gate_table.columns(run.items)
    items = sorted(run.items, key=gate_table.item_badness, reverse=True)
    box_page = write_box_report(run, objection, page)
    return write_page(
        page,
        "run.html",
        run=run,
        simulated=run.simulated,
        objection=objection,
        status="invalid" if objection else run.status,
        counts=Counter(item.status for item in items) + Counter(missing=len(run.missing)),
        findings=findings(run),
        nearest=_nearest_to_failing(items) if run.verdict == "passed" else None,
        grid=_grid(run),
        columns=columns,
        items=[_view_item(item, run, columns, views) for item in items],
        spots={key: spot for key, spot in spots.items() if views[spot.take_id].tracks},
        panels=panels,
        # Closed sections cost the browser no layout, and load no images.
        opened=next((item.name for item in items if item.takes), None),
        folder=link(folder, page),
        box_page=box_page and link(box_page, page),
    )


def _view_item(item: ItemRecord, run: RunRecord, columns: list[str], views: dict[str, TakeView]) -> ItemView:
    takes = [views[take_id(item, take)] for take in item.takes]
    steps = {view.id: view for view in takes if view.record.leading and not view.record.problems}
    return ItemView(
        item,
        gate_table.cells(item, columns),
        item_charts(item, run.measures),
        [view for view in takes if view.id not in steps],
        list(steps.values()),
        shell_line(item.rerun),
    )


def _nearest_to_failing(items: list[ItemRecord]) -> tuple[str, GateResult] | None:
    checks = [(item.name, gate) for item in items for gate in item.gates if gate.baseline is not None]
    judged = [check for check in checks if check[1].cause == "firmware" and check[1].excess is not None]
    return max(judged, key=lambda check: gate_table.badness(check[1]), default=None)


def _grid(run: RunRecord) -> dict[str, list[ItemRecord | str]]:
    """Return a row for each scenario, with a cell for each fitting. A run with one fitting has no grid."""
    if len(run.fittings) < 2:
        return {}
    found: dict[str, ItemRecord | str] = dict.fromkeys(run.planned, "missing")
    found |= {item.name: item for item in run.items}
    suffixes = [case_name("", fitting) for fitting in run.fittings]
    stems = dict.fromkeys(name.removesuffix(end) for name in found for end in suffixes if name.endswith(end))
    return {stem: [found.get(stem + end, "") for end in suffixes] for stem in stems}
