"""Things that come near an ear and change its feedback path."""

from typing import Literal

from pydantic import Field

from hearing_aid.files.schema import Schema

Obstacle = Literal["hand", "phone", "hat"]


class Movement(Schema):
    """It sets off at `start_s`, arrives after `travel_s`, stays for `hold_s` and leaves as it came."""

    object: Obstacle = "hand"
    ear: Literal["left", "right", "both"] = "both"
    start_s: float = Field(ge=0)
    travel_s: float = Field(0.3, gt=0)
    hold_s: float = Field(1.0, ge=0)

    @property
    def end_s(self) -> float:
        return self.start_s + 2 * self.travel_s + self.hold_s
