"""What stands between a run and its sign-off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.records.run import GateResult, ItemRecord, RunRecord, some_of
from hearing_aid.sign_off.waivers import Waiver


@dataclass(frozen=True)
class Failure:
    item: str
    gate: GateResult
    waiver: Waiver | None


@dataclass(frozen=True)
class Decision:
    obstacles: list[str]
    """Empty if the run may be signed off."""
    failures: list[Failure]
    waivers: Sequence[Waiver]

    @property
    def unused_waivers(self) -> list[Waiver]:
        used = {failure.waiver for failure in self.failures}
        return [waiver for waiver in self.waivers if waiver not in used]

    def caveat(self, draft: bool) -> str | None:
        """Return the word that marks the bundle, or None if it shows a plain pass."""
        return "DRAFT" if draft else "WAIVED" if self.failures else None

    def require_no_obstacles(self, folder: Path) -> None:
        if self.obstacles:
            unused = [
                f"No failure matches the waiver for {waiver.scenario} ({waiver.gate}) on {waiver.firmware}."
                for waiver in self.unused_waivers
            ]
            reasons = "\n  ".join([f"{folder}: cannot be signed off.", *self.obstacles, *unused])
            raise HearingAidError(f"{reasons}\n--draft writes a page marked as a draft.")


def decide(run: RunRecord, waivers: Sequence[Waiver] = ()) -> Decision:
    """Decide whether the run can be signed off. A waiver excuses a failure, but never an invalid result."""
    firmware = {rig.identity.firmware for rig in run.rigs if rig.identity}

    def waiver_for(item: ItemRecord, gate: GateResult) -> Waiver | None:
        covering = (waiver for waiver in waivers if waiver.covers(firmware, item.name, gate.gate, gate.ear))
        return next(covering, None) if gate.cause == "firmware" else None

    failures = [
        Failure(item.name, gate, waiver_for(item, gate)) for item in run.items for gate in _failed(item)
    ]
    obstacles = [*_result_obstacles(run, failures), *_rig_obstacles(run)]
    if len(firmware) > 1:
        obstacles.append(f"The rigs ran different firmware: {some_of(sorted(firmware))}.")
    return Decision(obstacles, failures, waivers)


def _failed(item: ItemRecord) -> list[GateResult]:
    """Return the failed gates. An assertion in a custom test counts as the gate `test`."""
    failed = [gate for gate in item.gates if gate.outcome == "failed"]
    if item.verdict == "failed" and not failed:
        return [GateResult(gate="test", measure="assertion", outcome="failed", message=item.message)]
    return failed


def _is_invalid(item: ItemRecord) -> bool:
    """Return True if any part of the item is invalid, even if its verdict is a failure that is waived."""
    return (
        item.verdict == "invalid" or item.is_spoiled or any(gate.outcome == "invalid" for gate in item.gates)
    )


def _result_obstacles(run: RunRecord, failures: list[Failure]) -> Iterator[str]:
    if failed := [f"{failure.item} ({failure.gate.gate})" for failure in failures if not failure.waiver]:
        yield f"The run failed, with no waiver for: {some_of(failed)}."
    if invalid := [item.name for item in run.items if _is_invalid(item)]:
        yield f"The run has invalid results: {some_of(invalid)}."
    if run.missing:
        yield f"The run is incomplete. These have no result: {some_of(run.missing)}."
    elif not run.finished:
        yield "The run is incomplete: it did not finish."
    elif not any(item.takes for item in run.items):
        yield "The run is incomplete: nothing was recorded."
    elif run.model.mcc is None or not any(item.kind == "detector" for item in run.items):
        yield "The run is incomplete: the detector was not qualified."
    if run.replay_of:
        yield f"The run is a replay of {run.replay_of}: nothing was played."


def _rig_obstacles(run: RunRecord) -> Iterator[str]:
    if run.simulated:
        yield "The run was simulated: no hearing aid was measured."
    for rig in run.rigs:
        if rig.problems:
            yield f"Rig {rig.name} failed its check: {rig.problems[0].message}"
        elif not rig.identity:
            yield f"Rig {rig.name} did not identify the firmware."
        if rig.simulated:
            continue
        if not (rig.calibrated and rig.calibration_expires):
            yield f"Rig {rig.name} was out of calibration: it had none."
        elif rig.calibration_expires < (run.finished or run.started):
            yield f"Rig {rig.name} was out of calibration: it expired on {rig.calibration_expires:%Y-%m-%d}."
