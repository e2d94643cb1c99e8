"""Artefacts as events in time, and as masks on the frame grid. Frame `i` is centred on `i * FRAME_S`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Ear = Literal["left", "right"]
Kind = Literal["howl", "alpha"]
Severity = Literal["faint", "moderate", "severe"]
EARS: tuple[Ear, ...] = ("left", "right")
KINDS: tuple[Kind, ...] = ("howl", "alpha")

FRAME_S = 128 / 20_000
SHORTEST_S = 0.05


@dataclass(frozen=True)
class Event:
    """One howl or alpha. `ear` is None where it is unknown; a detector fills in the optional fields."""

    kind: Kind
    ear: Ear | None
    start_s: float
    end_s: float
    confidence: float | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    over_programme_db: float | None = None

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def severity(self) -> Severity | None:
        """A rank by level over the programme. It is not calibrated on listeners."""
        if self.over_programme_db is None:
            return None
        if self.over_programme_db < -10:
            return "faint"
        return "moderate" if self.over_programme_db < 5 else "severe"

    def shifted(self, by_s: float) -> Event:
        return replace(self, start_s=self.start_s + by_s, end_s=self.end_s + by_s)


def frame_count(duration_s: float) -> int:
    """Return the number of frames that have their centre before this time."""
    return max(0, math.ceil(duration_s / FRAME_S - 1e-6))


def to_mask(events: Iterable[Event], frames: int, kind: Kind, ear: Ear | None = None) -> np.ndarray:
    """Mark the frames that hold this artefact in `ear`, or in either ear. Events with no ear count."""
    mask = np.zeros(frames, dtype=bool)
    for event in events:
        if event.kind == kind and (ear is None or event.ear in (ear, None)):
            mask[frame_count(event.start_s) : frame_count(event.end_s)] = True
    return mask


def spans(mask: np.ndarray) -> np.ndarray:
    """Return the start and stop frame of each stretch of True, shaped (stretches, 2)."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def close_gaps(mask: np.ndarray, under_s: float) -> np.ndarray:
    closed = mask.copy()
    for start, stop in spans(mask).ravel()[1:-1].reshape(-1, 2):
        if (stop - start) * FRAME_S < under_s:
            closed[start:stop] = True
    return closed


def tidy(mask: np.ndarray) -> np.ndarray:
    """Close gaps under 50 ms, then drop stretches under 50 ms."""
    tidied = close_gaps(mask, SHORTEST_S)
    for start, stop in spans(tidied):
        if (stop - start) * FRAME_S < SHORTEST_S:
            tidied[start:stop] = False
    return tidied


def to_events(mask: np.ndarray, kind: Kind, ear: Ear | None) -> list[Event]:
    return [
        Event(kind, ear, round(max(start - 0.5, 0) * FRAME_S, 4), round((stop - 0.5) * FRAME_S, 4))
        for start, stop in spans(mask).tolist()
    ]


def joined(pieces: Iterable[Event]) -> list[Event]:
    """Join events that the edges of stretches cut. The result has the properties of the longer piece."""
    pieces = sorted(pieces, key=lambda piece: piece.start_s)
    events: list[Event] = []
    for track in ((kind, ear) for kind in KINDS for ear in (*EARS, None)):
        for piece in (piece for piece in pieces if (piece.kind, piece.ear) == track):
            last = events[-1] if events else None
            if last and (last.kind, last.ear) == track and piece.start_s - last.end_s < SHORTEST_S:
                longer = max(last, piece, key=lambda event: event.duration_s)
                events[-1] = replace(longer, start_s=last.start_s, end_s=max(last.end_s, piece.end_s))
            else:
                events.append(piece)
    whole = (event for event in events if event.duration_s > SHORTEST_S - FRAME_S)
    return sorted(whole, key=lambda event: event.start_s)
