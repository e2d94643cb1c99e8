"""One play and recording. From here on, real and simulated rigs are alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hearing_aid.audio import Audio
from hearing_aid.events import Event
from hearing_aid.record import Cue, Problem


@dataclass(frozen=True)
class Witnesses:
    """What the rig knows besides the ears. Only the validity check reads it."""

    unaided_db: Sequence[Sequence[float]] | None = None
    """Gain from the head to each ear with the aids off, per band of `validity.levels.BANDS_HZ`."""
    microphone: Audio | None = None
    """The reference microphone, in pascal."""
    loopback: Audio | None = None
    """The loopback channel, scaled to equal the stimulus."""
    flagged: bool = False
    """The card reported an overflow or underflow, which alone proves nothing."""


@dataclass(frozen=True)
class Take:
    recording: Audio
    """Left and right, in digital full scale, padding included."""
    recording_full_scale_pa: tuple[float, float]
    """Per ear, the pressure that a sample of 1.0 stands for."""
    stimulus: Audio
    """What was played: mono, in pascal at the head, padding included. It is the detector's reference."""
    programme_s: tuple[float, float]
    """Start and end of the scenario's own audio in the stimulus's time."""
    cues: tuple[Cue, ...] = ()
    problems: tuple[Problem, ...] = ()
    """What the rig itself noticed while recording."""
    truth: tuple[Event, ...] | None = None
    """Computed labels of a simulated take, for benchmarks and tests. No verdict reads them."""
    witnesses: Witnesses = field(default_factory=Witnesses)
