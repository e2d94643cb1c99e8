"""What a rig plays: the programme, ramped and capped, between two markers.

    silence, marker, gap, programme, gap, marker, silence

A marker is a short burst of noise. It shows that the aid works, and when the sound arrives, at both ends of
a take, however tonal or sparse the programme is.
"""

import math
from functools import cache

import numpy as np

from hearing_aid.audio import Audio

SILENCE_S = 0.15
MARKER_S = 0.2
GAP_S = 0.15
LEAD_S = SILENCE_S + MARKER_S + GAP_S
MARKER_DB_SPL = 60
RAMP_S = 0.01
NOISE_HZ = (200, 7500)
LOWEST_RATE_HZ = 16_000


def ramped(audio: Audio) -> Audio:
    samples, count = audio.samples.copy(), min(math.ceil(RAMP_S * audio.rate_hz), audio.length // 2)
    gain = np.sin(np.pi / 2 * np.arange(count)[:, None] / (RAMP_S * audio.rate_hz)) ** 2
    samples[:count] *= gain
    samples[::-1][:count] *= gain
    return Audio(samples, audio.rate_hz)


def pink_noise(
    duration_s: float,
    level_db_spl: float,
    rate_hz: int = 20_000,
    seed: int = 0,
    band_hz: tuple[int, int] = NOISE_HZ,
) -> Audio:
    length = round(duration_s * rate_hz)
    hz = np.fft.rfftfreq(length, 1 / rate_hz)
    magnitude = ((hz >= band_hz[0]) & (hz <= band_hz[1])) / np.sqrt(hz + 1)
    phase = np.exp(2j * np.pi * np.random.default_rng(seed).random(len(hz)))
    return Audio(np.fft.irfft(magnitude * phase, length), rate_hz).at_level(level_db_spl)


def padded(programme: Audio, lead_s: float = 0, tail_s: float = 0) -> tuple[Audio, tuple[float, float]]:
    """Return the stimulus, and where the programme lies in it.

    Silence is added to reach `lead_s` and `tail_s`.
    """
    programme = ramped(programme.resampled(max(programme.rate_hz, LOWEST_RATE_HZ)))
    rate_hz = programme.rate_hz

    def silence(duration_s: float) -> np.ndarray:
        return np.zeros((round(duration_s * rate_hz), 1), dtype=np.float32)

    before = np.vstack([silence(SILENCE_S + max(lead_s - LEAD_S, 0)), _marker(rate_hz, 1), silence(GAP_S)])
    after = np.vstack([silence(GAP_S), _marker(rate_hz, 2), silence(SILENCE_S + max(tail_s - LEAD_S, 0))])
    start_s = len(before) / rate_hz
    stimulus = Audio(np.vstack([before, programme.samples, after]), rate_hz)
    return stimulus, (start_s, start_s + programme.duration_s)


@cache
def _marker(rate_hz: int, seed: int) -> np.ndarray:
    return ramped(pink_noise(MARKER_S, MARKER_DB_SPL, rate_hz, seed)).samples


def marker_spans_s(programme_s: tuple[float, float]) -> list[tuple[float, float]]:
    start_s, end_s = programme_s
    return [(start_s - GAP_S - MARKER_S, start_s - GAP_S), (end_s + GAP_S, end_s + GAP_S + MARKER_S)]
