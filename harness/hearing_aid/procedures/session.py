"""What a bench procedure may ask of the run that it is a part of."""

from pathlib import Path
from typing import Protocol

from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.scenario import Programme
from hearing_aid.records.quantities import Reading
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.take import Take

Found = dict[Ear, dict[str, Reading]]
"""The readings that a procedure found."""


class Preference(Protocol):
    def preferred_gain_db(self, sound: Audio, audiogram: Audiogram) -> float: ...


class Session(Protocol):
    """One repeat of a procedure."""

    @property
    def fitting(self) -> Fitting: ...

    def play(self, programme: Programme, volume_db: float = 0, seed: int | None = None) -> TakeRecord:
        """Return a valid take with its events and gain. It is kept in the run, but no gate judges it."""

    def audio(self, take: TakeRecord) -> Take: ...

    def can_set(self, volume_db: float, program: int | str | None = None) -> bool:
        """Return True if the aids are known to take this setting. Only then may the next take have it."""

    def back_off(self, volume_db: float) -> None:
        """Turn the aids down now, and not only for the next take."""

    def restart(self, program: int | str | None = None, *, reload: bool = False) -> None:
        """Restart the aids before the next take. Reloading the firmware erases what they have learned."""

    def refuse_to_resume(self, steps: int) -> None:
        """Raise an error if a run was interrupted within the next steps, which build on each other."""

    def preference(self, model: Path | None) -> Preference:
        """Load a model of the volume that a wearer prefers. None is the shipped one."""
