"""Things that are done to the aids in the middle of a take."""

from typing import Self

from pydantic import Field, model_validator

from hearing_aid.files.schema import Schema


class Action(Schema):
    at_s: float = Field(ge=0, description="From the start of the audio.")
    volume_db: float | None = Field(None, ge=-60, le=60, description="Relative to the fitting's volume.")
    program: int | str | None = None
    restart: bool = False

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if (self.volume_db is not None) + (self.program is not None) + self.restart != 1:
            raise ValueError("give one of `volume_db`, `program` and `restart = true`")
        return self


class DoneAction(Schema):
    """An action, and when the rig really did it. All times, `action.at_s` too, are in the stimulus's time."""

    action: Action
    done_s: float
    """When the request was sent to the aids."""
    answered_s: float
    """When their driver had finished. After a restart, that includes the wait for the aids to settle."""
