"""The scenario-by-gate table: of each gate's checks, a cell shows the one nearest to failing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hearing_aid.records.run import GateResult, ItemRecord

COLUMNS = ("howl", "alpha", "timeline", "gain", "intelligibility")
"""Other gates apply to few items, and share the last column."""
WORST_FIRST = ("failed", "invalid", "incomplete", "missing", "passed", "not applicable")


@dataclass(frozen=True)
class Cell:
    gates: list[GateResult]
    order: float
    """The higher, the worse."""
    across: bool = False


def badness(gate: GateResult) -> float:
    """Orders checks by outcome, then by how much of the room between baseline and limit is used up."""
    excess = -1.0
    if gate.excess is not None and gate.limit is not None:
        excess = gate.excess / (abs(gate.limit - (gate.baseline or 0)) or 1)
    return -2 * WORST_FIRST.index(gate.outcome) + excess / (1 + abs(excess))


def worst_by_gate(gates: Iterable[GateResult]) -> dict[str, GateResult]:
    worst: dict[str, GateResult] = {}
    for gate in sorted(gates, key=badness, reverse=True):
        worst.setdefault(gate.gate, gate)
    return worst


def column_of(gate: GateResult) -> str:
    return gate.gate if gate.gate in COLUMNS else "other"


def _has_columns(item: ItemRecord) -> bool:
    return any(gate.gate in COLUMNS for gate in item.gates)


def columns(items: Iterable[ItemRecord]) -> list[str]:
    used = {column_of(gate) for item in items if _has_columns(item) for gate in item.gates}
    return [column for column in (*COLUMNS, "other") if column in used] or ["other"]


def cells(item: ItemRecord, shown: Sequence[str]) -> list[Cell]:
    """One per column, or a single one across them all for an item that has only other gates."""
    worst = list(worst_by_gate(item.gates).values())
    if not _has_columns(item):
        return [Cell(worst, -99, across=True)]
    grouped = [[gate for gate in worst if column_of(gate) == column] for column in shown]
    return [Cell(gates, round(max(map(badness, gates), default=-99), 4)) for gates in grouped]
