"""The parts of a take that several measures leave out or look for."""

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.audio.events import FRAME_S, Ear
from hearing_aid.audio.levels import frames_of
from hearing_aid.audio.stimulus import SILENCE_S, marker_spans_s
from hearing_aid.project.scenario import Scenario

_ANSWER_S = 0.5
"""How long after its driver has returned an aid may still begin to act on a request."""
_ON_TIME_S = 0.001


def is_plain(scenario: Scenario) -> bool:
    """Return True unless a procedure steers the scenario, and so changes what the aid should give."""
    return scenario.procedure is None


def silent_power(take: AlignedTake, ear: Ear) -> np.ndarray:
    """Return the ear's spectrogram before the first marker, and during the programme if that is silence."""
    marker_s = marker_spans_s(take.take.programme_s)[0][0]
    lead = frames_of((marker_s - SILENCE_S + 0.01, marker_s - 0.03))
    frames = np.arange(lead.start, lead.stop)
    if not take.stimulus_power[frames_of(take.take.programme_s)].any():
        frames = np.r_[frames, take.programme_frames]
    return take.recording_power[ear][take.in_recording(ear, frames)]


def awaiting_actions(take: AlignedTake, frames: np.ndarray) -> np.ndarray:
    """Mark the stimulus's frames in which a request may or may not have reached the aid."""
    time_s, unsure = frames * FRAME_S, np.zeros(len(frames), dtype=bool)
    for done in take.take.actions:
        due_s = done.action.at_s
        if done.answered_s - due_s > _ON_TIME_S:  # Only the simulator is never late.
            unsure |= (min(due_s, done.done_s) - 0.05 <= time_s) & (time_s < done.answered_s + _ANSWER_S)
    return unsure
