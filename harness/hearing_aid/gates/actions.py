"""Whether the takes hold the scenario's actions. A scenario that adapts is played without them if need be."""

from hearing_aid.gates.verdict import unjudged
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.run import GateResult, ItemRecord

ACTION = "action"


def unserved_actions(item: ItemRecord, baseline: Baseline | None) -> list[GateResult]:
    """Return a result unless the run and the baseline both have all actions done."""
    why = next((take.unserved for take in item.judged_takes if take.unserved), "")
    unserved_before = bool(baseline and any(take.unserved for take in baseline.takes))
    if why and baseline and not unserved_before:
        message = f"The scenario's actions were done for the baseline, but not now. {why}"
        if baseline.conditions.simulated:  # On a real rig, the driver may be at fault.
            return [GateResult(gate=ACTION, measure=ACTION, outcome="failed", message=message)]
        return [unjudged(ACTION, message, "rig")]
    if why:
        message = f"Not applicable: the sound was played without its actions. {why}"
        return [GateResult(gate=ACTION, measure=ACTION, outcome="not applicable", message=message)]
    if unserved_before:
        return [
            unjudged("baseline", "The baseline was made without the scenario's actions. Accept this run.")
        ]
    return []
