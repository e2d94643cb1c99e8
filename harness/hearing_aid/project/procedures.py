"""The `[procedure]` table of a scenario."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from hearing_aid.audio import audio_kind
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import listed
from hearing_aid.project.test_box import BoxSettings
from hearing_aid.records.movement import Movement


def _existing(path: Path, info: ValidationInfo) -> Path:
    """Return the path of a file that must exist. The context resolves it from the scenario's folder."""
    path = info.context(path) if info.context else path
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


File = Annotated[Path, AfterValidator(_existing)]
Level = Annotated[float, Field(ge=40, le=95)]
SPEECH_SETTLING_S = 15
"""Speech mapping lets the aid settle for this long."""


class _Procedure(Schema):
    @property
    def files(self) -> tuple[Path, ...]:
        return ()

    def check(self, tags: Sequence[str], movements: Sequence[Movement]) -> None:
        """Raise ValueError if the rest of the scenario does not suit the procedure."""
        if movements:
            raise ValueError("this procedure needs a still feedback path; remove the movements")


class StableGain(_Procedure):
    kind: Literal["stable-gain"]
    start_db: float = Field(-6, ge=-30, le=0, description="A volume that is stable even with no canceller.")
    most_db: float = Field(26, gt=0, le=40)
    canceller_off_program: int | str | None = Field(None, description="Needed for the added stable gain.")


class Recovery(_Procedure):
    kind: Literal["recovery"]

    def check(self, tags: Sequence[str], movements: Sequence[Movement]) -> None:
        # A hand that leaves ends the howl by itself, which must not pass for a recovery.
        if not movements or min(movement.hold_s for movement in movements) < 1:
            raise ValueError("the recovery procedure needs movements, each with a `hold_s` of 1 or more")


class Entrainment(_Procedure):
    kind: Literal["entrainment"]


class Situations(_Procedure):
    """The scenario's speech, at each of the levels in each of the noises."""

    levels_db_spl: tuple[Level, ...] = Field((55, 65, 80), min_length=1, max_length=10)
    snr_db: float = Field(5, ge=-10, le=30)
    # Paths differ between PCs, so a baseline is tied to the bytes of `files` instead.
    noises: Annotated[tuple[File, ...], BeforeValidator(listed)] = Field(
        min_length=1, max_length=10, exclude=True
    )

    @property
    def files(self) -> tuple[Path, ...]:
        return self.noises

    def check(self, tags: Sequence[str], movements: Sequence[Movement]) -> None:
        super().check(tags, movements)
        if "speech" not in tags:
            raise ValueError("this procedure needs clean speech as `audio`, and the tag `speech`")
        if len({noise.stem for noise in self.noises}) < len(self.noises):
            raise ValueError("two of the `noises` have the same name; rename one")


class Volume(Situations):
    kind: Literal["volume"]
    model: File | None = Field(None, exclude=True, description="From `hearing-aid volume learn`.")

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.noises, self.model) if self.model else self.noises


class SelfLearning(Situations):
    kind: Literal["self-learning"]
    days: int = Field(4, ge=2, le=50)
    reach_db: float = Field(6, ge=3, le=20, description="How far from the fitting the wearer wants to go.")


class DataSheet(_Procedure, BoxSettings):
    """The keys of the aid's `test_box` table replace these. The scenario's sound gives the group delay."""

    kind: Literal["data-sheet"]


class SpeechMap(_Procedure):
    kind: Literal["speech-map"]
    more_audio: Annotated[tuple[File, ...], BeforeValidator(listed)] = Field(
        (), max_length=100, exclude=True, description="Speech that follows the scenario's `audio`."
    )
    analysed_s: float = Field(43, ge=5, le=300, description="The speech is looped or cut to fit.")

    @property
    def files(self) -> tuple[Path, ...]:
        return self.more_audio

    def check(self, tags: Sequence[str], movements: Sequence[Movement]) -> None:
        super().check(tags, movements)
        if unreadable := [path for path in self.more_audio if audio_kind(path) != "readable"]:
            raise ValueError(f"{unreadable[0]} cannot be read as audio; save it as WAV or FLAC")


Procedure = Annotated[
    StableGain | Recovery | Entrainment | Volume | SelfLearning | DataSheet | SpeechMap,
    Field(discriminator="kind"),
]
