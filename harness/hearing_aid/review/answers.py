"""The review file, which the review page saves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, StringConstraints

from hearing_aid.audio.events import Ear, Event, Kind
from hearing_aid.errors import HearingAidError
from hearing_aid.files.schema import Schema
from hearing_aid.records.folder import read_record
from hearing_aid.review.questions import Question, questions
from hearing_aid.review.subject import Subject

Heard = Literal["howl", "alpha", "nothing", "unsure"]


class Mark(Schema):
    """An artefact, in the recording's time."""

    kind: Kind
    start_s: float
    end_s: float


class Excerpt(Schema):
    """What the listener was shown. `marked` is the detector's event, or None for an unmarked stretch."""

    recording: str
    ear: Ear | None
    start_s: float
    end_s: float
    marked: Mark | None


class Answer(Schema):
    excerpt: Excerpt
    heard: Heard
    missed: tuple[Mark, ...] = ()
    """What the listener added to the excerpt."""


class ReviewFile(Schema):
    format_version: Literal[1] = 1
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    saved: AwareDatetime
    subject: str
    subject_sha256: str
    answers: tuple[Answer, ...]


@dataclass(frozen=True)
class Review:
    """A review file beside what it is about."""

    file: ReviewFile
    subject: Subject
    asked: list[Question]
    answered: list[tuple[Question, Answer]]


def excerpt_of(question: Question) -> Excerpt:
    track, event = question.track, question.event
    return Excerpt(
        recording=track.recording,
        ear=track.ear,
        start_s=question.start_s,
        end_s=question.end_s,
        marked=mark_of(event) if event else None,
    )


def mark_of(event: Event) -> Mark:
    return Mark(kind=event.kind, start_s=event.start_s, end_s=event.end_s)


def read_review(path: Path, subject: Subject) -> Review:
    file = read_record(ReviewFile, path)
    if file.subject_sha256 != subject.sha256:
        raise HearingAidError(
            f"{path}: is a review of {file.subject}, whose recordings or events differ from those of "
            f"{subject.name}. Name what was reviewed, with the audio and labels that it had then."
        )
    asked = questions(subject)
    open_questions = {excerpt_of(question): question for question in asked}
    answered = []
    for number, answer in enumerate(file.answers, 1):
        question = open_questions.pop(answer.excerpt, None)
        if not question or not all(
            question.start_s <= mark.start_s < mark.end_s <= question.end_s for mark in answer.missed
        ):
            raise HearingAidError(
                f"{path}: answer {number} is repeated, or does not fit what was asked. "
                "Save the review again from its page."
            )
        answered.append((question, answer))
    return Review(file, subject, asked, answered)
