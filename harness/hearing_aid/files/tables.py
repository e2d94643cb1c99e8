"""CSV files as spreadsheets save them: any usual separator, a title above the header, decimal commas."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.errors import HearingAidError

LARGEST_BYTES = 20_000_000


@dataclass(frozen=True)
class Row:
    place: str
    """File and line, for messages."""
    cells: list[str]


def read_table(path: Path, is_header: Callable[[list[str]], bool], example: str) -> list[Row]:
    """Return the header and its rows, all of one length, without empty rows and `#` comments."""
    if path.stat().st_size > LARGEST_BYTES:
        raise HearingAidError(f"{path}: larger than {LARGEST_BYTES // 1_000_000} MB; is it the right file?")
    try:
        text = path.read_text(encoding="utf-8-sig")
        for separator in ",;\t|":
            rows = _rows(path, text, separator)
            for index, row in enumerate(rows):
                if is_header(row.cells):
                    return [_fitted(below, len(row.cells)) for below in rows[index:]]
    except (UnicodeDecodeError, csv.Error) as error:
        raise HearingAidError(f"{path}: not a CSV file in UTF-8; save it as 'CSV UTF-8'") from error
    raise HearingAidError(f"{path}: found no header row such as '{example}'")


def _rows(path: Path, text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [Row(f"{path}, line {reader.line_num}", [cell.strip() for cell in cells]) for cells in reader]
    return [row for row in rows if any(row.cells) and not row.cells[0].startswith("# ")]


def _fitted(row: Row, columns: int) -> Row:
    if any(row.cells[columns:]):
        raise HearingAidError(f"{row.place}: more cells than the header has; quote any that hold a separator")
    return Row(row.place, (row.cells + [""] * columns)[:columns])


def words(cell: str) -> set[str]:
    """Return the words of a heading, whatever its letter case and separators."""
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", cell).lower()))


def number(cell: str, unit: str) -> float | None:
    """Return the number in a cell, or None.

    `unit` is a pattern that may follow it, in lower case with no spaces.
    """
    text = re.sub(r"[\s']", "", cell).lower().replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"[.,](?=\d{3}[.,])", "", text).replace(",", ".")
    match = re.fullmatch(rf"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d\d?)?)(?:{unit})?", text)
    return float(match[1]) if match else None
