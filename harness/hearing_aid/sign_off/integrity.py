"""Checks that a stored run is as it was written, and that its record agrees with itself."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.records.folder import RECORD_NAME, SEAL_NAME, item_files, refuse_if_edited, verified
from hearing_aid.records.run import ItemRecord, RunRecord


def intact_files(run: RunRecord, folder: Path) -> list[str]:
    """The run's evidence, relative to its folder. Any of it that is missing or changed is an error."""
    record = folder / RECORD_NAME
    if run.finished and not (folder / SEAL_NAME).is_file():
        raise HearingAidError(
            f"{record}: cannot be checked, as {SEAL_NAME} is missing. Restore it from a copy."
        )
    refuse_if_edited(folder)
    if contradiction := next(_contradictions(run), None):
        raise HearingAidError(f"{record}: contradicts itself: {contradiction}. Restore it, or run again.")
    files = {file for item in run.items for file in item_files(item)}
    root = folder.resolve()
    paths = {verified(folder, file).resolve().relative_to(root).as_posix() for file in files}
    return sorted(paths | {RECORD_NAME} | ({SEAL_NAME} if run.finished else set()))


def _contradictions(run: RunRecord) -> Iterator[str]:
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
            yield from (f"{item.name} passed, but {why}" for why in _against_passing(item))


def _against_passing(item: ItemRecord) -> Iterator[str]:
    for gate in item.gates:
        if gate.outcome in ("failed", "invalid"):
            yield f"its {gate.gate} gate is {gate.outcome}"
        elif gate.outcome == "passed" and (gate.excess or 0) > 0:
            yield f"its {gate.measure} is beyond the limit"
    if item.kind != "custom" and not any(gate.outcome == "passed" for gate in item.gates):
        yield "none of its gates did"
    if item.kind == "scenario" and not item.takes:
        yield "it has no takes"
    if not all(take.recording for take in item.takes if not take.problems):
        yield "a take has no recording"
    if spoiled(item):
        yield "a take is invalid"


def spoiled(item: ItemRecord) -> bool:
    """Whether a take is invalid, other than through a proven fault of the rig that a retry made good."""
    valid = {(take.repeat, take.step) for take in item.takes if not take.problems}
    return any(
        not problem.proven_rig_fault or (take.repeat, take.step) not in valid
        for take in item.takes
        for problem in take.problems
    )
