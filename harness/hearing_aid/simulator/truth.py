"""Labels computed from the physics of a simulated take. Spectrograms are smoothed, shaped (frames, bins)."""

import numpy as np

from hearing_aid.audio.events import FRAME_S, spans, tidy
from hearing_aid.audio.spectra import BIN_HZ

_SUSTAINED_S = 1.0


def howl_mask(power: np.ndarray, twin_power: np.ndarray, noise_power: float) -> np.ndarray:
    """Frames with a strong bin that the open-loop twin does not have."""
    floor = max(twin_power.sum(axis=1).mean() * 1e-5, noise_power)
    howling = (power >= np.maximum(twin_power, floor) * 10**1.5) & (
        power >= power.max(axis=1, keepdims=True) / 100
    )
    howling[:, : int(500 / BIN_HZ) + 1] = False
    return tidy(howling.any(axis=1) | _covered_tones(power, howling))


def _covered_tones(power: np.ndarray, howling: np.ndarray) -> np.ndarray:
    """Frames in which a tone that sustains itself for over a second goes on under the programme."""
    mask = np.zeros(len(power), dtype=bool)
    for k in np.flatnonzero(howling.sum(axis=0) * FRAME_S > _SUSTAINED_S / 3):
        for start, stop in spans(power[:, k] > np.median(power[howling[:, k], k]) / 4):
            seen = start + np.flatnonzero(howling[start:stop, k])
            if len(seen) > (stop - start) / 3 and (seen[-1] - seen[0]) * FRAME_S > _SUSTAINED_S:
                mask[seen[0] : seen[-1]] = True
    return mask


def alpha_mask(power: np.ndarray, gated: np.ndarray, noise_power: float) -> np.ndarray:
    """Frames in which the pattern is on in at least 6 bins that stand 10 dB over the recorder's noise."""
    return tidy((gated & (power >= 10 * noise_power)).sum(axis=1) >= 6)
