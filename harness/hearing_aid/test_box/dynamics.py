"""Attack and release, from a tone that steps up and down again."""

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from hearing_aid.audio.levels import db
from hearing_aid.test_box.purity import Figure
from hearing_aid.test_box.signals import Signal
from hearing_aid.test_box.tones import Placed

_SHORTEST_MS = 1.0
"""A tone of 2 kHz has no envelope that could show a shorter time."""
_ATTACK_DB, _RELEASE_DB = 3, 4
_BAND_HZ = 640
_SEARCH_S = 0.03
_SETTLED_DB = 0.25
_RECOVERED_DB = 1.5


def attack_and_release(output: Signal, soft: Placed, loud: Placed, after: Placed) -> list[Figure | None]:
    """Return both times in ms. One is None if the output does not come to rest in its step."""
    rate_hz = output.sound.rate_hz
    level_db = _envelope_db(output.samples(soft.start_s, after.end_s), soft.step.hz, rate_hz)

    def at(time_s: float) -> int:
        return round((time_s - soft.start_s) * rate_hz)

    # The step is found in the output itself, so that the aid's delay is no part of either time.
    around = level_db[at(loud.start_s - _SEARCH_S) : at(loud.start_s + _SEARCH_S)]
    rise = at(loud.start_s - _SEARCH_S) + int(np.argmax(around > around.max() - 6))
    fall, guard = rise + round(loud.step.duration_s * rate_hz), round(_SEARCH_S * rate_hz)
    before_db = level_db[rise // 2 : rise - guard].mean()
    up_db, down_db = level_db[rise : fall - guard], level_db[fall:-guard]
    *_, nearly_db, loud_db = (part.mean() for part in np.array_split(up_db, 5))
    last_db = down_db[-len(down_db) // 10 :].mean()
    if abs(last_db - before_db) > _RECOVERED_DB:
        # A slow release is one cause. A canceller that wears the tone down is another, and spoils both times.
        return [None, None]
    is_settled = abs(nearly_db - loud_db) < _SETTLED_DB
    return [
        _settling_ms(up_db - loud_db, _ATTACK_DB, rate_hz) if is_settled else None,
        _settling_ms(before_db - down_db, _RELEASE_DB, rate_hz) if is_settled else None,
    ]


def _envelope_db(samples: np.ndarray, hz: float, rate_hz: int) -> np.ndarray:
    """A Gaussian band does not ring, and shuts harmonics out."""
    size = scipy.fft.next_fast_len(len(samples))
    band = np.exp(-0.5 * ((scipy.fft.fftfreq(size, 1 / rate_hz) - hz) / _BAND_HZ) ** 2)
    return db(np.abs(scipy.fft.ifft(scipy.fft.fft(samples, size) * band)[: len(samples)]) ** 2)


def _settling_ms(error_db: np.ndarray, within_db: float, rate_hz: int) -> Figure | None:
    """Return when the level was last outside the range, or None if it never stays inside.

    A compressor's error stays positive. Any other is ringing, which hides the time and only bounds it.
    Noise would make a slow approach seem to end later. So the level is smoothed over a sixth of the time
    that it takes, which is found in a few rounds.
    """
    length = len(error_db) // 10
    for _ in range(8):
        smooth_db = uniform_filter1d(error_db, max(length // 6, 1), mode="nearest")
        # Once the time is known roughly, a far later peak of noise is no part of it.
        outside = np.flatnonzero(np.abs(smooth_db[: max(10 * length, rate_hz // 100)]) > within_db)
        length = int(outside[-1]) + 1 if len(outside) else length // 6
    if length > 0.9 * len(error_db):
        return None
    time_ms = 1000 * length / rate_hz
    rings = 2 * np.sum(smooth_db[:length] > within_db) < length
    return Figure(max(time_ms, _SHORTEST_MS), bool(time_ms < _SHORTEST_MS or rings))
