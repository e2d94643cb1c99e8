"""What a baseline file holds."""

from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import AwareDatetime, Field, JsonValue, model_validator

from hearing_aid.audio.events import Ear
from hearing_aid.files.schema import Schema
from hearing_aid.records.run import Conditions, ModelRecord, TakeRecord
from hearing_aid.records.sound import EarRange

Act = Literal["accepted", "accepted though failed", "rescored", "pinned", "retired"]


class Approval(Schema):
    """Who changes a baseline, and why."""

    by: str
    reason: str
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class Change(Approval):
    """One line of a baseline's history."""

    action: Act
    aid: str
    """The profile that was run. New firmware replaces the baseline that it was compared with."""
    firmware: str
    runs: tuple[str, ...]


class _WithHistory(Schema):
    format_version: Literal[2]
    history: tuple[Change, ...] = Field(min_length=1)

    @property
    def accepted(self) -> Change:
        """The change that brought in the present takes."""
        return next((c for c in reversed(self.history) if c.action.startswith("accepted")), self.history[0])

    def changed(self, action: Act, approval: Approval, **fields: object) -> Self:
        """Return a copy with these fields replaced, and with a line of history that says so."""
        change = self.accepted.model_copy(update={"action": action, **dict(approval)})
        return self.model_copy(update={**fields, "history": (*self.history, change)})


class DetectorBaseline(_WithHistory):
    model: ModelRecord


class Habit(Schema):
    """How one quantity behaves in all the cases that were accepted together."""

    stray: float
    """The most by which a take was worse than three quarters of the takes of its case."""
    highest: float


class Baseline(_WithHistory):
    scenario: str
    """The name of the case: the scenario, and its fitting in brackets if that has a name."""
    conditions: Conditions
    measures: dict[str, int]
    """The version of each measure that the takes were read with, by name."""
    in_suite: bool = True
    """Whether every complete run must have this case. Only `baseline retire` takes it out."""
    unseen_movements: tuple[int, ...] = ()
    """The movements, counted from 0, that a person has vouched for though the ears do not show them."""
    simulated_aid: dict[str, JsonValue] | None = None
    """The settings of the built-in model. With the takes' seeds, they make the audio again."""
    takes: tuple[TakeRecord, ...] = Field(min_length=1)
    """Their files are named as in the audio store."""
    habits: dict[str, Habit] = {}
    """By the id of the quantity."""
    sound: dict[Ear, EarRange] = {}

    @model_validator(mode="after")
    def _is_measured(self) -> Self:
        if not all(take.is_measured and tuple(take.channels) == self.conditions.ears for take in self.takes):
            raise ValueError("a take is invalid, or lacks an ear")
        has_levels = tuple(self.sound) == self.conditions.ears or all(take.sound for take in self.takes)
        if self.measures.get("sound") and not has_levels:
            raise ValueError("the levels for the `sound` gate are missing")
        return self
