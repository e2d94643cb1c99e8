"""A fitting: what is set for one wearer, as opposed to the firmware that all wearers share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.audiogram_files import load_audiograms
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import PathText, listed, lower_case
from hearing_aid.intelligibility.audiogram import Audiogram


def _in_order(ears: tuple[Ear, ...]) -> tuple[Ear, ...]:
    return tuple(ear for ear in EARS if ear in ears)


Ears = Annotated[
    tuple[Annotated[Ear, BeforeValidator(lower_case)], ...],
    BeforeValidator(listed),
    Field(min_length=1),
    AfterValidator(_in_order),
]


class FittingSettings(Schema):
    """A `[fittings.NAME]` table. An aid's table has the same keys, which a fitting's replace."""

    description: str = ""
    audiogram: PathText | None = Field(None, description="N1 to N7, S1 to S3, or a TOML or CSV file.")
    program: int | str | None = None
    volume_db: float = Field(0, ge=-60, le=60)
    earmould: Annotated[str | None, BeforeValidator(lower_case)] = None
    ears: Ears = Field(EARS, description="The ears that wear an aid.")


def case_name(test: str, fitting: str) -> str:
    """Return the name of a test in one fitting, such as `speech-phone[N4-open]`."""
    return f"{test}[{fitting}]" if fitting else test


@dataclass(frozen=True)
class Fitting:
    audiograms: Mapping[Ear, Audiogram]
    """One for each ear that wears an aid, left first."""
    name: str = ""
    """Empty for an aid that lists no fittings, and so has only the one in its own table."""
    program: int | str | None = None
    volume_db: float = 0
    earmould: str | None = None
    """With none, the simulator suits one to the audiogram, and nobody is asked to change it."""
    note: str = ""

    @classmethod
    def of(cls, audiogram: str) -> Fitting:
        """Return a fitting of both ears to a standard audiogram, such as N3."""
        return cls(dict(zip(EARS, load_audiograms(audiogram), strict=True)))

    @property
    def ears(self) -> tuple[Ear, ...]:
        return tuple(self.audiograms)

    @property
    def summary(self) -> str:
        """All that sets the aid's gain, other than its firmware. A baseline is tied to this text."""
        curves = {
            ear: " ".join(
                f"{hz:g}:{db:g}" for hz, db in zip(one.frequencies_hz, one.thresholds_db_hl, strict=True)
            )
            for ear, one in self.audiograms.items()
        }
        alike = curves.get("left") == curves.get("right")
        hearing = curves["left"] if alike else ", ".join(f"{ear} {curve}" for ear, curve in curves.items())
        parts = [
            self.note,
            f"audiogram {hearing}",
            "" if self.program is None else f"program {self.program}",
            f"volume {self.volume_db:g} dB",
            self.earmould and f"earmould {self.earmould}",
        ]
        return "; ".join(filter(None, parts))
