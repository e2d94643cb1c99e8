"""What a rig asks of its three drivers. They report a failure by raising `RigError`."""

from collections.abc import Callable, Collection
from typing import Protocol

from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup
from hearing_aid.records.movement import Movement, Obstacle
from hearing_aid.records.run import Identity
from hearing_aid.records.take import Take

WaitUntil = Callable[[float], float]
"""Blocks until the stimulus has reached this time, and returns the time that it really is."""


class AudioDriver(Protocol):
    def play(self, stimulus: Audio, seed: int, alongside: Collection[Callable[[WaitUntil], None]]) -> Take:
        """Play mono sound in pascal, record the ears, and run each of `alongside` meanwhile."""

    def close(self) -> None: ...


class AidControl(Protocol):
    """The aids on the rig: one, or both of a pair."""

    def load(self, aid: AidSetup) -> None:
        """Flash or select the firmware."""

    def reset(self) -> None:
        """Restart the aids, and return when they have settled."""

    def identify(self) -> Identity: ...

    def set_program(self, program: int | str) -> None: ...

    def set_volume(self, volume_db: float) -> None:
        """Set the volume in dB from the fitted gain, not from the last call."""

    def mute(self, ears: Collection[Ear]) -> bool:
        """Silence these aids and let the others play. Return False if that takes a person."""

    def close(self) -> None: ...


class FittingControl(AidControl, Protocol):
    """An aid control that can also load a fitting, and may have a `change_earmould(fitting)` too.

    An operator is asked for each of the two steps that a lab's driver lacks.
    """

    def fit(self, fitting: Fitting) -> None:
        """Load the fitting. The rig then restarts the aids, and sets their program and volume itself."""


class Mover(Protocol):
    @property
    def objects(self) -> Collection[Obstacle]: ...

    @property
    def notice_s(self) -> float:
        """How long before a movement its cue begins."""

    def move(self, movement: Movement, wait_until: WaitUntil) -> float:
        """Make the movement at its time, and return the time at which it was asked for."""

    def close(self) -> None: ...
