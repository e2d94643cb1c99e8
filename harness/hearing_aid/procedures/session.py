"""The takes of one repeat of a procedure."""

from collections.abc import Sequence

from hearing_aid.errors import HearingAidError
from hearing_aid.project.scenario import Programme
from hearing_aid.records.folder import read_take
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.take import Take
from hearing_aid.runs.player import Player


class Session:
    """A replayed or resumed run has takes already, so the aids are touched only for a take that is played."""

    def __init__(self, player: Player, repeat: int) -> None:
        self._player, self._repeat = player, repeat
        self._stored = sum(take.repeat == repeat and not take.problems for take in player.takes)
        self._steps = 0
        self._restart: tuple[int | str | None, bool] | None = None
        self._disturbed = False

    def play(
        self,
        programme: Programme,
        movements: Sequence[Movement] = (),
        volume_db: float = 0,
        seed: int | None = None,
    ) -> TakeRecord:
        self._steps += 1
        if self._steps > self._stored:
            self._disturbed |= bool(self._restart or volume_db)
            if self._restart:
                self._player.restart_aids(*self._restart)
                self._restart = None
        return self._player.play(programme, movements, repeat=self._repeat, volume_db=volume_db, seed=seed)

    def audio(self, take: TakeRecord) -> Take:
        return read_take(self._player.folder, take)

    def back_off(self, volume_db: float) -> None:
        """Turn the aids down now, and not only for the next take."""
        if self._steps > self._stored:
            self._player.set_volume(volume_db)

    def restart(self, program: int | str | None = None, *, reload: bool = False) -> None:
        """Before the next take. Reloading the firmware makes the aids forget what they have learned."""
        self._restart = program, reload

    def refuse_to_resume(self, steps: int) -> None:
        """For steps that build on each other."""
        if self._steps < self._stored < self._steps + steps:
            raise HearingAidError("What the aids had learned was lost in the interruption. Start a new run.")

    def abandon(self) -> None:
        """After an error, leave the aids as the next scenario expects them."""
        if self._disturbed:
            self._player.restart_aids(None, True)
