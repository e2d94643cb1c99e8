"""What the harness asks of a detector."""

from typing import Protocol

from hearing_aid.audio import Sound
from hearing_aid.audio.events import Event


class Detector(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def sha256(self) -> str:
        """Identifies the weights. Baselines are tied to it."""

    def detect(self, recording: Sound, reference: Sound | None) -> list[Event]:
        """Return the events in the recording's time, ordered by start.

        The recording has left and right, or one channel. The reference is what was played, at any rate and
        level, and up to 5 s early or late. Whether the recording deserves a verdict is not decided here.
        """
