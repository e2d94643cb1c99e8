"""A loop that runs away at many frequencies at once has the spectrum of noise, but its waveform clips."""

import numpy as np
from scipy.ndimage import binary_opening, uniform_filter1d

from hearing_aid.analysis.stretches import Stretch
from hearing_aid.audio.events import FRAME_S, frame_count
from hearing_aid.audio.spectra import read_padded

_SAMPLES_PER_FRAME = 8
_MOMENT_FRAMES = 16
_LEAST_CLIPPED_SHARE = 0.2
_SHORTEST_FRAMES = frame_count(0.5)
_TONE_SHARE = 0.25


def saturated_frames(stretch: Stretch) -> np.ndarray:
    """Mark, for each ear, where the sound stays at its ceiling."""
    ears, frames, _ = stretch.heard.shape
    times = stretch.first_frame + np.arange(frames * _SAMPLES_PER_FRAME) / _SAMPLES_PER_FRAME
    places = (times * FRAME_S * stretch.recording.rate_hz).astype(int)
    samples = read_padded(stretch.recording, places[0], places[-1] + 1)
    size = np.abs([ear.take(places - places[0]) for ear in samples])
    at_ceiling = size > 0.999 * size.max(axis=1, keepdims=True)
    if np.count_nonzero(at_ceiling) < _LEAST_CLIPPED_SHARE * _MOMENT_FRAMES * _SAMPLES_PER_FRAME:
        return np.zeros((ears, frames), dtype=bool)
    share = at_ceiling.reshape(ears, frames, -1).mean(axis=2)
    clipped = uniform_filter1d(share, _MOMENT_FRAMES) > _LEAST_CLIPPED_SHARE
    if stretch.reference is not None and clipped.any():
        # A clipped tone may be the stimulus, which the network can tell.
        spectra = uniform_filter1d(stretch.heard, _MOMENT_FRAMES, axis=1)
        clipped &= spectra.max(axis=2) < _TONE_SHARE * spectra.sum(axis=2)
    return binary_opening(clipped, np.ones((1, _SHORTEST_FRAMES)))
