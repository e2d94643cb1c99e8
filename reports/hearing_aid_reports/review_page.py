"""The page of the listening review."""

from pathlib import Path

from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256
from hearing_aid.review import excerpts
from hearing_aid.review.answers import excerpt_of, mark_of
from hearing_aid.review.questions import Question, questions
from hearing_aid.review.subject import Subject
from hearing_aid_reports.media import Media, top_hz, write_copies
from hearing_aid_reports.pages import write_page

USUAL_FULL_SCALE_PA = 20
"""An excerpt has no calibration. This one only keeps silence from being raised to the full level."""


def write_review_page(subject: Subject, folder: Path, most: int, command: str) -> Path:
    """Write the first `most` questions to a folder that holds all that its page needs."""
    if not (asked := questions(subject)[:most]):
        raise HearingAidError(f"{subject.name}: its recordings are too short to review.")
    data = {
        "subject": subject.name,
        "subject_sha256": subject.sha256,
        "questions": [_view(question, folder) for question in asked],
    }
    return write_page(
        folder / "index.html",
        "review.html",
        data=data,
        run=subject.run,
        simulated=subject.simulated,
        command=command,
    )


def _view(question: Question, folder: Path) -> dict[str, object]:
    track, start_s, end_s = question.track, question.start_s, question.end_s
    excerpt = excerpt_of(question)
    name = text_sha256(track.sha256, excerpt.model_dump_json())[:16]
    shown = [event for event in track.events if event.start_s < end_s and event.end_s > start_s]

    def copies(audio: Audio, stem: str, to_hz: float | None = None) -> Media:
        return write_copies(Audio(audio.samples * USUAL_FULL_SCALE_PA, audio.rate_hz), folder, stem, to_hz)

    heard = copies(excerpts.heard(track, start_s, end_s), name, top_hz(shown))
    played = excerpts.played(track, start_s, end_s)
    return {
        "id": name,
        "excerpt": excerpt.model_dump(),
        "others": [mark_of(event).model_dump() for event in shown if event != question.event],
        "why": _why(question),
        "top_hz": top_hz(shown),
        "image": heard.images[0],
        "sound": heard.sounds[0],
        "reference": copies(played, f"{name}-played").sounds[0] if played else None,
    }


def _why(question: Question) -> str:
    if question.event is None:
        return "The detector marked nothing here."
    confidence = question.event.confidence
    reasons = [
        "It counts towards a failed gate." if question.decisive else "",
        "" if confidence is None else f"The detector's confidence is {confidence:.2f}.",
    ]
    return " ".join(filter(None, reasons))
