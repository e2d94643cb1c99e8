"""Whether the hand came. One that stays away provokes no feedback, and would pass for better firmware."""

from collections.abc import Sequence

import numpy as np

from hearing_aid.analysis.disturbance import periods
from hearing_aid.audio.events import KINDS, to_mask
from hearing_aid.gates.timeline import programme_events
from hearing_aid.gates.verdict import unjudged
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.run import GateResult, TakeRecord

MOVEMENT = "movement"
LEAST_DISTURBANCE = 1.7
RESTLESS_DB = 4
"""Where takes differ by this much at rest, the aid's own ringing can hide a movement."""


def missed_movements(takes: Sequence[TakeRecord], baseline: Baseline | None) -> list[GateResult]:
    """Return a result for each movement that the ears do not show, unless a person has vouched for that."""
    results = []
    restless = not baseline and any(_is_restless(take) for take in takes)
    for index in () if restless else unseen_movements(takes, baseline):
        if baseline and index in baseline.unseen_movements:
            continue
        movement = takes[0].cues[index].movement
        at_s = movement.start_s - takes[0].programme_s[0]
        message = (
            f"Nothing shows that the {movement.object} came at {at_s:g} s: "
            "in most takes it provokes no artefact, and the ears hardly change. Check the robot or operator. "
            "If it did come, accept the run with --accept-failed."
        )
        results.append(unjudged(MOVEMENT, message, "rig"))
    if restless and unseen_movements(takes, None):
        message = "Not applicable: the aid is so restless that the ears cannot show the movement."
        results.append(GateResult(gate=MOVEMENT, measure=MOVEMENT, outcome="not applicable", message=message))
    blind = takes[0].cues and not takes[0].disturbances
    if blind and not results:
        message = "Not applicable: only artefacts can show a movement with one ear, or with no time at rest."
        results.append(GateResult(gate=MOVEMENT, measure=MOVEMENT, outcome="not applicable", message=message))
    return results


def unseen_movements(takes: Sequence[TakeRecord], baseline: Baseline | None, share: float = 0.5) -> list[int]:
    """Return the indices of the movements that should leave a sign, and leave none in over this share."""
    unseen = []
    for index, cue in enumerate(takes[0].cues):
        if cue.movement.ear not in (*takes[0].channels, "both"):
            continue
        provokes = baseline is not None and all(_provoked(take, index) for take in baseline.takes)
        if sum(_no_sign(take, index, provokes) for take in takes) > share * len(takes):
            unseen.append(index)
    return unseen


def unreliable_movements(takes: Sequence[TakeRecord]) -> tuple[int, ...]:
    """Return the movements of which a baseline of these takes cannot demand a sign."""
    return tuple(unseen_movements(takes, None, 0.1 if any(map(_is_restless, takes)) else 0.5))


def _is_restless(take: TakeRecord) -> bool:
    departures = (one.get("added_sound_db") for one in take.measures.values())
    return any(isinstance(db, float) and db > RESTLESS_DB for db in departures)


def _provoked(take: TakeRecord, index: int) -> bool:
    if index >= len(take.cues):
        return False
    moving, at_rest = _artefact_shares(take, index)
    return moving > 0.05 + 3 * at_rest


def _no_sign(take: TakeRecord, index: int, provokes: bool) -> bool:
    """Where the disturbance cannot be measured, a sign is due only if the baseline always has artefacts."""
    still = take.disturbances[index] < LEAST_DISTURBANCE if index < len(take.disturbances) else provokes
    return still and not _provoked(take, index)


def _artefact_shares(take: TakeRecord, index: int) -> tuple[float, float]:
    """Of the time during that movement, and at rest, in the ears that it goes to."""
    moving, rest = periods(take.cues, take.programme_s)
    ears = [ear for ear in take.measures if take.cues[index].movement.ear in (ear, "both")]
    events = [event for ear in ears for event in programme_events(take, ear)]
    marked = np.any([to_mask(events, len(rest), kind) for kind in KINDS], axis=0)
    during, at_rest = ((marked & frames).sum() / max(frames.sum(), 1) for frames in (moving[index], rest))
    return during, at_rest
