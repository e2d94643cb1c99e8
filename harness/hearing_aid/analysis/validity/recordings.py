"""Whether a recording can be judged. A dead ear has no howl either, and must not come out as clean."""

from collections.abc import Iterator, Sequence

from hearing_aid.analysis.validity.evidence import Evidence
from hearing_aid.audio.events import EARS

_CHECK = "Check the aid's battery, the cables and the recorder's inputs"


def objections(evidence: Sequence[Sequence[Evidence]], has_reference: bool) -> Iterator[str]:
    """Yield the reasons not to judge, the plainest first. `evidence` is by stretch, then by ear."""
    ears = list(zip(*evidence, strict=True))
    names = [f"the {ear} ear" for ear in EARS] if len(ears) > 1 else ["the recording"]
    for name, ear in zip(names, ears, strict=True):
        if all(one.silent for one in ear):
            yield f"{name} has only silence. {_CHECK}."
        if not any(one.alive or one.lively for one in ear):
            hint = "" if has_reference else ". If the programme was itself a steady sound, give its reference"
            yield f"{name} has only noise. {_CHECK}{hint}."
    for name, ear, other in zip(names, ears, ears[::-1], strict=True):
        loudest = max(one.expected_power for one in ear)
        if not (loudest or has_reference):
            continue
        due = [pair for pair in zip(ear, other, strict=True) if pair[0].expected_power >= loudest / 100]
        for one, _ in due:
            at_s = one.dropout_at_s if one.alive or one.lively else one.start_s
            if at_s is not None:
                yield f"{name} falls silent at about {at_s:.0f} s, while the programme plays. {_CHECK}."
        lost = [(one, beside) for one, beside in due if not one.alive]
        if len(lost) > len(due) / 4:
            first, beside = lost[0]
            if beside.alive or not has_reference:
                yield f"{name} does not hold what the other does, from {first.start_s:.0f} s. {_CHECK}."
            yield (
                f"the reference does not belong: it is not found from {first.start_s:.0f} s, within 5 s "
                "either way. Give the file that was played, or use --no-reference."
            )
