"""Whether the hand came. One that stays away provokes no feedback, and would pass for better firmware."""

import numpy as np

from hearing_aid.analysis.disturbance import periods
from hearing_aid.audio.events import KINDS, to_mask
from hearing_aid.gates.compare import Pair
from hearing_aid.gates.timeline import programme_events
from hearing_aid.gates.verdict import unjudged
from hearing_aid.records.run import GateResult, TakeRecord

MOVEMENT = "movement"
LEAST_DISTURBANCE = 1.7


def missed_movements(pair: Pair) -> list[GateResult]:
    """Those that provoke artefacts in every take of the baseline, and leave no sign in most of the run's."""
    results = []
    for index, cue in enumerate(pair.run[0].cues):
        if not all(_provoked(take, index) for take in pair.baseline):
            continue
        missed = sum(_no_sign(take, index) for take in pair.run)
        if missed > len(pair.run) / 2:
            thing, at_s = cue.movement.object, cue.movement.start_s - pair.run[0].programme_s[0]
            message = (
                f"Nothing shows that the {thing} came at {at_s:g} s, in {missed} of "
                f"{len(pair.run)} takes: the baseline always has artefacts there, and now the ears hardly "
                "change. Check the robot or operator. If it did come, accept the run with --accept-failed."
            )
            results.append(unjudged(MOVEMENT, message, "rig"))
    return results


def _provoked(take: TakeRecord, index: int) -> bool:
    if index >= len(take.cues):
        return False
    moving, at_rest = _artefact_shares(take, index)
    return moving > 0.05 + 3 * at_rest


def _no_sign(take: TakeRecord, index: int) -> bool:
    if index >= len(take.disturbances):
        return False
    return take.disturbances[index] < LEAST_DISTURBANCE and not _provoked(take, index)


def _artefact_shares(take: TakeRecord, index: int) -> tuple[float, float]:
    """Of the time during that movement, and at rest, in the ears that it goes to."""
    moving, rest = periods(take.cues, take.programme_s)
    ears = [ear for ear in take.measures if take.cues[index].movement.ear in (ear, "both")]
    events = [event for ear in ears for event in programme_events(take, ear)]
    marked = np.any([to_mask(events, len(rest), kind) for kind in KINDS], axis=0)
    during, at_rest = ((marked & frames).sum() / max(frames.sum(), 1) for frames in (moving[index], rest))
    return during, at_rest
