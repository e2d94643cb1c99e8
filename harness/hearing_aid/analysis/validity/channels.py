"""Checks of the channels alone, which a rig's take and any other recording both need."""

import numpy as np


def same_ear(samples: np.ndarray) -> bool:
    """Return True if two channels, shaped (samples, 2), hold one ear at any gain and polarity.

    Two ears differ in path and noise. Differencing takes out hum and offset, which they share.
    """
    left, right = np.diff(samples.T.astype(float), axis=1)
    return bool((left @ right) ** 2 > (1 - 1e-4) * (left @ left) * (right @ right))
