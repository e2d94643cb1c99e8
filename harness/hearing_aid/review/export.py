"""Writes a review as a labelled folder.

A label file says that the rest of its recording is clean. So the folder holds only clips that the listener
judged: one ear each, and cut short of every event that has no answer.
"""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hearing_aid.audio.events import FRAME_S, Event, frame_count, spans
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256, write_text
from hearing_aid.labelled import SOURCE_MARK, union
from hearing_aid.labels import write_labels
from hearing_aid.records.folder import safe_name, store_audio
from hearing_aid.review import excerpts
from hearing_aid.review.answers import Answer, Review
from hearing_aid.review.questions import Question
from hearing_aid.review.subject import Track

SHORTEST_CLIP_S = 1.0
CLEARANCE_S = 0.1
"""An artefact may last a little longer than the detector marked it."""

Answered = Sequence[tuple[Question, Answer]]


@dataclass(frozen=True)
class Clip:
    track: Track
    start_s: float
    end_s: float
    labels: list[Event]
    """These are in the clip's own time."""

    @property
    def name(self) -> str:
        part = safe_name(f"{self.track.recording} {self.track.ear or ''}")
        return f"{text_sha256(self.track.source)[:8]}{SOURCE_MARK}{part}-{self.start_s * 1000:.0f}ms"


def clips(review: Review) -> list[Clip]:
    by_track = defaultdict(list)
    for question, answer in review.answered:
        by_track[question.track].append((question, answer))
    return [clip for track, answered in by_track.items() for clip in _track_clips(track, answered)]


def _track_clips(track: Track, answered: Answered) -> Iterator[Clip]:
    labels = union(_labels(answered))
    for first, stop in spans(_judged_frames(track, answered)).tolist():
        start_s, end_s = first * FRAME_S, (stop - 1) * FRAME_S
        if end_s - start_s >= SHORTEST_CLIP_S:
            inside = [
                replace(one, start_s=max(one.start_s, start_s), end_s=min(one.end_s, end_s)).shifted(-start_s)
                for one in labels
                if one.start_s < end_s and one.end_s > start_s
            ]
            yield Clip(track, start_s, end_s, inside)


def _labels(answered: Answered) -> Iterator[Event]:
    for question, answer in answered:
        if question.event and (answer.heard == "howl" or answer.heard == "alpha"):
            yield Event(answer.heard, None, question.event.start_s, question.event.end_s)
        yield from (Event(mark.kind, None, mark.start_s, mark.end_s) for mark in answer.missed)


def _settles(question: Question, answer: Answer) -> bool:
    """Return False if the listener is unsure, or heard an artefact and did not say where."""
    if answer.heard == "unsure":
        return False
    return bool(question.event) or answer.heard in ("nothing", *(mark.kind for mark in answer.missed))


def _judged_frames(track: Track, answered: Answered) -> np.ndarray:
    judged = np.zeros(frame_count(track.duration_s), dtype=bool)
    settled = [question for question, answer in answered if _settles(question, answer)]
    for question in settled:
        judged[frame_count(question.start_s) : frame_count(question.end_s)] = True
    open_events = set(track.events) - {question.event for question in settled}
    open_stretches = [question for question, _ in answered if not question.event and question not in settled]
    unjudged: list[Event | Question] = [*open_events, *open_stretches]
    for one in unjudged:
        judged[frame_count(one.start_s - CLEARANCE_S) : frame_count(one.end_s + CLEARANCE_S)] = False
    return judged


def export(review: Review, folder: Path) -> list[Clip]:
    """Write the clips, their references and their labels to a new folder."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise HearingAidError(f"{folder}: exists, and an export overwrites nothing. Name a new folder.")
    if not (found := clips(review)):
        raise HearingAidError(
            f"the review has no stretch of {SHORTEST_CLIP_S:g} s in which every event has an answer. "
            "Answer more questions, and save it again."
        )
    try:
        for clip in found:
            store_audio(folder, clip.name, excerpts.heard(clip.track, clip.start_s, clip.end_s))
            if reference := excerpts.played(clip.track, clip.start_s, clip.end_s):
                store_audio(folder, f"{clip.name}.ref", reference)
            write_labels(folder / f"{clip.name}.txt", clip.labels)
        write_text(folder / "ORIGIN", _origin(review))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return found


def _origin(review: Review) -> str:
    file = review.file
    return (
        f"{'simulated ' if review.subject.simulated else ''}clips from {file.subject}, with the detector's "
        f"labels as {file.reviewer} reviewed them on {file.saved:%Y-%m-%d}\n"
    )
