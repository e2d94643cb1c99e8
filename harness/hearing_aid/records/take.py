"""One play and recording. From here on, real and simulated rigs are alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear, Event
from hearing_aid.records.action import DoneAction
from hearing_aid.records.run import Channel, Cue, Problem
from hearing_aid.records.test_box import Box


@dataclass(frozen=True)
class Witnesses:
    """What the rig knows besides the ears. Only the validity check and the test box read it."""

    unaided_db: Mapping[Ear, Sequence[float]] = field(default_factory=dict)
    """Gain from the head to each ear with the aids off, per band of `audio.levels.BANDS_HZ`."""
    microphone: Audio | None = None
    """The reference microphone, in pascal."""
    loopback: Audio | None = None
    """The loopback channel, scaled to equal the stimulus."""
    flagged: bool = False
    """The card reported an overflow or underflow, which alone proves nothing."""
    has_card: bool = True
    """A simulated rig has no card, cable or battery that could spoil a take."""


@dataclass(frozen=True)
class Take:
    recording: Audio
    """One column for each of `channels`, in digital full scale, padding included."""
    channels: Mapping[Ear, Channel]
    """The ears that were recorded, left first."""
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
    actions: tuple[DoneAction, ...] = ()
    box: Box | None = None
    """The calibration of a real test box. A take that has it also stores the reference microphone."""

    @property
    def ears(self) -> tuple[Ear, ...]:
        return tuple(self.channels)

    @property
    def full_scale_pa(self) -> tuple[float, ...]:
        return tuple(channel.full_scale_pa for channel in self.channels.values())

    def of_ears(self, ears: tuple[Ear, ...]) -> Take:
        """Return the take with only these of its ears."""
        if ears == self.ears:
            return self
        columns = [self.ears.index(ear) for ear in ears]
        return replace(
            self,
            recording=Audio(self.recording.samples[:, columns], self.recording.rate_hz),
            channels={ear: self.channels[ear] for ear in ears},
            truth=self.truth and tuple(event for event in self.truth if event.ear in ears),
        )
