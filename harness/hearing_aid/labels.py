"""Audacity label files: `start TAB end TAB text`, and an optional next line `\\ TAB low Hz TAB high Hz`."""

import csv
import difflib
import itertools
import logging
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hearing_aid.audio.events import EARS, KINDS, Ear, Event, Kind
from hearing_aid.errors import HearingAidError
from hearing_aid.files import tables, write_text

LARGEST_FILE_BYTES = 20_000_000

_KIND_WORDS: dict[str, Kind] = {"howl": "howl", "howls": "howl", "howling": "howl", "alpha": "alpha"}
_EAR_WORDS: dict[str, Ear] = {"left": "left", "l": "left", "right": "right", "r": "right"}
_SEVERITY_WORDS = {"visible", "inaudible", "audible", "annoying", "faint", "light", "slight", "severe"}
# Passing over a label with one of these as a mere note could turn an artefact into clean time.
_SUSPECT = re.compile(r"feedback|whistl|squeal|chirp|\bstm\b|art[ei]fact|alfa", re.IGNORECASE)
_DOUBTING_WORDS = {"no", "not", "without"}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_REMEDY = "Write 'howl' or 'alpha', then 'left' or 'right' if known, or start a note with '#'"
_BLANK_OR_COMMENT = re.compile(r'[\s,;|"]*|#(?!\S*[\t;,]\d).*')
_LIKE_A_NUMBER = r"[-+]?[.,]?\d"
_COMMA_SEPARATED = re.compile(r'("[^"]*"|\\|[^\s,]+) ?, ?("[^"]*"|[^\s,]+) ?,')

log = logging.getLogger(__name__)


def format_labels(events: Iterable[Event]) -> str:
    lines = []
    for event in sorted(events, key=lambda event: event.start_s):
        text = f"{event.kind} {event.ear}" if event.ear else event.kind
        lines.append(f"{event.start_s:.6f}\t{event.end_s:.6f}\t{text}\n")
        if event.low_hz is not None or event.high_hz is not None:
            low, high = (-1 if hz is None else hz for hz in (event.low_hz, event.high_hz))
            lines.append(f"\\\t{low:.6f}\t{high:.6f}\n")
    return "".join(lines)


def write_labels(path: Path, events: Iterable[Event]) -> None:
    write_text(path, format_labels(events))


def format_unknown(kind: Kind, duration_s: float) -> str:
    """Return a note that this artefact was not labelled. It is a label, so that Audacity keeps it."""
    return f"{0:.6f}\t{duration_s:.6f}\t# {kind} unknown\n"


def read_unknown(path: Path) -> frozenset[Kind]:
    """Return the artefacts about which a label file says nothing, not even that they are absent."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return frozenset(kind for kind in KINDS if re.search(rf"# *{kind}:? +unknown", text, re.IGNORECASE))


def read_labels(path: Path) -> list[Event]:
    """Return the artefacts in a label file, ordered by start.

    Labels that are only notes are logged and left out.
    """
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise HearingAidError(f"{path}: over {LARGEST_FILE_BYTES // 10**6} MB, too large for a label file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise HearingAidError(f"{path}: not UTF-8 text. Save it as UTF-8, as Audacity does.") from error
    lines = enumerate((line.rstrip().lstrip(" ") for line in text.split("\n")), 1)
    rows = [(number, line) for number, line in lines if not _BLANK_OR_COMMENT.fullmatch(line)]
    labels: list[list[Event]] = []
    notes: list[str] = []
    for number, line in rows[_title_rows([line for _, line in rows]) :]:
        try:
            _read_line(_fields(line), labels, notes)
        except (ValueError, csv.Error) as error:
            raise HearingAidError(f"{path}, line {number}: {error} (the line is {line[:80]!r})") from error
    if notes:
        examples = ", ".join(map(repr, list(dict.fromkeys(notes))[:5]))
        if not any(labels):
            raise HearingAidError(f"{path}: no label names an artefact ({examples}). Is it clean? {_REMEDY}.")
        log.warning("%s: left out %d labels that name neither howl nor alpha: %s", path, len(notes), examples)
    return sorted((event for label in labels for event in label), key=lambda event: event.start_s)


def _title_rows(lines: list[str]) -> int:
    """Return the number of title lines.

    Text with no label after it is not a title, or it would read as clean.
    """
    for index, line in enumerate(lines):
        damaged_label = any(kind in line.casefold() for kind in KINDS) and re.search(r"\d[.,]\d|\t\d", line)
        if re.match(rf'"?({_LIKE_A_NUMBER}|\\)', line) or damaged_label:
            return index
    return len(lines) if lines and re.match(r'"?start.*end', lines[-1], re.IGNORECASE) else 0


def _fields(line: str) -> list[str]:
    """Split a line at its tabs, or at the separators that a spreadsheet or a person may use instead."""
    marked = re.match(r"[^\s;|]* *([\t;|])", line)
    if not marked and not _COMMA_SEPARATED.match(line):
        return line.split(maxsplit=2 if re.match(rf"\S+\s+{_LIKE_A_NUMBER}", line) else 1)
    separator = marked[1] if marked else ","
    fields = next(csv.reader([line.rstrip(separator)], delimiter=separator, skipinitialspace=True))
    if not marked and len(fields) > 3 and fields[2].isdigit():
        raise ValueError("commas both separate the columns and mark decimals. Separate with tabs")
    return [field.strip() for field in fields]


def _read_line(fields: list[str], labels: list[list[Event]], notes: list[str]) -> None:
    if fields[0] == "\\":
        if not labels:
            raise ValueError("a frequency range must follow its label")
        # Audacity reserves any further backslash lines for later use.
        if labels[-1] and labels[-1][0].low_hz is None and labels[-1][0].high_hz is None:
            labels[-1] = _with_range(labels[-1], fields[1:])
        return
    times = 2 if len(fields) > 2 or (len(fields) == 2 and re.match(_LIKE_A_NUMBER, fields[1])) else 1
    start_s, end_s = _number(fields[0]), _number(fields[times - 1])
    if end_s < start_s:
        raise ValueError("the label ends before it starts")
    text = " ".join(fields[times:])
    labels.append([Event(kind, ear, start_s, end_s) for kind, ear in _meaning(text)])
    if not labels[-1] and not text.startswith("#"):
        notes.append(text)


def _with_range(label: list[Event], fields: list[str]) -> list[Event]:
    found = [hz for field in fields[:2] if (hz := tables.number(field, "hz")) is not None]
    if len(found) < 2:
        return label
    low_hz, high_hz = (hz if hz >= 0 else None for hz in found)
    return [replace(event, low_hz=low_hz, high_hz=high_hz) for event in label]


def _number(field: str) -> float:
    if _NUMBER.fullmatch(field) and math.isfinite(value := float(field.replace(",", "."))):
        return value
    raise ValueError(f"{field[:40]!r} is not a time in seconds. Write start, end and text, separated by tabs")


def _meaning(text: str) -> list[tuple[Kind, Ear | None]]:
    """Return the artefacts and ears that a label's text names. A note names none."""
    words = set() if text.startswith("#") else set(re.findall(r"[^\W\d_]+", text.casefold()))
    kinds = [kind for kind in KINDS if kind in map(_KIND_WORDS.get, words)]
    ears = [ear for ear in EARS if ear in map(_EAR_WORDS.get, words)]
    if "both" in words and not kinds:
        kinds = list(KINDS)
    elif "both" in words:
        ears = ears or list(EARS)
    for word in sorted(words - {*_KIND_WORDS, *_EAR_WORDS, *_SEVERITY_WORDS}):
        expected = KINDS if not kinds else EARS if not ears else ()
        if close := difflib.get_close_matches(word, expected, n=1, cutoff=0.75):
            raise ValueError(f"is {word!r} meant to be {close[0]!r}? {_REMEDY}")
    if kinds and words & _DOUBTING_WORDS and not words & _SEVERITY_WORDS:
        raise ValueError(f"the text may deny the artefact that it names. {_REMEDY}")
    if len(kinds) == len(ears) == 2 and "both" not in words:
        raise ValueError("which artefact is in which ear? Give each its own label")
    if not kinds and words and (_SUSPECT.search(text) or words <= {*_EAR_WORDS, *_SEVERITY_WORDS}):
        raise ValueError(f"the text does not say which artefact it is. {_REMEDY}")
    return list(itertools.product(kinds, ears or (None,)))
