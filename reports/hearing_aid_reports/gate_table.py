"""The table of tests and gates. Of each gate's checks, a cell shows the one that is nearest to failing."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hearing_aid.records.run import GateResult, ItemRecord

WORST_FIRST = ("failed", "invalid", "no baseline", "incomplete", "missing", "passed", "not applicable")
OTHER = "other gates"
MOST_COLUMNS = 9


@dataclass(frozen=True)
class Cell:
    gates: list[GateResult]
    order: float
    """A worse cell has a higher number."""
    across: bool = False


def badness(gate: GateResult) -> float:
    """Order checks by outcome, and then by how much of the room between baseline and limit they use.

    A failure with no number, such as a crash, is the worst of all.
    """
    excess = math.inf if gate.outcome == "failed" else -1.0
    if gate.excess is not None and gate.limit is not None:
        excess = gate.excess / (abs(gate.limit - (gate.baseline or 0)) or 1)
    return -4 * WORST_FIRST.index(gate.outcome) + math.atan(excess)


def item_badness(item: ItemRecord) -> tuple[int, bool, float]:
    """Order items by verdict and worst failure. A scenario is a plainer example than the pooled item."""
    failed = [badness(gate) for gate in item.gates if gate.outcome == "failed"]
    return -WORST_FIRST.index(item.status), item.kind != "pooled", max(failed, default=0)


def worst_by_gate(gates: Iterable[GateResult]) -> dict[str, GateResult]:
    worst: dict[str, GateResult] = {}
    for gate in sorted(gates, key=badness, reverse=True):
        worst.setdefault(gate.gate, gate)
    return worst


def columns(items: Iterable[ItemRecord]) -> list[str]:
    """Give a column to the gates that have a number in most scenarios. The others share the last one."""
    gates = [item.gates for item in items if item.kind == "scenario"]
    counts = Counter(
        word for each in gates for word in dict.fromkeys(one.gate for one in each if one.value is not None)
    )
    common = {word for word, count in counts.most_common(MOST_COLUMNS) if count >= len(gates) / 4}
    shown = [word for word in counts if word in common]
    rest = any(one.gate not in common and _is_telling(one) for each in gates for one in each)
    return [*shown, OTHER] if rest or not shown else shown


def _is_telling(gate: GateResult) -> bool:
    """Return True if the gate applies, and is not a missing baseline, which the verdict already shows."""
    return gate.outcome != "not applicable" and gate.gate != "baseline"


def cells(item: ItemRecord, shown: Sequence[str]) -> list[Cell]:
    """Return one cell for each column, or one across them all if the item has none of their gates."""
    worst = worst_by_gate(item.gates)
    others = [gate for word, gate in worst.items() if word not in shown and _is_telling(gate)]
    if worst.keys().isdisjoint(shown) or (others and OTHER not in shown):
        return [Cell([gate for gate in worst.values() if _is_telling(gate)], -99, across=True)]
    grouped = [others if word == OTHER else [worst[word]] if word in worst else [] for word in shown]
    return [Cell(gates, round(max(map(badness, gates), default=-99), 4)) for gates in grouped]
