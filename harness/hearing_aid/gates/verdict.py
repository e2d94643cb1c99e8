"""From gate results to an item's verdict and the message that pytest shows."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hearing_aid.records.run import Cause, GateResult, ItemRecord


def conclude(item: ItemRecord, gates: Sequence[GateResult], run_folder: Path | None = None) -> ItemRecord:
    """A failure outranks a gate that could not be judged. An item in which no gate passed is invalid."""
    if not any(gate.outcome != "not applicable" for gate in gates):
        gates = [*gates, unjudged("gates", "No gate could be applied, so nothing was tested.")]
    failed, invalid = ([gate for gate in gates if gate.outcome == bad] for bad in ("failed", "invalid"))
    if failed or invalid:
        # An aid that lost its gain howls less, and is no better for it.
        gates = [gate.model_copy(update={"improved": False}) for gate in gates]
        outcome = "failed" if failed else "could not be judged"
        lines = [f"{_names(failed or invalid)}: {item.name} {outcome}."]
        lines += [f"  {gate.message}{_evidence(gate, run_folder)}" for gate in failed + invalid]
        message = "\n".join(lines)
    elif better := _names(gate for gate in gates if gate.improved):
        message = f"Better than the baseline ({better}): a candidate for `hearing-aid baseline accept`."
    else:
        message = ""
    verdict = "failed" if failed else "invalid" if invalid else "passed"
    return item.model_copy(update={"gates": tuple(gates), "verdict": verdict, "message": message})


def unjudged(gate: str, message: str, cause: Cause = "setup") -> GateResult:
    return GateResult(gate=gate, measure=gate, outcome="invalid", cause=cause, message=message)


def against_release(gates: Iterable[GateResult]) -> list[GateResult]:
    """The same results, told apart from those against the rolling baseline."""
    return [
        gate.model_copy(
            update={
                "measure": f"{gate.measure}, since the release",
                "message": f"Against the pinned release: {gate.message}",
                "improved": False,
            }
        )
        for gate in gates
    ]


def _names(gates: Iterable[GateResult]) -> str:
    return ", ".join(dict.fromkeys(gate.gate for gate in gates))


def _evidence(gate: GateResult, run_folder: Path | None) -> str:
    if gate.evidence is None:
        return ""
    path = (run_folder or Path()) / gate.evidence
    return f" Listen to {path}" if gate.worst_at_s is None else f" Worst at {gate.worst_at_s:.2f} s in {path}"
