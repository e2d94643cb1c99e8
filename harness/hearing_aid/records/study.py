"""The outcome of rerunning Lauridsen's studies, as study.json holds it."""

from typing import Literal

from hearing_aid.files.schema import Schema

METRICS = ("MCC", "accuracy", "precision", "recall", "F1")


class Spread(Schema):
    """How a score varies over the folds."""

    mean: float
    low: float
    high: float


class Result(Schema):
    series: str
    point: str
    scores: dict[str, Spread]
    """By name in METRICS. Precision, recall and F1 are macro scores."""
    confusion: tuple[tuple[int, ...], ...]
    """Summed over the folds, truth in rows."""


class Section(Schema):
    title: str
    axis: str
    """What the points of a series vary; empty where there is nothing to plot."""
    results: tuple[Result, ...]


class Finding(Schema):
    claim: str
    holds: bool
    evidence: str


class Study(Schema):
    format_version: Literal[1] = 1
    scale: str
    findings: tuple[Finding, ...]
    sections: tuple[Section, ...]
    losses: dict[str, list[tuple[float, float]]]
    """Training and validation loss per epoch, in the first fold."""
    timeline_of: str
    timeline: dict[str, list[int]]
    """Each frame's class in an excerpt of one test recording, by the labels and by each detector."""
