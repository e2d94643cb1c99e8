"""Scores of predicted artefacts against true ones. Matrices have truth in rows; undefined scores are None."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hearing_aid.audio.events import FRAME_S, KINDS, Ear, Event, Kind, close_gaps, spans, to_mask
from hearing_aid.files.schema import Schema

CLASSES = ("empty", "howl", "alpha", "both")
CLASS_BITS: dict[Kind, int] = {"howl": 1, "alpha": 2}
JOIN_S = 0.25
"""Loud programme splits one howl into several labels; those closer than this count as one event."""
LONG_S = 0.2
RESAMPLES = 2000


def classes(events: Iterable[Event], frames: int, ear: Ear | None = None) -> np.ndarray:
    """Return each frame's index into CLASSES: in `ear`, or with the ears merged by union."""
    events = list(events)
    howl, alpha = (to_mask(events, frames, kind, ear) * np.uint8(CLASS_BITS[kind]) for kind in KINDS)
    return howl | alpha


def confusion(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return frame counts shaped (4, 4). Add matrices to pool recordings."""
    if truth.shape != predicted.shape:
        raise ValueError(f"{truth.shape} true frames against {predicted.shape} predicted")
    size = len(CLASSES)
    return np.bincount(truth.astype(np.intp) * size + predicted, minlength=size**2).reshape(size, size)


def mcc(matrix: ArrayLike) -> float | None:
    """Return the Matthews correlation over all classes, or None if truth or prediction has one class."""
    counts = np.asarray(matrix, dtype=np.float64)
    true, predicted, total = counts.sum(axis=1), counts.sum(axis=0), counts.sum()
    spread = (true @ (total - true)) * (predicted @ (total - predicted))
    return ratio(counts.trace() * total - true @ predicted, float(np.sqrt(spread)))


def mcc_interval(matrices: Sequence[np.ndarray], seed: int = 0) -> tuple[float, float] | None:
    """Return the 95% bootstrap interval over whole recordings, since frames are far from independent."""
    stack = np.array(matrices, dtype=np.float64)
    if len(stack) < 2 or mcc(stack.sum(axis=0)) is None:
        return None
    rng = np.random.default_rng(seed)
    values = []
    for _ in range(RESAMPLES):
        pooled = np.tensordot(
            np.bincount(rng.integers(len(stack), size=len(stack)), minlength=len(stack)), stack, 1
        )
        # A draw with nothing to find says nothing. One in which the detector found nothing counts as 0.
        if np.count_nonzero(pooled.sum(axis=1)) > 1:
            values.append(mcc(pooled) or 0.0)
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


class Rates(Schema):
    precision: float | None
    recall: float | None
    f1: float | None


class FrameScores(Schema):
    confusion: tuple[tuple[int, ...], ...]
    accuracy: float | None
    per_class: dict[str, Rates]
    macro: Rates
    """Means over the classes that occur or are predicted. F1 comes from the two means, as in Lauridsen."""
    mcc: float | None


def frame_scores(matrix: np.ndarray) -> FrameScores:
    per_class = {
        name: Rates(precision=ratio(hits, said), recall=ratio(hits, true), f1=ratio(2 * hits, said + true))
        for name, hits, true, said in zip(
            CLASSES, matrix.diagonal(), matrix.sum(1), matrix.sum(0), strict=True
        )
    }
    present = [rates for rates in per_class.values() if rates.f1 is not None]
    precision = ratio(sum(rates.precision or 0 for rates in present), len(present))
    recall = ratio(sum(rates.recall or 0 for rates in present), len(present))
    return FrameScores(
        confusion=matrix.tolist(),
        accuracy=ratio(matrix.trace(), matrix.sum()),
        per_class=per_class,
        macro=Rates(precision=precision, recall=recall, f1=_harmonic_mean(precision, recall)),
        mcc=mcc(matrix),
    )


def _harmonic_mean(precision: float | None, recall: float | None) -> float | None:
    if precision == 0 or recall == 0:
        return 0.0
    return None if precision is None or recall is None else 2 * precision * recall / (precision + recall)


class EventScores(Rates):
    """A true event is found, and a predicted one is right, if it shares a frame with the other side."""

    true: int
    found: int
    long_true: int
    """Events of LONG_S or more."""
    long_found: int
    predicted: int
    false_alarms: int


class Scores(FrameScores):
    recordings: int
    duration_s: float
    mcc_interval: tuple[float, float] | None
    events: dict[Kind, EventScores]
    false_alarm_fraction: float | None
    """The share of truly empty frames that were flagged."""


@dataclass(frozen=True)
class Tally:
    """The counts of one recording, from which every score follows. Add two to pool its ears."""

    matrix: np.ndarray
    events: np.ndarray
    """Per artefact: true, found, long true, long found, predicted, false alarms."""

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.matrix + other.matrix, self.events + other.events)


def tally(truth: np.ndarray, predicted: np.ndarray) -> Tally:
    """Compare the frame classes of one recording."""
    matrix = confusion(truth, predicted)
    counts = []
    for bit in CLASS_BITS.values():
        true, said = truth & bit > 0, predicted & bit > 0
        found, lengths_s = _touched(true, said)
        right, _ = _touched(said, close_gaps(true, JOIN_S))
        long = lengths_s >= LONG_S
        counts.append([len(found), found.sum(), long.sum(), found[long].sum(), len(right), (~right).sum()])
    return Tally(matrix, np.array(counts))


def _touched(mask: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each joined event of `mask`: whether `other` marks any of it, and its length in seconds."""
    starts, stops = spans(close_gaps(mask, JOIN_S)).T
    marked = np.concatenate([[0], np.cumsum(other)])
    return marked[stops] > marked[starts], (stops - starts) * FRAME_S


def scores(tallies: Sequence[Tally]) -> Scores:
    """Return the scores, with counts pooled over one or more recordings."""
    total = sum(tallies[1:], tallies[0])
    return Scores(
        **dict(frame_scores(total.matrix)),
        recordings=len(tallies),
        duration_s=total.matrix.sum() * FRAME_S,
        mcc_interval=mcc_interval([each.matrix for each in tallies]),
        events={
            kind: _event_scores(*counts) for kind, counts in zip(KINDS, total.events.tolist(), strict=True)
        },
        false_alarm_fraction=ratio(total.matrix[0, 1:].sum(), total.matrix[0].sum()),
    )


def _event_scores(
    true: int, found: int, long_true: int, long_found: int, predicted: int, false: int
) -> EventScores:
    precision, recall = ratio(predicted - false, predicted), ratio(found, true)
    return EventScores(
        precision=precision,
        recall=recall,
        f1=_harmonic_mean(precision, recall),
        true=true,
        found=found,
        long_true=long_true,
        long_found=long_found,
        predicted=predicted,
        false_alarms=false,
    )
