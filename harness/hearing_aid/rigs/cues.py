"""Doing movements and actions at their times in a take, and noting when they were really done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hearing_aid.records.action import Action, DoneAction
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Cue, Problem
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import RigError, problem
from hearing_aid.rigs.protocols import Mover, WaitUntil

LATEST_CUE_S = 0.25


class CueLog:
    """It is given times from the start of the programme, and notes times of the stimulus."""

    def __init__(self, programme_s: tuple[float, float]) -> None:
        self._programme_s = programme_s
        self._cues: dict[Movement, Cue] = {}
        self._actions: list[DoneAction] = []
        self.problems: list[Problem] = []

    def move(self, mover: Mover, movement: Movement, wait_until: WaitUntil) -> None:
        shifted = movement.model_copy(update={"start_s": movement.start_s + self._programme_s[0]})
        try:
            self._cues[movement] = Cue(movement=shifted, given_s=mover.move(shifted, wait_until))
        except RigError as error:
            self.problems.append(error.problem)

    def act(self, do: Callable[[Action], None], action: Action, wait_until: WaitUntil) -> None:
        shifted = action.model_copy(update={"at_s": action.at_s + self._programme_s[0]})
        done_s = wait_until(shifted.at_s)
        try:
            do(action)
            self._actions.append(DoneAction(action=shifted, done_s=done_s, answered_s=wait_until(done_s)))
        except RigError as error:
            self.problems.append(error.problem)

    def added_to(self, take: Take, movements: Sequence[Movement]) -> Take:
        in_order = sorted(movements, key=lambda movement: movement.start_s)
        return replace(
            take,
            programme_s=self._programme_s,
            cues=tuple(self._cues[movement] for movement in in_order if movement in self._cues),
            actions=tuple(self._actions),
            problems=(*take.problems, *self.problems, *self._mistimed()),
        )

    def _mistimed(self) -> Iterator[Problem]:
        times_s = [(cue.movement.start_s, cue.given_s) for cue in self._cues.values()]
        times_s += [(one.action.at_s, one.done_s) for one in self._actions]
        for due_s, given_s in times_s:
            if abs(given_s - due_s) > LATEST_CUE_S:
                message = f"The cue for {due_s:.1f} s came {given_s - due_s:+.2f} s off."
                yield problem("late-cue", message, proven=True)
        for one in self._actions:
            # The take might not hold the change at all. The aids may be the slow part, so it is not retried.
            if not one.action.restart and one.answered_s > max(
                self._programme_s[1], one.done_s + LATEST_CUE_S
            ):
                message = f"The request at {one.done_s:.1f} s was answered only after the sound had ended."
                yield problem("late-cue", message)
