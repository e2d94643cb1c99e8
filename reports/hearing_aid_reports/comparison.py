"""Two runs side by side, with their changes ranked against the gates' margins. It passes no verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hearing_aid.audio.events import Ear
from hearing_aid.gates.compare import Check, Pair
from hearing_aid.records.folder import read_run
from hearing_aid.records.quantities import MeasureRecord, Point, Quantity
from hearing_aid.records.run import ItemRecord, RunRecord, TakeRecord
from hearing_aid_reports.charts import Chart
from hearing_aid_reports.pages import report_link, write_page
from hearing_aid_reports.reading_charts import compared_charts
from hearing_aid_reports.readings import gather, measured_takes, readings_of

MOST_RANKED = 10


@dataclass(frozen=True)
class Change:
    """One number of a quantity in one ear, with a value from each take of the two runs."""

    case: str
    quantity: Quantity
    ear: Ear
    point: Point | None
    before: list[float]
    after: list[float]
    programme_s: float

    @property
    def means(self) -> tuple[float, float]:
        return fmean(self.before), fmean(self.after)

    @property
    def difference(self) -> float:
        return round(fmean(self.after) - fmean(self.before), 6)

    @property
    def margin(self) -> float:
        check = Check(self.quantity, self.ear, self.point, 1 if self.difference > 0 else -1)
        return check.margin_from(self.means[0], self.programme_s)

    @property
    def is_judged(self) -> bool:
        unsteady = self.quantity.if_steady and max(self.before) - min(self.before) > self.margin / 2
        return bool(self.quantity.worse) and not unsteady

    @property
    def size(self) -> float:
        """The change in units of its margin. A quantity that is not judged has none, and so has size 0."""
        if not (self.is_judged and self.difference):
            return 0
        return abs(self.difference) / self.margin if self.margin else math.inf

    @property
    def is_worse(self) -> bool:
        return self.quantity.worse in ("either", "higher" if self.difference > 0 else "lower")


@dataclass(frozen=True)
class Pairing:
    name: str
    verdicts: list[str]
    failed_gates: list[list[str]]
    changes: list[Change]
    """Each quantity and ear has one, at its most telling point. The largest comes first."""
    charts: list[Chart]
    unlike: list[str]
    """These are the conditions in which the two differ."""


def write_comparison(first: Path, second: Path, page: Path) -> Path:
    runs = read_run(first), read_run(second)
    items = [{item.name: item for item in run.items} for run in runs]
    names = dict.fromkeys(name for run in runs for name in (*run.planned, *(item.name for item in run.items)))
    versions = {name: measure.version for name, measure in runs[0].measures.items()}
    shared = {name: one for name, one in runs[1].measures.items() if versions.get(name) == one.version}
    pairings = [_pair(name, items[0].get(name), items[1].get(name), shared) for name in names]
    pairings.sort(key=lambda one: (len(set(one.verdicts)), *(c.size for c in one.changes[:1])), reverse=True)
    changes = [change for one in pairings for change in one.changes if change.size]
    worst_ears: dict[tuple[str, str], Change] = {}
    for change in sorted(changes, key=_concern, reverse=True):
        worst_ears.setdefault((change.case, change.quantity.id), change)
    return write_page(
        page,
        "comparison.html",
        runs=runs,
        simulated=any(run.simulated for run in runs),
        reports=[report_link(folder, page) for folder in (first, second)],
        cautions=list(_cautions(*runs)),
        ranked=sorted(worst_ears.values(), key=_rank, reverse=True)[:MOST_RANKED],
        pairings=pairings,
    )


def _rank(change: Change) -> tuple[float, float]:
    return change.size, abs(change.difference)


def _concern(change: Change) -> tuple[bool, float, float]:
    """Rank the changes of one quantity so that one for the better cannot hide one for the worse."""
    return change.is_worse and change.size >= 1, *_rank(change)


def _pair(
    name: str, first: ItemRecord | None, second: ItemRecord | None, measures: dict[str, MeasureRecord]
) -> Pairing:
    verdicts = [item.status if item else "missing" for item in (first, second)]
    failed = [
        list(dict.fromkeys(gate.gate for gate in item.gates if gate.outcome == "failed")) if item else []
        for item in (first, second)
    ]
    if not (first and second):
        return Pairing(name, verdicts, failed, [], [], [])
    unlike = [
        key.removesuffix("_sha256").removesuffix("_db_spl").replace("_", " ")
        for (key, one), (_, other) in zip(first.conditions or (), second.conditions or (), strict=False)
        if one != other
    ]
    before, after = measured_takes(first), measured_takes(second)
    quantities = [one.under(second.limits) for measure in measures.values() for one in measure.quantities]
    if second.kind == "custom":
        # A custom test may play unlike things, so each play is set against its own counterpart.
        plays = [([one], [other]) for one, other in zip(before, after, strict=False)]
        changes = [
            change
            for number, play in enumerate(plays, 1)
            for change in _changes(f"{name}, play {number}", quantities, *play)
        ]
        return Pairing(name, verdicts, failed, sorted(changes, key=_rank, reverse=True), [], unlike)
    charts = compared_charts(measures, {"B": readings_of(after), "A": readings_of(before)})
    changes = sorted(_changes(name, quantities, before, after), key=_rank, reverse=True)
    return Pairing(name, verdicts, failed, changes, charts, unlike)


def _changes(
    case: str, quantities: Sequence[Quantity], before: Sequence[TakeRecord], after: Sequence[TakeRecord]
) -> Iterator[Change]:
    for quantity in quantities:
        old, new = (gather(quantity, readings_of(takes)) for takes in (before, after))
        for ear in (ear for ear in new if ear in old):
            changes = [
                Change(case, quantity, ear, point, old[ear][point], values, Pair(after).programme_s)
                for point, values in new[ear].items()
                if point in old[ear]
            ]
            yield from sorted(changes, key=_concern)[-1:]


def _cautions(first: RunRecord, second: RunRecord) -> Iterator[str]:
    if first.simulated != second.simulated:
        yield "One run was simulated and the other was not."
    if first.model.sha256 != second.model.sha256:
        yield "The runs used different detectors, which may explain a change in howl or alpha."
    if {rig.group for rig in first.rigs} != {rig.group for rig in second.rigs}:
        yield "The runs used rigs of different groups, which may explain any change."
    applied = [{pair for item in run.items for pair in item.measures.items()} for run in (first, second)]
    if unshared := sorted({name for name, _ in applied[0] ^ applied[1]}):
        names = ", ".join(unshared)
        yield f"These measures are in one run only, or in two versions, and are not compared: {names}."
