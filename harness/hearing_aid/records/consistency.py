"""Checks that a run's record agrees with itself. One that was edited by hand seldom does."""

from collections import Counter
from collections.abc import Iterator

from hearing_aid.records.run import ItemRecord, RunRecord


def contradictions(run: RunRecord) -> Iterator[str]:
    for name, count in Counter(item.name for item in run.items).items():
        if count > 1:
            yield f"{name} has {count} results"
    simulated = [rig.simulated or (rig.identity and rig.identity.source == "simulated") for rig in run.rigs]
    simulated += [item.conditions.simulated for item in run.items if item.conditions]
    if any(simulated) and not run.simulated:
        yield "it holds simulated results, but is not marked as simulated"
    rigs = {rig.name for rig in run.rigs}
    for item in run.items:
        if item.verdict != "invalid" and (unknown := {take.rig or item.rig for take in item.takes} - rigs):
            yield f"{item.name} names the rig {unknown.pop()}, which it does not describe"
        if item.verdict == "passed":
            yield from (f"{item.name} passed, but {why}" for why in _against_passing(item, run.simulated))


def _against_passing(item: ItemRecord, simulated: bool) -> Iterator[str]:
    for gate in item.gates:
        if gate.outcome in ("failed", "invalid"):
            yield f"its {gate.gate} gate is {gate.outcome}"
        elif gate.outcome == "passed" and (gate.excess or 0) > 0:
            yield f"its {gate.measure} is beyond the limit"
    if item.kind != "custom" and not any(gate.outcome == "passed" for gate in item.gates):
        yield "none of its gates did"
    if item.kind == "scenario" and not item.takes:
        yield "it has no takes"
    if not simulated and not all(take.recording for take in item.takes if not take.problems):
        yield "a take has no recording"
    if item.is_spoiled:
        yield "a take is invalid"
