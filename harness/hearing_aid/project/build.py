"""An `[aids.NAME.build]` table: the team's own firmware, built for the PC, as the simulator's aid."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import PathText, listed


class Build(Schema):
    """Paths are relative to the project."""

    library: PathText | None = Field(None, min_length=1, description="A shared library.")
    command: Annotated[tuple[str, ...], BeforeValidator(listed)] | None = Field(
        None, min_length=1, description="A program that works on pipes, and its arguments."
    )
    python: str | None = Field(None, description='A Python class, as "module:Class".')
    rate_hz: int = Field(ge=8000, le=96_000)
    block: int = Field(ge=1, le=16_384, description="The samples that it processes at a time.")
    full_scale_db_spl: float = Field(120, ge=60, le=160, description="The pressure of a sample of 1.0.")
    settings: str = Field("", description="Handed to the build as it is.")
    settle_s: float = Field(2, ge=0, le=60, description="How long it hears noise before its first take.")
    timeout_s: float | None = Field(
        None, gt=0, description="How long one call may take: by default 10 s for a library, or else 120 s."
    )

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.library, self.command, self.python].count(None) != 2:
            raise ValueError("give one of `library`, `command` and `python`")
        if self.python is not None:
            module, _, name = self.python.partition(":")
            if not all(part.isidentifier() for part in (*module.split("."), name)):
                raise ValueError(f'write `python` as "module:Class", not {self.python!r}')
        if "\0" in self.settings:
            raise ValueError("`settings` cannot hold a zero character")
        return self

    @property
    def name(self) -> str:
        return self.library or self.python or " ".join(self.command or ())
