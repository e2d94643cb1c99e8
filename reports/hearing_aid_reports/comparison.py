"""Two runs side by side. The page shows differences; the verdicts are each run's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.records.folder import read_run
from hearing_aid.records.run import ItemRecord, RunRecord
from hearing_aid_reports.band_charts import band_charts
from hearing_aid_reports.charts import Chart
from hearing_aid_reports.pages import link, write_page
from hearing_aid_reports.summaries import Quantity, measured, summarise


@dataclass(frozen=True)
class Change:
    """The takes of one ear in each run."""

    ear: Ear
    before: list[float]
    after: list[float]

    @property
    def means(self) -> tuple[float, float]:
        return fmean(self.before), fmean(self.after)

    @property
    def difference(self) -> float:
        return fmean(self.after) - fmean(self.before)

    @property
    def apart(self) -> bool:
        """Whether both runs have repeats, and their ranges do not overlap."""
        repeated = len(self.before) > 1 and len(self.after) > 1
        return repeated and (min(self.after) > max(self.before) or max(self.after) < min(self.before))


@dataclass(frozen=True)
class Pairing:
    name: str
    verdicts: tuple[str, ...]
    failed_gates: list[list[str]]
    changes: dict[Quantity, list[Change]]
    """The ear that changed most comes first."""
    charts: list[Chart]
    unlike: list[str]
    """The conditions in which the two differ."""


def write_comparison(first: Path, second: Path, page: Path) -> Path:
    runs = read_run(first), read_run(second)
    items = [{item.name: item for item in run.items} for run in runs]
    names = dict.fromkeys(name for run in runs for name in (*run.planned, *(item.name for item in run.items)))
    pairings = [_pair(name, items[0].get(name), items[1].get(name), runs) for name in names]
    pairings.sort(key=lambda pairing: len(set(pairing.verdicts)), reverse=True)
    quantities = dict.fromkeys(quantity for pairing in pairings for quantity in pairing.changes)
    return write_page(
        page,
        "comparison.html",
        runs=runs,
        simulated=any(run.simulated for run in runs),
        reports=[link(folder / "index.html", page) for folder in (first, second)],
        cautions=list(_cautions(*runs)),
        pairings=pairings,
        columns=list(quantities)[:5],
    )


def _pair(
    name: str, first: ItemRecord | None, second: ItemRecord | None, runs: tuple[RunRecord, RunRecord]
) -> Pairing:
    verdicts = tuple(item.verdict if item else "missing" for item in (first, second))
    failed = [
        list(dict.fromkeys(gate.gate for gate in item.gates if gate.outcome == "failed")) if item else []
        for item in (first, second)
    ]
    if not (first and second):
        return Pairing(name, verdicts, failed, {}, [], [])
    before, after = summarise(first, runs[0]), summarise(second, runs[1])
    changes = {}
    for quantity in before:
        ears = [ear for ear in EARS if ear in before[quantity] and ear in after.get(quantity, {})]
        if both := [Change(ear, before[quantity][ear], after[quantity][ear]) for ear in ears]:
            changes[quantity] = sorted(both, key=lambda change: -abs(change.difference))
    unlike = [
        key.removesuffix("_sha256").removesuffix("_db_spl").replace("_", " ")
        for (key, one), (_, other) in zip(first.conditions or (), second.conditions or (), strict=False)
        if one != other
    ]
    charts = band_charts(measured(second), measured(first), "B", "A")
    return Pairing(name, verdicts, failed, changes, charts, unlike)


def _cautions(first: RunRecord, second: RunRecord) -> Iterator[str]:
    if first.simulated != second.simulated:
        yield "One run was simulated and the other was not."
    if first.model.sha256 != second.model.sha256:
        yield "The runs used different detectors, which may explain a change in howl or alpha."
    if {rig.group for rig in first.rigs} != {rig.group for rig in second.rigs}:
        yield "The runs used rigs of different groups, which may explain any change."
