"""Tones that pass for howl or alpha: whistles, chirps, and the signals that laboratories play."""

import numpy as np

from hearing_aid_models.corpus.sounds import Rng, coloured, log_uniform, unit


def whistles(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Whistles, sweeps, beeps and trills, which pass for howl or alpha unless the reference is heeded."""
    time_s = np.arange(length) / rate_hz
    knots_s = np.cumsum(rng.exponential(log_uniform(rng, 0.05, 5), 400)) - 0.1
    octaves = rng.normal(0, rng.choice([0, 0.02, 0.4]), len(knots_s))
    note = np.searchsorted(knots_s[:-1], time_s)
    pitch = np.interp(time_s, knots_s, octaves) if rng.random() < 0.5 else octaves[note]
    frequency_hz = log_uniform(rng, 400, 7000) * 2**pitch
    phase = 2 * np.pi * np.cumsum(frequency_hz) / rate_hz
    fall = log_uniform(rng, 0.003, 0.8)
    tone = sum(fall ** (n - 1) * np.sin(n * phase) * (n * frequency_hz < 0.45 * rate_hz) for n in range(1, 5))
    envelope = (rng.random(len(knots_s)) < rng.uniform(0.5, 1.2))[note].astype(float)
    if rng.random() < 0.35:
        envelope *= np.sin(2 * np.pi * log_uniform(rng, 3, 120) * time_s) > 0
    return unit(tone * np.convolve(envelope, np.hanning(64), "same"))


def chirps(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Runs of quick glides, as of birds and sirens. They draw the stripes of alpha."""
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < length:
        time_s = np.arange(round(log_uniform(rng, 0.3, 2) * rate_hz)) / rate_hz
        along = np.minimum(time_s * log_uniform(rng, 6, 60) % 1 / rng.uniform(0.4, 1), 1)
        octaves = rng.uniform(-1.2, 1.2) * (along - 0.5) + rng.normal(0, 0.2) * time_s
        frequency_hz = np.minimum(log_uniform(rng, 1200, 5500) * 2**octaves, 0.48 * rate_hz)
        parts.append(np.sin(2 * np.pi * np.cumsum(frequency_hz) / rate_hz) * np.sin(np.pi * along))
        parts.append(np.zeros(round(rng.exponential(0.3) * rate_hz)))
    return unit(np.concatenate(parts)[:length])


def laboratory_signal(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """One long sweep, or a row of sweeps, tones, noises and silences, which may repeat at other levels."""
    if rng.random() < 0.4:
        # The take may hold all of it with silence around, or only a part.
        before = np.zeros(round(rng.uniform(0, 0.3) * length))
        whole = np.r_[before, _sweep(round(log_uniform(rng, 0.5, 3) * length), rate_hz, rng), before]
        start = rng.integers(max(len(whole) - length, 1))
        return np.pad(whole, (0, length))[start : start + length]
    longest_s, parts = log_uniform(rng, 0.4, 4), list[np.ndarray]()
    for kind in rng.permutation([0, 1, 1, 2, 2, 3])[: rng.integers(2, 7)]:
        size = round(rng.uniform(0.4, 1) * longest_s * rate_hz)
        tone = np.sin(2 * np.pi * log_uniform(rng, 150, 6000) * np.arange(size) / rate_hz)
        noise = coloured(rng.standard_normal(size), rate_hz, float(rng.choice([0, -3])), rate_hz)
        parts.append(
            [_sweep(size, rate_hz, rng), tone, noise, np.zeros(size)][kind] * log_uniform(rng, 0.2, 1)
        )
    turn = np.concatenate(parts)
    steps_db = np.arange(length) // len(turn) * rng.choice([0, rng.uniform(-5, 10)])
    return np.resize(turn, length) * 10 ** (steps_db.clip(-40, 40) / 20)


def _sweep(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """It may pass out of the band, as when a wide sweep is recorded at a low rate."""
    ends_hz = [log_uniform(rng, 5, 500), log_uniform(rng, 3000, 24_000)]
    first_hz, last_hz = ends_hz[:: rng.choice([1, 1, 1, -1])]
    frequency_hz = (np.geomspace if rng.random() < 0.65 else np.linspace)(first_hz, last_hz, length)
    return np.sin(2 * np.pi * np.cumsum(frequency_hz) / rate_hz) * (frequency_hz < 0.48 * rate_hz)
