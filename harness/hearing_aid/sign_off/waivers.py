"""Failures that someone with the authority has accepted, for one firmware version."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, StringConstraints

from hearing_aid.audio.events import Ear
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import lower_case, read_toml, validated

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Waiver(Schema):
    firmware: Words
    scenario: Words
    gate: Words
    ear: Annotated[Literal[Ear, "both"], BeforeValidator(lower_case)] = "both"
    reason: Words
    approver: Words

    def covers(self, firmware: set[str], scenario: str, gate: str, ear: Ear | None) -> bool:
        return (
            firmware == {self.firmware}
            and self.scenario == scenario
            and self.gate.lower() == gate.lower()
            and self.ear in (ear, "both")
        )


class WaiverFile(Schema):
    waivers: tuple[Waiver, ...]


def read_waivers(path: Path) -> tuple[Waiver, ...]:
    return validated(WaiverFile, read_toml(path), path).waivers
