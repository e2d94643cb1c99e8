"""Labels computed from the physics of a simulated take. Spectrograms are smoothed, shaped (frames, bins)."""

from typing import NamedTuple

import numpy as np

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import FRAME_S, Ear, Event, spans, tidy, to_events
from hearing_aid.audio.spectra import BIN_HZ, BINS, power_spectrogram, smoothed

_SUSTAINED_S = 1.0


class Gated(NamedTuple):
    """Where the built-in aid's pattern was on."""

    on: np.ndarray  # (hops, bins)
    hop_s: float
    bin_hz: float
    delay_s: float


def computed_events(
    ear: Ear, closed_and_twin: Audio, recorder_noise_db_spl: float, gated: Gated | None
) -> list[Event]:
    """Return the howl, and with `gated` also the alpha."""
    rate_hz = closed_and_twin.rate_hz
    bins = max(int(rate_hz / 2 / BIN_HZ) + 1, BINS)
    power, twin_power = smoothed(power_spectrogram(closed_and_twin, bins=bins))
    noise_power = pascal(recorder_noise_db_spl) ** 2 * 1.5 * BIN_HZ / rate_hz
    events = to_events(howl_mask(power, twin_power, noise_power), "howl", ear)
    if gated is None:
        return events
    # A hop's gains are heard in the middle of the window that follows the delay line.
    hops = (np.arange(len(power)) * FRAME_S - gated.delay_s) / gated.hop_s + 1
    nearest_bins = np.rint(np.arange(bins) * BIN_HZ / gated.bin_hz).astype(int)
    on_grid = gated.on.take(hops.astype(int), axis=0, mode="clip").take(nearest_bins, axis=1, mode="clip")
    return [*events, *to_events(alpha_mask(power, on_grid, noise_power), "alpha", ear)]


def howl_mask(
    power: np.ndarray, twin_power: np.ndarray, noise_power: float, lowest_hz: float = 500
) -> np.ndarray:
    """Mark frames with a strong bin that the open-loop twin does not have."""
    floor = max(twin_power.sum(axis=1).mean() * 1e-5, noise_power)
    howling = (power >= np.maximum(twin_power, floor) * 10**1.5) & (
        power >= power.max(axis=1, keepdims=True) / 100
    )
    howling[:, : int(lowest_hz / BIN_HZ) + 1] = False
    return tidy(howling.any(axis=1) | _covered_tones(power, howling))


def _covered_tones(power: np.ndarray, howling: np.ndarray) -> np.ndarray:
    """Mark frames in which a tone that sustains itself for over a second goes on under the programme."""
    mask = np.zeros(len(power), dtype=bool)
    for k in np.flatnonzero(howling.sum(axis=0) * FRAME_S > _SUSTAINED_S / 3):
        for start, stop in spans(power[:, k] > np.median(power[howling[:, k], k]) / 4):
            seen = start + np.flatnonzero(howling[start:stop, k])
            if len(seen) > (stop - start) / 3 and (seen[-1] - seen[0]) * FRAME_S > _SUSTAINED_S:
                mask[seen[0] : seen[-1]] = True
    return mask


def alpha_mask(power: np.ndarray, gated: np.ndarray, noise_power: float) -> np.ndarray:
    """Mark frames with the pattern on in at least 6 bins that stand 10 dB over the recorder's noise."""
    return tidy((gated & (power >= 10 * noise_power)).sum(axis=1) >= 6)
