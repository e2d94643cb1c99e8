"""From gate results to an item's verdict and the message that pytest shows."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hearing_aid.records.run import Cause, GateResult, ItemRecord, Problem, TakeRecord


def conclude(item: ItemRecord, gates: Sequence[GateResult], run_folder: Path | None = None) -> ItemRecord:
    """A failure outranks a gate that could not be judged. An item in which no gate passed is invalid."""
    if not any(gate.outcome != "not applicable" for gate in gates):
        gates = [*gates, unjudged("gates", "No gate could be applied, so nothing was tested.")]
    failed, invalid = ([gate for gate in gates if gate.outcome == bad] for bad in ("failed", "invalid"))
    if failed or invalid:
        # An aid that lost its gain howls less, and is no better for it.
        gates = [gate.model_copy(update={"improved": False}) for gate in gates]
        lacking = all(gate.gate == "baseline" for gate in invalid)
        outcome = (
            "failed" if failed else "has no baseline to compare with" if lacking else "could not be judged"
        )
        lines = [f"{_names(failed or invalid)}: {item.name} {outcome}."]
        lines += dict.fromkeys(f"  {gate.message}{_evidence(gate, run_folder)}" for gate in failed + invalid)
        message = "\n".join(lines)
    elif better := _names(gate for gate in gates if gate.improved):
        message = f"Better than the baseline ({better}). It is a candidate if the whole run passed."
    else:
        message = ""
    message = "\n  ".join(filter(None, (message, *item.notes)))
    verdict = "failed" if failed else "invalid" if invalid else "passed"
    return item.model_copy(update={"gates": tuple(gates), "verdict": verdict, "message": message})


def broken_off(item: ItemRecord, why: str, run_folder: Path | None = None) -> ItemRecord:
    """Return the verdict on an item that could not be measured. It is invalid, unless the firmware did it."""
    last = {(take.repeat, take.step): take for take in item.takes}.values()
    problems = [(problem, take) for take in last for problem in take.problems]
    faults = {(one.gate, one.ear): _fault(one, take) for one, take in reversed(problems) if one.gate}
    if not faults:
        message = f"validity: {item.name} is invalid.\n  {why}"
        return item.model_copy(update={"verdict": "invalid", "message": message})
    others = [unjudged("validity", why, "rig")] if not all(one.gate for one, _ in problems) else []
    return conclude(item, [*reversed(faults.values()), *others], run_folder)


def _fault(problem: Problem, take: TakeRecord) -> GateResult:
    return GateResult(
        gate=problem.gate or "",
        measure=problem.code,
        ear=problem.ear,
        outcome="failed",
        evidence=take.recording.path if take.recording else None,
        message=f"Repeat {take.repeat}: {problem.message} {problem.remedy}",
    )


def unjudged(gate: str, message: str, cause: Cause = "setup") -> GateResult:
    return GateResult(gate=gate, measure=gate, outcome="invalid", cause=cause, message=message)


def against_release(gates: Iterable[GateResult]) -> list[GateResult]:
    """The same results, told apart from those against the rolling baseline."""
    return [
        gate.model_copy(
            update={
                "measure": f"{gate.measure}, since the release",
                "message": f"Against the pinned release: {gate.message}",
                "against_release": True,
                "improved": False,
            }
        )
        for gate in gates
        if gate.outcome != "not applicable"
    ]


def _names(gates: Iterable[GateResult]) -> str:
    return ", ".join(dict.fromkeys(gate.gate for gate in gates))


def _evidence(gate: GateResult, run_folder: Path | None) -> str:
    if gate.evidence is None:
        return ""
    path = (run_folder or Path()) / gate.evidence
    return f" Listen to {path}" if gate.worst_at_s is None else f" Worst at {gate.worst_at_s:.2f} s in {path}"
