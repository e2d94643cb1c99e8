"""Lays out an evaluation with the models side by side, for the terminal and as a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from textwrap import shorten

import numpy as np

from hearing_aid.analysis.evaluation import Evaluation, ModelScores, RecordingScore
from hearing_aid.audio.events import KINDS
from hearing_aid.labelled.metrics import CLASSES, LONG_S, Rates, Scores
from hearing_aid.records.folder import RECORD_NAME, read_run
from hearing_aid_reports.pages import counted, write_page

UNDEFINED = "n/a"
WORST_SHOWN = 10


@dataclass(frozen=True)
class Block:
    """Each row has a label, and then one cell for each model."""

    title: str
    rows: list[list[str]]


def score(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def _rates(rates: Rates) -> str:
    return " ".join(f"{score(value):>5}" for value in (rates.precision, rates.recall, rates.f1))


def _interval(scores: Scores) -> str:
    return " to ".join(map(score, scores.mcc_interval)) if scores.mcc_interval else UNDEFINED


def _flagged(scores: Scores) -> str:
    return UNDEFINED if scores.false_alarm_fraction is None else f"{scores.false_alarm_fraction:.3%}"


def _headings(evaluation: Evaluation) -> list[str]:
    """Files of one name in different folders are told apart by their weights."""
    names = [model.name for model in evaluation.models]
    return [
        f"{m.name} {m.sha256[:8]}" if m.sha256 and names.count(m.name) > 1 else m.name
        for m in evaluation.models
    ]


def blocks(evaluation: Evaluation) -> list[Block]:
    merged = [model.merged for model in evaluation.models]
    overall = [
        ["MCC", *(score(scores.mcc) for scores in merged)],
        ["95% interval, over files", *map(_interval, merged)],
        ["Accuracy", *(score(scores.accuracy) for scores in merged)],
        ["Clean time flagged", *map(_flagged, merged)],
    ]
    per_class = [[name, *(_rates(scores.per_class[name]) for scores in merged)] for name in CLASSES]
    shown = [
        Block("Frames, ears merged", overall),
        Block("Precision, recall, F1", [*per_class, ["macro", *(_rates(scores.macro) for scores in merged)]]),
    ]
    for kind in KINDS:
        events = [scores.events[kind] for scores in merged]
        if any(one.true or one.predicted for one in events):
            rows = [
                ["Found", *(f"{one.found} of {one.true}" for one in events)],
                [
                    f"Found, {LONG_S * 1000:.0f} ms or more",
                    *(f"{e.long_found} of {e.long_true}" for e in events),
                ],
                ["False alarms", *(f"{one.false_alarms} of {one.predicted}" for one in events)],
                ["Precision, recall, F1", *map(_rates, events)],
            ]
            shown.append(Block(f"{kind.capitalize()} events", rows))
    ears = dict.fromkeys(ear for model in evaluation.models for ear in model.per_ear)
    rows = [
        [ear, *(score(m.per_ear[ear].mcc if m.per_ear else None) for m in evaluation.models)] for ear in ears
    ]
    return [*shown, Block("MCC, each ear on its own", rows)] if rows else shown


def remarks(evaluation: Evaluation) -> list[str]:
    """Return sentences on what was scored, and what was not."""
    lines = [
        f"{counted(evaluation.recordings, 'recording')}, {evaluation.duration_s / 60:.1f} min"
        + (
            f", {evaluation.references} with the reference."
            if any(m.sha256 for m in evaluation.models)
            else "."
        )
    ]
    if names := evaluation.unreviewed:
        more = ", ..." if len(names) > 5 else ""
        lines.append(
            f"Left out as unreviewed, having no label file: {len(names)} ({', '.join(names[:5])}{more})."
        )
    if partly := len(evaluation.partly_labelled):
        lines.append(f"In {counted(partly, 'recording')}, an artefact is marked unknown and is not scored.")
    for model in evaluation.models:
        if model.per_ear and (sided := model.per_ear["pooled"].recordings) < evaluation.recordings:
            lines.append(
                f"Scores per ear are of the {sided} two-ear recordings whose labels all name an ear."
            )
    lines += map(str, evaluation.agreement)
    return list(dict.fromkeys(lines))


def as_text(evaluation: Evaluation) -> str:
    """Return plain columns, which a narrow terminal or a log file does not cut short."""
    names = _headings(evaluation)
    matrices = [model.merged.confusion for model in evaluation.models]
    width = max(len("empty"), len(str(np.max(matrices))))

    def line(cells: Sequence[object]) -> str:
        return " ".join(f"{cell:>{width}}" for cell in cells)

    confusion = [
        ["", *[line(CLASSES)] * len(names)],
        *([name, *(line(matrix[row]) for matrix in matrices)] for row, name in enumerate(CLASSES)),
    ]
    shown = [*blocks(evaluation), Block("Confusion: truth in rows, prediction in columns", confusion)]
    header = ["", *names]
    columns = zip(header, *(row for block in shown for row in block.rows), strict=True)
    first, *widths = (max(map(len, column)) for column in columns)

    def spread(row: list[str]) -> str:
        return f"  {row[0]:<{first}}" + "".join(
            cell.rjust(w + 3) for cell, w in zip(row[1:], widths, strict=True)
        )

    tables = ["\n".join([block.title, *map(spread, block.rows)]) for block in shown]
    return "\n".join([*remarks(evaluation), "", spread(header), "\n\n".join(tables)])


def _worst(model: ModelScores) -> list[RecordingScore]:
    wrong = [one for one in model.recordings if one.missed_s or one.false_alarm_s or one.confused_s]
    return sorted(wrong, key=lambda one: -(one.missed_s + one.false_alarm_s + one.confused_s))[:WORST_SHOWN]


def _origin(folder: Path) -> tuple[str, bool]:
    """Return what a folder says of its recordings, and whether it says that they are simulated."""
    for above in (folder.resolve(), *folder.resolve().parents[:2]):
        if (above / RECORD_NAME).is_file():
            run = read_run(above)
            return f"takes of run {run.id}", run.simulated
    for note in filter(Path.is_file, (folder / "ORIGIN", folder / "README.md")):
        words = shorten(note.read_text(encoding="utf-8-sig", errors="replace").lstrip("# "), 400)
        return words, note.name == "ORIGIN" and ("simulated" in words or "computed labels" in words)
    return "no ORIGIN file says whether these were recorded or simulated", False


def write_evaluation_page(path: Path, evaluation: Evaluation, scored: Sequence[Path]) -> Path:
    origins = {folder: _origin(folder) for folder in {one if one.is_dir() else one.parent for one in scored}}
    return write_page(
        path,
        "evaluation.html",
        scored=sorted((folder.resolve(), words) for folder, (words, _) in origins.items()),
        simulated=any(simulated for _, simulated in origins.values()),
        made=datetime.now(UTC),
        models=[
            (name, m, _worst(m)) for name, m in zip(_headings(evaluation), evaluation.models, strict=True)
        ],
        blocks=blocks(evaluation),
        remarks=remarks(evaluation),
    )
