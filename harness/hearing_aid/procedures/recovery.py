"""How long an aid howls after its feedback path has changed."""

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.procedures.figures import RECOVERY_TIME, Figures
from hearing_aid.records.run import TakeRecord

EARLY_S = 0.1
"""A howl that starts this long before a movement still belongs to it: cues and labels are not exact."""


def recovery_times(take: TakeRecord) -> Figures:
    """For each movement, the length of the howls that start between it and the next at that ear."""
    return {ear: _of_ear(take, ear) for ear in EARS}


def _of_ear(take: TakeRecord, ear: Ear) -> dict[str, float]:
    starts_s = {
        f"{RECOVERY_TIME} (movement {number}, {cue.movement.object})": cue.given_s + take.alignment[ear].lag_s
        for number, cue in enumerate(take.cues, 1)
        if cue.movement.ear in (ear, "both")
    }
    times_s = dict.fromkeys(starts_s, 0.0)
    for event in take.events:
        begun = [name for name, start_s in starts_s.items() if start_s <= event.start_s + EARLY_S]
        if begun and event.kind == "howl" and event.ear in (ear, None):
            times_s[begun[-1]] = round(times_s[begun[-1]] + event.duration_s, 3)
    return times_s
