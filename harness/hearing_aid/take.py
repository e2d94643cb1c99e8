"""One play and recording. From here on, real and simulated rigs are alike."""

from dataclasses import dataclass

from hearing_aid.audio import Audio
from hearing_aid.events import Event
from hearing_aid.record import Cue, Problem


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
