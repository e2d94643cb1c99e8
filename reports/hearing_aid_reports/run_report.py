"""The report of one run."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.records.folder import inspect_run
from hearing_aid.records.run import ItemRecord, RunRecord
from hearing_aid.runs.plan import shell_line
from hearing_aid_reports import gate_table
from hearing_aid_reports.band_charts import band_charts
from hearing_aid_reports.charts import Chart
from hearing_aid_reports.findings import findings
from hearing_aid_reports.media import Media, Source, write_media
from hearing_aid_reports.pages import link, write_page
from hearing_aid_reports.summaries import measured
from hearing_aid_reports.takes import TakeView, audio_sources, view_take


@dataclass(frozen=True)
class ItemView:
    record: ItemRecord
    cells: list[gate_table.Cell]
    charts: list[Chart]
    takes: list[TakeView]
    steps: list[TakeView]
    """The valid takes that only lead up to a procedure's result."""
    rerun: str

    @property
    def reason(self) -> str:
        """In one sentence, why the item has no gates to show."""
        problems = [problem for take in self.record.takes[-1:] for problem in take.problems]
        messages = [cause.message for cause in problems] + [gate.message for gate in self.record.gates]
        return (*messages, self.record.message)[0]


def write_run_report(folder: Path, page: Path | None = None) -> Path:
    """Write the page, by default the run's index.html, and its images and audio in a folder beside it."""
    page = page or folder / "index.html"
    run, objection = inspect_run(folder)
    sources = {
        source for item in run.items for take in item.takes for source in audio_sources(item, take).values()
    }
    media = write_media(sources, folder, page.parent)
    columns = gate_table.columns(run.items)
    items = sorted(run.items, key=lambda item: gate_table.WORST_FIRST.index(item.verdict))
    return write_page(
        page,
        "run.html",
        run=run,
        simulated=run.simulated,
        counts=Counter(item.verdict for item in items) + Counter(missing=len(run.missing)),
        findings=findings(run),
        columns=columns,
        items=[_view_item(item, columns, media) for item in items],
        edited=objection,
        opened=_opened(run),
        folder=link(folder, page),
    )


def _view_item(item: ItemRecord, columns: list[str], media: dict[Source, Media]) -> ItemView:
    baseline = [take.measures for take in item.baseline.takes] if item.baseline else []
    views, judged = [view_take(item, take, media) for take in item.takes], item.judged_takes
    shown = [bool(take.problems) or take in judged for take in item.takes]
    return ItemView(
        item,
        gate_table.cells(item, columns),
        band_charts(measured(item), baseline),
        [view for view, show in zip(views, shown, strict=True) if show],
        [view for view, show in zip(views, shown, strict=True) if not show],
        shell_line(item.rerun),
    )


def _opened(run: RunRecord) -> str | None:
    """The one section that starts open: closed ones cost the browser no layout and load no images."""
    with_takes = [item for item in run.items if item.takes]
    worst = max(
        with_takes,
        key=lambda item: (
            -gate_table.WORST_FIRST.index(item.verdict),
            max(map(gate_table.badness, item.gates), default=0),
        ),
        default=None,
    )
    return worst.name if worst else None
