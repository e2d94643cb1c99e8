"""How sure a network must be of alpha, somewhere in a stretch, before any of it there is believed.

Firmware either modulates or does not. Where it does, the pattern is plain at some moment, and fainter
episodes are then real too. Ringing and echoes look a little like alpha, but are seldom plain.
"""

from collections.abc import Iterable

import numpy as np

from hearing_aid.audio.spectra import moving_mean

_MOMENT_FRAMES = 7
_HIGHEST_LOGIT = 6.0
_LOST_SHARE = 0.03


def sureness(alpha_logits: np.ndarray) -> float:
    """Of the plainest moment in either ear. Logits are shaped (ears, frames)."""
    return float(moving_mean(alpha_logits, _MOMENT_FRAMES, axis=1).max())


def least_sureness(examples: Iterable[tuple[np.ndarray, np.ndarray]], before: float) -> float:
    """The highest bar that loses at most 3% of the true alpha found in these logits and masks.

    It is set for each network: one that is new to a pattern is less sure of it, and must still report it.
    With no such alpha it stays as `before`.
    """
    found = sorted((sureness(logits), int((truth & (logits > 0)).sum())) for logits, truth in examples)
    allowed = _LOST_SHARE * sum(frames for _, frames in found)
    for bar, frames in found:
        allowed -= frames
        if allowed < 0:
            return float(np.clip(np.ceil(bar) - 1, 0, _HIGHEST_LOGIT))
    return before
