"""What a review found, and how often the detector's events are right."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from scipy.special import betaincinv

from hearing_aid.audio.events import KINDS, Kind
from hearing_aid.review.answers import Answer, Review
from hearing_aid.review.questions import Question

_TAIL = 0.025


@dataclass(frozen=True)
class Precision:
    """The share of marked events that a listener confirms, and its 95% interval."""

    estimate: float
    low: float
    high: float


def precision(marked: Mapping[str, int], judged: Sequence[tuple[str, Hashable, bool]]) -> Precision:
    """Estimate precision from each group's count of events, and each answer's group, passage and result.

    An answer stands for its share of its group, since doubtful events are asked about more often than
    others. The interval is Clopper and Pearson's. It counts passages, because the events of one passage
    tend to be right or wrong together, and it allows anything in a group that has no answer.
    """
    answers = Counter(group for group, _, _ in judged)
    weights: dict[Hashable, float] = defaultdict(float)
    confirmed = 0.0
    for group, passage, right in judged:
        weights[passage] += marked[group] / answers[group]
        confirmed += right * marked[group] / answers[group]
    total = sum(weights.values())
    estimate = min(confirmed / total, 1.0)
    count = total**2 / sum(weight**2 for weight in weights.values())
    hits, misses = estimate * count, (1 - estimate) * count
    low = float(betaincinv(hits, misses + 1, _TAIL)) if hits > 1e-9 else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - _TAIL)) if misses > 1e-9 else 1.0
    covered = total / sum(marked.values())
    return Precision(estimate, low * covered, high * covered + 1 - covered)


def outcome(question: Question, answer: Answer) -> str:
    """Return what became of a marked event."""
    if question.event and answer.heard == question.event.kind:
        return "confirmed"
    return {"nothing": "rejected", "unsure": "unsure"}.get(answer.heard, "relabelled")


def summary(review: Review) -> list[str]:
    """Return the findings as sentences, for the terminal and the sign-off."""
    lines = []
    if decisive := sum(question.decisive for question in review.asked):
        answered = [pair for pair in review.answered if pair[0].decisive]
        lines.append(f"Events behind a failed gate: {_counts(answered, decisive)}.")
    lines += filter(None, (_kind_summary(review, kind) for kind in KINDS))
    unmarked = [one for question, one in review.answered if not question.event and one.heard != "unsure"]
    with_artefact = sum(answer.heard in KINDS or bool(answer.missed) for answer in unmarked)
    lines.append(f"Unmarked stretches: {len(unmarked)} reviewed, {with_artefact} with an artefact.")
    lines.append(f"Missed events added: {sum(len(answer.missed) for _, answer in review.answered)}.")
    if review.subject.left_out:
        lines.append(f"Recordings left out, with no audio or no annotation: {review.subject.left_out}.")
    return lines


def _counts(answered: Sequence[tuple[Question, Answer]], marked: int) -> str:
    outcomes = Counter(outcome(*pair) for pair in answered)
    counts = "".join(f", {count} {word}" for word, count in sorted(outcomes.items()))
    return f"{len(answered)} of {marked} reviewed{counts}"


def _kind_summary(review: Review, kind: Kind) -> str:
    marked: Counter[str] = Counter(one.group for one in review.asked if one.event and one.event.kind == kind)
    if not marked:
        return ""
    answered = [(one, answer) for one, answer in review.answered if one.event and one.event.kind == kind]
    judged = [
        (one.group, one.passage, answer.heard == kind) for one, answer in answered if answer.heard != "unsure"
    ]
    line = f"{kind.capitalize()} events: {_counts(answered, marked.total())}."
    if not judged:
        return line
    found = precision(marked, judged)
    return f"{line} Precision {found.estimate:.0%} (95% interval {found.low:.0%} to {found.high:.0%})."
