"""Does an ear hold this stimulus, amplified, from start to end?

A working aid is told from a dead one by the bench's response with the aids off, never by the prescription:
an aid that has lost gain is a valid measurement of bad firmware.
"""

import numpy as np

from hearing_aid.audio.events import FRAME_S, Ear, spans
from hearing_aid.audio.levels import Levels, db
from hearing_aid.audio.spectra import moving_mean
from hearing_aid.records.run import Problem
from hearing_aid.rigs.faults import problem

WINDOW_FRAMES = 11
SHORTEST_STOP_S = 0.15
FEWEST_BANDS = 2


def _least_aided_db(unaided_db: np.ndarray) -> np.ndarray:
    """The gain that only an aid can give. A tight mould leaves more room for being seated less well."""
    return np.clip(-3, unaided_db + 3, unaided_db + 12)


def check_aid(levels: Levels, unaided_db: np.ndarray, artefacts: np.ndarray, ear: Ear) -> Problem | None:
    """`artefacts` marks the frames with howl or alpha, which upset the aid's gain."""
    gains_db = levels.marker_gains_db
    if _is_flat(gains_db):
        return problem(
            "wired-through", f"The {ear} input holds the stimulus itself, with no ear between.", ear
        )
    least_db = _least_aided_db(unaided_db)
    first, last = (
        np.sum(gain_db > least_db) >= FEWEST_BANDS or (artefacts[marker].any() and _is_loud(levels, marker))
        for gain_db, marker in zip(gains_db, levels.markers, strict=True)
    )
    if not first and not last:
        if np.sum(gains_db.max(axis=0) > -60) < FEWEST_BANDS:
            return problem("silent", f"The {ear} ear holds only noise.", ear)
        return problem("not-amplified", f"The {ear} ear holds only sound that leaked past the aid.", ear)
    stops = _stops(levels, least_db)
    if len(stops) or not first or not last:
        at_s = 0 if not first else (stops[0, 0] if len(stops) else levels.markers[1].start) * FRAME_S
        return problem("aid-stopped", f"The {ear} aid was not amplifying at {at_s:.1f} s.", ear)
    judged = np.zeros_like(artefacts)
    judged[levels.programme] = True
    if likeness(levels, judged & ~artefacts) < 0.4:
        return wrong_stimulus(ear)
    return None


def wrong_stimulus(ear: Ear) -> Problem:
    return problem("wrong-stimulus", f"The {ear} ear holds a sound that is not this stimulus.", ear)


def _is_loud(levels: Levels, frames: slice) -> bool:
    """Without this, a detector's false alarm on a dead ear would pass for a sign of life."""
    return bool(levels.heard[frames].sum() > levels.played[frames].sum())


def _is_flat(gains_db: np.ndarray) -> bool:
    """No loudspeaker, room and ear pass all bands alike, as a wire does."""
    return bool(gains_db.min() > -100 and np.ptp(gains_db.mean(axis=0)) < 1 and np.ptp(gains_db) < 3)


def _stops(levels: Levels, least_db: np.ndarray) -> np.ndarray:
    """Stretches where every band is as quiet as with the aid off, though the aid should be plain to hear."""
    played, heard = (moving_mean(power, WINDOW_FRAMES, axis=0) for power in (levels.played, levels.heard))
    # A loud programme or noise reduction brings the gain below what the markers got.
    inside = levels.programme
    loud = played[inside] >= 0.03 * played[inside].max(axis=0)
    usual_db = np.nanpercentile(np.where(loud, db(heard[inside] / played[inside]), np.nan), 80, axis=0)
    expected = played * 10 ** (np.minimum(levels.marker_gains_db.max(axis=0), usual_db) / 10)
    unaided = played * 10 ** (least_db / 10) + 3 * levels.noise
    telling = expected > 4 * unaided
    due = (expected * telling).sum(axis=1)
    missing = (due > 20 * (heard * telling).sum(axis=1)) & (due > 0.2 * expected.sum(axis=1))
    quiet = (heard < 2 * unaided).all(axis=1)
    return np.array(
        [span for span in spans(quiet) if missing[slice(*span)].sum() * FRAME_S >= SHORTEST_STOP_S]
    ).reshape(-1, 2)


def likeness(levels: Levels, frames: np.ndarray) -> float:
    """Up to 1: how well these frames follow the stimulus, in spectrum and in their ups and downs."""
    expected = levels.played * 10 ** (levels.marker_gains_db.max(axis=0) / 10) + levels.noise
    expected, heard = (
        moving_mean(power, 2 * WINDOW_FRAMES + 1, axis=0)[frames] for power in (expected, levels.heard)
    )
    if len(heard) * FRAME_S < 0.5 or expected.mean(axis=0).sum() < 10 * levels.noise.sum():
        return 1
    spectra = [moving_mean(power.mean(axis=0), 3, axis=0) for power in (expected, heard)]
    overlap = np.sqrt(spectra[0] * spectra[1]).sum() / np.sqrt(spectra[0].sum() * spectra[1].sum())
    # Far below the programme lie hiss and distortion, which a compressor moves as it likes.
    expected, heard = (db(power + levels.noise + 0.03 * power.mean()) for power in (expected, heard))
    expected, heard = expected - expected.mean(axis=0), heard - heard.mean(axis=0)
    if expected.std() < 3:
        return float(overlap)
    return float(min(overlap, np.mean(expected * heard) / (expected.std() * heard.std() + 1e-9)))
