"""How long an aid howls after its feedback path has changed."""

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.audio.events import Ear
from hearing_aid.records.quantities import Quantity

EARLY_S = 0.1
"""A howl that starts this long before a movement still belongs to it: cues and labels are not exact."""


def _read(take: AlignedTake, ear: Ear) -> dict[str, object]:
    """For each movement, add up the howls that start between it and the next at that ear."""
    starts_s = {
        f"movement {number}, {cue.movement.object}": cue.given_s + take.lag_s(ear)
        for number, cue in enumerate(take.take.cues, 1)
        if cue.movement.ear in (ear, "both")
    }
    times_s = dict.fromkeys(starts_s, 0.0)
    for event in take.events:
        begun = [name for name, start_s in starts_s.items() if start_s <= event.start_s + EARLY_S]
        if begun and event.kind == "howl" and event.ear in (ear, None):
            times_s[begun[-1]] = round(times_s[begun[-1]] + event.duration_s, 3)
    return {"recovery_time_s": times_s}


_TIME = Quantity(
    id="recovery_time",
    reading="recovery_time_s",
    unit="s",
    margin=0.15,
    ceiling=0.8,
    optional=True,
    keys={"margin": "recovery_margin_s", "ceiling": "recovery_ceiling_s", "widening": "bench_widening"},
)
RECOVERY = Measure("recovery", [_TIME], _read, suits=lambda scenario: scenario.procedure_kind == "recovery")
