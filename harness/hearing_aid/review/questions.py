"""What the listener is asked, and in which order.

The events of one ear within half a minute make a passage, and are asked about together. Each passage
belongs to one group. A group's passages come in random order, so a review that stops early has a fair
sample of each group.
"""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from hearing_aid.audio.events import Event
from hearing_aid.review.subject import Subject, Track

Group = Literal["decisive", "doubtful", "other", "unmarked"]

CONTEXT_S = 1.5
PASSAGE_S = 30
UNMARKED_S = 3.0
DOUBTFUL_UNDER = 0.9
EVENTS_A_ROUND = 50
UNMARKED_A_ROUND = 10
_TURNS: tuple[Group, ...] = ("decisive", "doubtful", "decisive", "doubtful", "other")
"""Some passages of the last group come early, since precision cannot be estimated without them."""


@dataclass(frozen=True)
class Question:
    """An excerpt of one ear, with the event that it is about. An unmarked stretch has no event."""

    track: Track
    start_s: float
    end_s: float
    event: Event | None
    group: Group

    @property
    def passage(self) -> tuple[str, int]:
        return self.track.recording, int((self.event or self).start_s // PASSAGE_S)

    @property
    def decisive(self) -> bool:
        return self.event is not None and self.event.kind in self.track.failed_kinds


def questions(subject: Subject) -> list[Question]:
    """Return every event in rounds, with some unmarked stretches after each round."""
    chance = random.Random(subject.sha256)
    events = list(_in_turns(subject, chance))
    unmarked = [question for track in subject.tracks for question in _unmarked(track)]
    chance.shuffle(unmarked)
    asked = []
    for index in range(max(math.ceil(len(events) / EVENTS_A_ROUND), 1)):
        asked += events[index * EVENTS_A_ROUND :][:EVENTS_A_ROUND]
        asked += unmarked[index * UNMARKED_A_ROUND :][:UNMARKED_A_ROUND]
    return asked


def _in_turns(subject: Subject, chance: random.Random) -> Iterator[Question]:
    groups: dict[Group, list[list[Question]]] = defaultdict(list)
    for track in subject.tracks:
        in_time = sorted(track.events, key=lambda event: event.start_s)
        for _, events in itertools.groupby(in_time, key=lambda event: event.start_s // PASSAGE_S):
            passage = _passage(track, list(events))
            groups[passage[0].group].append(passage)
    for passages in groups.values():
        chance.shuffle(passages)
    while any(groups.values()):
        for group in _TURNS:
            yield from groups[group].pop() if groups[group] else ()


def _passage(track: Track, events: Sequence[Event]) -> list[Question]:
    events = sorted(events, key=lambda event: (event.kind not in track.failed_kinds, event.confidence or 0))
    group: Group = "other"
    if events[0].kind in track.failed_kinds:
        group = "decisive"
    elif (events[0].confidence or 0) < DOUBTFUL_UNDER:
        group = "doubtful"
    return [
        Question(
            track,
            round(max(event.start_s - CONTEXT_S, 0), 4),
            round(min(event.end_s + CONTEXT_S, track.duration_s), 4),
            event,
            group,
        )
        for event in events
    ]


def _unmarked(track: Track) -> Iterator[Question]:
    """Yield stretches of the programme that hold no event. A shorter programme is one stretch."""
    first_s, last_s = track.programme_s
    length_s = min(UNMARKED_S, last_s - first_s)
    taken = sorted((event.start_s, event.end_s) for event in track.events)
    at_s = first_s
    for start_s, end_s in [*taken, (last_s, last_s)]:
        while length_s > 0 and at_s + length_s <= min(start_s, last_s) + 1e-6:
            yield Question(track, round(at_s, 4), round(at_s + length_s, 4), None, "unmarked")
            at_s += length_s
        at_s = max(at_s, end_s)
