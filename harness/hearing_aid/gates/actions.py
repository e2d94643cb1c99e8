"""Whether the takes hold the scenario's actions. A scenario that adapts is played without them if need be."""

from hearing_aid.gates.comparable import Standard
from hearing_aid.gates.verdict import unjudged
from hearing_aid.records.run import GateResult, ItemRecord

ACTION = "action"


def unserved_actions(item: ItemRecord, standard: Standard) -> list[GateResult]:
    """Return a result if the sound was played without its actions."""
    why = next((take.unserved for take in item.judged_takes if take.unserved), "")
    if why and standard.had_actions:
        message = f"The scenario's actions were done for the baseline, but not now. {why}"
        if item.conditions and item.conditions.simulated:  # On a real rig, the driver may be at fault.
            return [GateResult(gate=ACTION, measure=ACTION, outcome="failed", message=message)]
        return [unjudged(ACTION, message, "rig")]
    message = f"Not applicable: the sound was played without its actions. {why}"
    return [GateResult(gate=ACTION, measure=ACTION, outcome="not applicable", message=message)] if why else []


def action_notes(item: ItemRecord) -> list[str]:
    return [f"It was played without its actions. {one.unserved}" for one in item.takes if one.unserved][:1]
