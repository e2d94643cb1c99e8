"""A pair of audiograms from a standard name, a TOML file or a CSV file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.files.tables import Row, number, read_table, words
from hearing_aid.files.toml import read_toml
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS, Audiogram

_EAR_WORDS: dict[Ear, set[str]] = {"left": {"left", "l", "le"}, "right": {"right", "r", "re"}}
_FREQUENCY_WORDS = {"frequency", "frequencies", "freq", "f", "hz", "khz"}
_THRESHOLD_WORDS = {"threshold", "thresholds", "hl", "db", "dbhl", "level", "loss", "both"}
_OTHER_MEASURES = {"bone", "bc", "ucl", "ldl", "mcl", "aided", "spl"}
_NOT_TESTED = {"", "-", "na", "n/a", "nt"}
_OTHER_FORMATS = {"JSON": rb"\{|\[\s*[\[{]", "XML": rb"<[?!A-Za-z]", "PDF": rb"%PDF"}


class _Point(NamedTuple):
    place: str
    ears: tuple[Ear, ...]
    frequency: str
    threshold: str


def load_audiograms(name_or_path: str | Path, folder: Path = Path()) -> tuple[Audiogram, Audiogram]:
    """Return the left and right audiogram.

    A path is relative to `folder`. Thresholds that name no ear are for both.
    """
    if standard := STANDARD_AUDIOGRAMS.get(str(name_or_path).strip().upper()):
        return standard, standard
    path = folder / name_or_path
    if not path.is_file():
        names = ", ".join(STANDARD_AUDIOGRAMS)
        raise HearingAidError(
            f"audiogram '{name_or_path}': give one of {names}, or a TOML or CSV file that exists"
        )
    _refuse_other_formats(path)
    points = list(_toml_points(path) if path.suffix.lower() == ".toml" else _csv_points(path))
    left, right = (_audiogram(path, ear, [point for point in points if ear in point.ears]) for ear in EARS)
    return left, right


def _refuse_other_formats(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(200).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise HearingAidError(
                f"{path}: {name} is not a format that is read for audiograms. Give the thresholds as CSV, "
                "with the columns frequency_hz,left,right, or as TOML."
            )


def load_audiogram(name_or_path: str | Path, ear: Ear | None) -> Audiogram:
    """Return one ear's audiogram. The ear need not be named if both are the same."""
    left, right = load_audiograms(name_or_path)
    if ear is None and left != right:
        raise HearingAidError(f"{name_or_path}: the ears differ; choose one with --ear")
    return right if ear == "right" else left


def _audiogram(path: Path, ear: Ear, points: list[_Point]) -> Audiogram:
    thresholds: dict[float, float] = {}
    for place, _, frequency, threshold in points:
        if threshold.lower() in _NOT_TESTED:
            continue
        frequency_hz, threshold_db_hl = _hertz(frequency), number(threshold, "db(hl)?")
        if frequency_hz is None:
            raise HearingAidError(f"{place}: '{frequency}' is no frequency from 100 to 16000 Hz")
        if threshold_db_hl is None or not -20 <= threshold_db_hl <= 130:
            raise HearingAidError(
                f"{place}: '{threshold}' is no threshold from -20 to 130 dB HL; for no response, write 120"
            )
        if thresholds.setdefault(frequency_hz, threshold_db_hl) != threshold_db_hl:
            raise HearingAidError(f"{place}: a second {ear} threshold at {frequency_hz:g} Hz; keep one")
    if len(thresholds) < 2:
        raise HearingAidError(f"{path}: the {ear} ear needs thresholds at two frequencies or more")
    if max(thresholds.values()) <= 0 and min(thresholds.values()) < -10:
        raise HearingAidError(
            f"{path}: the {ear} thresholds are negative; a hearing loss is positive in dB HL"
        )
    frequencies_hz = tuple(sorted(thresholds))
    return Audiogram(frequencies_hz, tuple(thresholds[frequency] for frequency in frequencies_hz))


def _hertz(cell: str) -> float | None:
    value = number(cell, "k?(hz)?")
    if value is None:
        return None
    # A small number is in kHz. That also reads "1,500" and "1.500" rightly, whichever the mark means.
    value = round(value * 1000, 3) if value <= 16 else value
    return value if 100 <= value <= 16_000 else None


def _ears(heading: str) -> tuple[Ear, ...]:
    """Return the ears whose air-conduction thresholds stand under this heading."""
    found = words(heading)
    named = tuple(ear for ear in EARS if found & _EAR_WORDS[ear])
    return () if found & _OTHER_MEASURES else named or (EARS if found & _THRESHOLD_WORDS else ())


def _is_header(cells: list[str]) -> bool:
    if len(cells) < 2:
        return False
    return _across(cells) or (_frequency_column(cells) is not None and any(map(_ears, cells)))


def _across(header: list[str]) -> bool:
    return sum(_hertz(cell) is not None for cell in header) >= 3 and _hertz(header[0]) is None


def _frequency_column(header: list[str]) -> int | None:
    return next((index for index, cell in enumerate(header) if words(cell) & _FREQUENCY_WORDS), None)


def _csv_points(path: Path) -> Iterator[_Point]:
    """Yield the points of a table that has a row for each ear, a column for each, or a row for each point."""
    header, *rows = read_table(path, _is_header, "frequency_hz,left,right")
    for row in rows:
        if row.cells != header.cells:
            yield from (
                _row_across(header.cells, row) if _across(header.cells) else _row_down(header.cells, row)
            )


def _row_across(header: list[str], row: Row) -> Iterator[_Point]:
    first, *_, last = (index for index, heading in enumerate(header) if _hertz(heading))
    ears = _ears(" ".join(row.cells[:first]))
    return (_Point(row.place, ears, header[index], row.cells[index]) for index in range(first, last + 1))


def _row_down(header: list[str], row: Row) -> Iterator[_Point]:
    frequency = row.cells[_frequency_column(header) or 0]
    labels = " ".join(cell for heading, cell in zip(header, row.cells, strict=True) if not _ears(heading))
    for heading, cell in zip(header, row.cells, strict=True):
        ears = _ears(heading)
        yield _Point(row.place, _ears(f"{heading} {labels}") if ears == EARS else ears, frequency, cell)


def _toml_points(path: Path) -> Iterator[_Point]:
    """Yield each ear's points, from a list beside `frequencies_hz` or from a table by frequency."""
    table = read_toml(path)
    frequencies = next((table.pop(key) for key in list(table) if words(key) & _FREQUENCY_WORDS), None)
    for key, values in table.items():
        if not _ears(key):
            raise HearingAidError(f"{path}: unknown key '{key}'; the keys are frequencies_hz, left and right")
        if isinstance(values, list) and isinstance(frequencies, list) and len(values) == len(frequencies):
            values = dict(zip(map(str, frequencies), values, strict=True))
        if not isinstance(values, dict):
            raise HearingAidError(f"{path}: '{key}' needs a list with a threshold for each of frequencies_hz")
        for frequency, threshold in values.items():
            yield _Point(f"{path}, {key}", _ears(key), frequency, str(threshold))
