"""Foreign sound: loud sound that is neither the reference nor an artefact, such as a talker or a knock."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d

from hearing_aid.analysis.reverberation import tail_of
from hearing_aid.analysis.stretches import BLOCK_FRAMES, STRETCH_BINS, Stretch
from hearing_aid.audio.events import FRAME_S, KINDS, Event, to_mask

_BAND_BINS = 8
_IN_BAND = np.eye(STRETCH_BINS // _BAND_BINS, dtype=np.float32).repeat(_BAND_BINS, axis=0)
_DECAY_PER_BLOCK = 0.8  # a room's 60 dB in 1.6 s
_OVER_EXPECTED = 10
_NEAR_EVENT_FRAMES = 81
_LEAST_SHARE_OF_MEAN = 0.1


def foreign_s(stretch: Stretch, events: Sequence[Event]) -> float:
    """Return for how long some ear is 10 dB louder than the reference explains, outside these events."""
    if stretch.played is None:
        return 0
    heard, played = (_in_bands(power) for power in (stretch.heard, stretch.played))
    played += 1e-6 * played.mean() + 1e-20
    tails = np.stack([tail_of(ear, _DECAY_PER_BLOCK) for ear in played])
    ringing = played + tails * (_DECAY_PER_BLOCK / (1 - _DECAY_PER_BLOCK))
    stronger_half = np.argpartition(ringing, ringing.shape[1] // 2, axis=1)[:, ringing.shape[1] // 2 :]
    gain = _ranked(np.take_along_axis(heard / ringing, stronger_half, axis=1), 0.5)
    # A sudden sound is not yet in the room's ringing, so the direct sound counts once more.
    expected = gain * (ringing + played / (1 - _DECAY_PER_BLOCK))
    expected += _ranked(heard, 0.1)
    total = heard.sum(axis=2)
    loud = total > _LEAST_SHARE_OF_MEAN * total.mean(axis=1, keepdims=True)
    foreign = (loud & (total > _OVER_EXPECTED * expected.sum(axis=2))).any(axis=0).repeat(BLOCK_FRAMES)
    for kind in KINDS:
        marked = to_mask(events, stretch.first_frame + len(foreign), kind)[stretch.first_frame :]
        # A loop rings before and after it howls.
        foreign &= ~maximum_filter1d(marked, _NEAR_EVENT_FRAMES)
    return float(foreign[stretch.own].sum() * FRAME_S)


def _ranked(values: np.ndarray, share: float) -> np.ndarray:
    """Return a quantile over time. Sorting is several times as quick as `np.quantile`."""
    return np.sort(values, axis=1)[:, [int(share * values.shape[1])]]


def _in_bands(power: np.ndarray) -> np.ndarray:
    """Return the power of one frame in each block, shaped (ears, blocks, bands)."""
    return power[:, ::BLOCK_FRAMES] @ _IN_BAND
