"""Whether the ears show that something came near them.

Both ears hear the same programme, so the difference between them stays put until something changes the sound
or the feedback path at one of them.
"""

from collections.abc import Sequence

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.audio.events import FRAME_S, frame_count
from hearing_aid.audio.spectra import moving_mean, smoothed
from hearing_aid.records.run import Cue

_LATE_S = 0.3  # a robot or a person takes a moment to set off
_BINS = slice(13, 85)  # 1 to 6.6 kHz
_BAND_BINS = 12
_MOMENT_FRAMES = 31
_SHORTEST_REST_S = 0.5
_LEAST_CHANGE = 0.05  # 0.2 dB


def periods(cues: Sequence[Cue], programme_s: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Return the programme's frames during each movement, shaped (cues, frames), and those at rest."""
    time_s = np.arange(*map(frame_count, programme_s)) * FRAME_S
    ends_s = [cue.given_s + cue.movement.end_s - cue.movement.start_s + _LATE_S for cue in cues]
    moving = np.array(
        [(cue.given_s <= time_s) & (time_s < end_s) for cue, end_s in zip(cues, ends_s, strict=True)]
    )
    return moving, moving.sum(axis=0) == 0


def disturbances(aligned: AlignedTake) -> tuple[float, ...]:
    """Return how much each movement changes the difference between the ears, relative to rest.

    With no movement that is a little over 1. It is empty with one ear, or with too little rest to tell.
    """
    take = aligned.take
    if not take.cues or len(take.ears) < 2:
        return ()
    moving, rest = periods(take.cues, take.programme_s)
    if rest.sum() * FRAME_S < _SHORTEST_REST_S:
        return ()
    frames = aligned.heard_frames(max(take.ears, key=lambda ear: aligned.alignments[ear].confidence))
    left, right = smoothed(aligned.spectra.recording[:, frames, _BINS]) + 1e-20
    difference = np.log(left / right)
    difference -= np.median(difference[rest], axis=0)
    bands = np.abs(difference).reshape(len(rest), -1, _BAND_BINS).mean(axis=2)
    strays = moving_mean(bands, _MOMENT_FRAMES, axis=0)
    strays /= np.maximum(np.quantile(strays[rest], 0.9, axis=0), _LEAST_CHANGE)
    return tuple(round(float(strays[during].max(initial=0)), 2) for during in moving)
