"""Plays one repeat of a bench procedure. It ends with an ordinary take, which carries the readings."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.measures.gain import GAIN
from hearing_aid.errors import HearingAidError
from hearing_aid.procedures import PROCEDURES
from hearing_aid.procedures.session import Preference
from hearing_aid.project.scenario import Programme, Scenario
from hearing_aid.records.folder import read_take
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.take import Take
from hearing_aid.runs.player import Player

LoadPreference = Callable[[Path | None], Preference]


class ProcedureSession:
    """A replayed or resumed run has takes already, so the aids are touched only for a take that is played."""

    def __init__(self, player: Player, repeat: int, preference: LoadPreference) -> None:
        self._player, self._repeat, self._preference = player, repeat, preference
        self.fitting = player.fitting
        self._stored = sum(take.repeat == repeat and not take.problems for take in player.takes)
        self._steps = 0
        self._restart: tuple[int | str | None, bool] | None = None
        self._disturbed = False

    def run(self, scenario: Scenario, measures: Sequence[Measure]) -> None:
        measure, steps = PROCEDURES[scenario.procedure_kind or ""]
        try:
            found = steps(self, scenario)
            self._before_take(0)
            take = self._player.play(scenario.programme(), measures, repeat=self._repeat)
        except BaseException:
            if self._disturbed:  # The next scenario expects the aids as their fitting has them.
                with suppress(HearingAidError):  # The first error is the one to tell.
                    self._player.restart_aids(None, True)
            raise
        self._player.add_readings(take, {ear: measure.checked(found.get(ear, {})) for ear in take.measures})

    def play(self, programme: Programme, volume_db: float = 0, seed: int | None = None) -> TakeRecord:
        self._before_take(volume_db)
        return self._player.play(
            programme, [GAIN], repeat=self._repeat, volume_db=volume_db, seed=seed, leading=True
        )

    def audio(self, take: TakeRecord) -> Take:
        return read_take(self._player.folder, take)

    def can_set(self, volume_db: float, program: int | str | None = None) -> bool:
        if self._steps < self._stored:  # The stored take of the next step shows what the answer was.
            step = self._repeat, self._steps + 1
            take = next(take for take in self._player.takes if (take.repeat, take.step) == step)
            return take.volume_db == volume_db and program in (None, take.program)
        return self._player.can_set(volume_db, program)

    def back_off(self, volume_db: float) -> None:
        if self._steps > self._stored:
            self._player.set_volume(volume_db)

    def restart(self, program: int | str | None = None, *, reload: bool = False) -> None:
        self._restart = program, reload

    def refuse_to_resume(self, steps: int) -> None:
        if self._steps < self._stored < self._steps + steps:
            raise HearingAidError("What the aids had learned was lost in the interruption. Start a new run.")

    def preference(self, model: Path | None) -> Preference:
        return self._preference(model)

    def _before_take(self, volume_db: float) -> None:
        self._steps += 1
        if self._steps > self._stored:
            self._disturbed |= bool(self._restart or volume_db)
            if self._restart:
                self._player.restart_aids(*self._restart)
                self._restart = None
