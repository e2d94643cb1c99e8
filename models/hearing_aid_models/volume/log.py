"""A CSV log of sounds and the volumes that one wearer chose for them."""

from functools import cache
from pathlib import Path

import numpy as np

from hearing_aid.audio import Audio, pascal
from hearing_aid.errors import HearingAidError
from hearing_aid.files.tables import Row, number, read_table, words
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid_models.volume.clips import read_sound
from hearing_aid_models.volume.features import LEVEL_COLUMN, modulation_and_level, with_audiogram

FEWEST_ROWS, MOST_ROWS = 5, 100_000
_LEVEL_WORDS = {"level", "spl"}
_VOLUME_WORDS = {"volume", "gain"}
_SOUND_WORDS = {"sound", "file", "filename", "audio", "path", "recording", "clip", "wav"}


def read_log(
    path: Path, audiogram: Audiogram, full_scale_db_spl: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The learner's inputs and the chosen gain in dB, a row each. Sounds are named relative to the log.

    A row with no level takes it from its file, in which an RMS of 1 is `full_scale_db_spl`.
    """
    header, *rows = read_table(path, _is_header, "sound,level_db_spl,volume_db")
    if not FEWEST_ROWS <= len(rows) <= MOST_ROWS:
        raise HearingAidError(f"{path}: has {len(rows)} rows; learning takes {FEWEST_ROWS} to {MOST_ROWS}")
    sound, level, volume = (_column(header, role) for role in ("sound", "level", "volume"))
    assert sound is not None and volume is not None

    @cache
    def features_of(file: Path) -> np.ndarray:
        recorded = read_sound(file)
        return modulation_and_level(
            Audio(recorded.samples * pascal(full_scale_db_spl or 94), recorded.rate_hz)
        )

    inputs, chosen_db = [], []
    for row in rows:
        file = path.parent / row.cells[sound].replace("\\", "/")
        if not file.is_file():
            raise HearingAidError(
                f"{row.place}: there is no sound file '{file}'; name it relative to the log"
            )
        inputs.append(with_audiogram(features_of(file), audiogram))
        if level is not None and row.cells[level]:
            inputs[-1][LEVEL_COLUMN] = _decibels(row, level, "level", 0, 140)
        elif full_scale_db_spl is None:
            raise HearingAidError(
                f"{row.place}: has no level; fill in level_db_spl, or give --full-scale-db-spl"
            )
        chosen_db.append(_decibels(row, volume, "volume", -60, 120))
    return np.array(inputs), np.array(chosen_db)


def _role(heading: str) -> str | None:
    """Return what a column holds. "volume level" is a volume, and "sound level" is a level."""
    roles = (("volume", _VOLUME_WORDS), ("level", _LEVEL_WORDS), ("sound", _SOUND_WORDS))
    return next((role for role, known in roles if words(heading) & known), None)


def _is_header(cells: list[str]) -> bool:
    return {"sound", "volume"} <= set(map(_role, cells))


def _column(header: Row, role: str) -> int | None:
    found = [index for index, heading in enumerate(header.cells) if _role(heading) == role]
    if len(found) > 1:
        names = " and ".join(f"'{header.cells[index]}'" for index in found)
        raise HearingAidError(f"{header.place}: {names} could each be the {role}; rename all but one")
    return found[0] if found else None


def _decibels(row: Row, column: int, name: str, lowest: float, highest: float) -> float:
    value = number(row.cells[column], "db(spl)?")
    if value is None or not lowest <= value <= highest:
        raise HearingAidError(
            f"{row.place}: '{row.cells[column]}' is no {name} from {lowest} to {highest} dB"
        )
    return value
