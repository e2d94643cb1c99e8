"""Files with the frequency response of a coupler or a microphone."""

from pathlib import Path

import numpy as np

from hearing_aid.errors import HearingAidError
from hearing_aid.files.tables import number, read_table, words

_NEEDED_HZ = (200, 8000)
_FREQUENCY = {"hz", "khz", "frequency", "freq"}
_LEVEL = {"db", "response", "correction", "magnitude", "level", "gain"}


def read_response(path: Path, most_at_1_khz_db: float) -> dict[float, float]:
    """Return by frequency how many dB more the input reads than it should."""
    if not path.is_file():
        raise HearingAidError(f"{path}: there is no such file. Check the rig's `responses`.")
    header, *rows = read_table(path, lambda cells: _columns(cells) is not None, "hz,db")
    across, down = _columns(header.cells) or (0, 1)
    scale = 1000 if "khz" in words(header.cells[across]) else 1
    response: dict[float, float] = {}
    for row in rows:
        hz, level_db = number(row.cells[across], "hz"), number(row.cells[down], "db")
        if hz is None or level_db is None or hz <= 0 or abs(level_db) > 60:
            raise HearingAidError(f"{row.place}: give a frequency over 0 Hz, and a level within 60 dB of 0.")
        if response.setdefault(scale * hz, level_db) != level_db:
            raise HearingAidError(f"{row.place}: {scale * hz:g} Hz comes twice. Keep one.")
    response = dict(sorted(response.items()))
    if not response or min(response) > _NEEDED_HZ[0] or max(response) < _NEEDED_HZ[1]:
        raise HearingAidError(
            f"{path}: must reach from {_NEEDED_HZ[0]} to {_NEEDED_HZ[1]} Hz. "
            "Add rows, and write frequencies with no separator of thousands."
        )
    if abs(level_db := float(np.interp(1000, list(response), list(response.values())))) > most_at_1_khz_db:
        raise HearingAidError(
            f"{path}: has {level_db:+.1f} dB at 1000 Hz. Give the deviation from a flat response, "
            "not the sensitivity, which calibration finds."
        )
    return response


def _columns(cells: list[str]) -> tuple[int, int] | None:
    """Return the columns of frequency and level, if this is the header."""
    across = [index for index, cell in enumerate(cells) if words(cell) & _FREQUENCY]
    down = [index for index, cell in enumerate(cells) if words(cell) & _LEVEL and index not in across[:1]]
    return (across[0], down[0]) if across and len(down) == 1 else None
