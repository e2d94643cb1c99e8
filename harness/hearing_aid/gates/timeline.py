"""Whether artefacts come where the baseline has them.

The truth is what most of the baseline's takes show. A take is credited with all of it, so that artefacts
which vanished cost nothing. It is charged with each artefact that no baseline take has near that time.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hearing_aid.audio.events import FRAME_S, KINDS, Ear, Event, frame_count, spans, to_mask
from hearing_aid.gates.compare import Pair
from hearing_aid.labelled import metrics
from hearing_aid.project.limits import Limits
from hearing_aid.records.run import GateResult, TakeRecord

SHORTEST_TRUTH_S = 0.25
"""With less artefact than this in the baseline, one stray blip would decide the score."""


def compare_timeline(pair: Pair, ear: Ear, limits: Limits) -> GateResult:
    frames = frame_count(pair.programme_s)
    exact = np.array([_masks(take, ear, frames) for take in pair.baseline])
    near = np.array([_masks(take, ear, frames, limits.onset_tolerance_s) for take in pair.baseline])
    truth = exact.mean(axis=0) >= 0.5
    if len(exact) < 2:
        return not_applicable(ear, "the baseline has one take, so its repeats cannot be seen to agree")
    if min(truth.any(axis=0).sum(), (~truth.any(axis=0)).sum()) * FRAME_S < SHORTEST_TRUTH_S:
        return not_applicable(ear, "the baseline has no pattern of artefacts that recurs in its takes")
    own = [_mcc(truth, exact[i] & ~np.delete(near, i, axis=0).any(axis=0)) for i in range(len(exact))]
    if min(own) < limits.timeline_mcc_floor:
        return not_applicable(ear, f"the baseline's own repeats disagree (MCC down to {min(own):.2f})")

    strays = [_masks(take, ear, frames) & ~near.any(axis=0) for take in pair.run]
    scores = [_mcc(truth, stray) for stray in strays]
    value, baseline, worst = _usual(scores), _usual(own), int(np.argmin(scores))
    take = pair.run[worst]
    first_stray, _ = max(spans(strays[worst].any(axis=0)), key=np.ptp, default=(None, None))
    moved = value < limits.timeline_mcc_floor
    return GateResult(
        gate="timeline",
        measure="timeline MCC",
        ear=ear,
        outcome="failed" if moved else "passed",
        value=value,
        limit=limits.timeline_mcc_floor,
        bound="at least",
        baseline=baseline,
        worst_at_s=None if first_stray is None else round(first_stray * FRAME_S + _start_s(take, ear), 3),
        evidence=take.recording and take.recording.path,
        message=f"The {ear} ear's artefacts {'have moved' if moved else 'are in place'}: timeline MCC is "
        f"{value:.2f} (limit: at least {limits.timeline_mcc_floor:.2f}; baseline {baseline:.2f}).",
    )


def not_applicable(ear: Ear, why: str) -> GateResult:
    return GateResult(
        gate="timeline",
        measure="timeline MCC",
        ear=ear,
        outcome="not applicable",
        message=f"Not applicable: {why}.",
    )


def programme_events(take: TakeRecord, ear: Ear) -> list[Event]:
    """Return one ear's events, timed from the start of the programme."""
    return [event.shifted(-_start_s(take, ear)) for event in take.events if event.ear in (ear, None)]


def _usual(scores: Sequence[float]) -> float:
    """Return the upper quartile, so that only an artefact that is misplaced in most takes counts."""
    return round(float(np.quantile(scores, 0.75, method="higher")), 4)


def _start_s(take: TakeRecord, ear: Ear) -> float:
    return take.programme_s[0] + take.alignment[ear].lag_s


def _masks(take: TakeRecord, ear: Ear, frames: int, widened_s: float = 0) -> np.ndarray:
    """Mark howl and alpha during the programme, shaped (2, frames)."""
    events = [
        replace(event, start_s=event.start_s - widened_s, end_s=event.end_s + widened_s)
        for event in programme_events(take, ear)
    ]
    return np.array([to_mask(events, frames, kind) for kind in KINDS])


def _mcc(truth: np.ndarray, stray: np.ndarray) -> float:
    bits = np.array([metrics.CLASS_BITS[kind] for kind in KINDS])
    return metrics.mcc(metrics.confusion(bits @ truth, bits @ (truth | stray))) or 0.0
