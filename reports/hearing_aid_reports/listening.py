"""Which takes a report makes playable, and where each Listen button leads."""

from collections.abc import Iterator
from dataclasses import dataclass

from hearing_aid.audio.events import Ear
from hearing_aid.records.run import GateResult, ItemRecord, RunRecord, TakeRecord
from hearing_aid_reports.gate_table import badness, item_badness
from hearing_aid_reports.reading_charts import volume_sweeps

MOST_TAKES = 40


@dataclass(frozen=True)
class Spot:
    """The moment at which a gate's failure can be heard."""

    test: str
    take_id: str
    ear: Ear
    at_s: float


Spots = dict[tuple[str, str, str | None], Spot]
"""The key is the gate, its message and its evidence."""


def take_id(item: ItemRecord, take: TakeRecord) -> str:
    return f"take-{item.name}-{take.repeat}-{take.step}-{take.attempt}"


def failure_spots(run: RunRecord) -> Spots:
    """Return a spot for each failed gate that points at a recording, worst first."""
    takes = {take.recording.path: (item, take) for item in run.items for take in item.takes if take.recording}
    failed = [gate for item in run.items for gate in item.gates if gate.outcome == "failed"]
    return {
        (gate.gate, gate.message, gate.evidence): _spot(gate, *takes[gate.evidence])
        for gate in sorted(failed, key=badness, reverse=True)
        if gate.evidence in takes
    }


def _spot(gate: GateResult, item: ItemRecord, take: TakeRecord) -> Spot:
    """Return where to listen. If the gate names no ear or no time, the take's events give them."""
    at_s = gate.worst_at_s
    rising = [one for sweep in volume_sweeps(item) for one in sweep if one.recording]
    # A search leads to its first step with an artefact, unless the gate is about the judged take itself.
    if at_s is None and gate.point is None and rising:
        marked = (one for one in rising if any(event.ear in (gate.ear, None) for event in one.events))
        take = next(marked, rising[-1])
    events = [event for event in take.events if not gate.ear or event.ear in (gate.ear, None)]
    # A failure at some frequency lasts through the take, so the take's artefacts say nothing about it.
    if at_s is None and events and not isinstance(gate.point, int | float):
        at_s = max(events, key=lambda event: event.duration_s).start_s
    ears = [gate.ear, *(event.ear for event in events if event.start_s == at_s), *take.channels]
    at_s = take.programme_s[0] if at_s is None else at_s
    return Spot(item.name, take_id(item, take), next(filter(None, ears)), at_s)


def wanted_takes(run: RunRecord, spots: Spots) -> list[str]:
    """Return the few takes that a reader most needs, so that a long run's report stays quick and small."""
    kept = {take_id(item, take) for item in run.items for take in item.takes if take.recording}
    return [one for one in dict.fromkeys(_by_need(run, spots)) if one in kept][:MOST_TAKES]


def _by_need(run: RunRecord, spots: Spots) -> Iterator[str]:
    items = sorted(run.items, key=item_badness, reverse=True)
    red = [item for item in items if item.status in ("failed", "invalid")]
    yield from {gate: spot.take_id for (gate, _, _), spot in reversed(spots.items())}.values()
    yield from (spot.take_id for spot in spots.values())
    for item in red:
        yield from [take_id(item, take) for take in item.takes if take.problems][:1]
    for item in items:
        kept = [take_id(item, take) for take in item.judged_takes if take.recording]
        yield from kept if item.status == "failed" else kept[:1]
