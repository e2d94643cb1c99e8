"""What is played in a training take."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from hearing_aid.audio import Audio, open_audio, rms
from hearing_aid.errors import HearingAidError

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def programme(sources: Sequence[Path], length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """An excerpt of the first source with RMS 1, perhaps recoloured, paused or mixed with other sounds."""
    sound = excerpt(sources[0], length, rate_hz, rng)
    if rng.random() < 0.15:
        sound += excerpt(sources[1], length, rate_hz, rng) * log_uniform(rng, 0.05, 1)
    if rng.random() < 0.1:
        sound = sound * log_uniform(rng, 0.001, 1) + _look_alike(length, rate_hz, rng)
    if rng.random() < 0.1:
        sound = sound * log_uniform(rng, 0.001, 0.5) + rattle(length, rate_hz, rng)
    if rng.random() < 0.1:
        sound = sound * log_uniform(rng, 0.001, 0.3) + _chirps(length, rate_hz, rng)
    if rng.random() < 0.08:
        sound = _test_signals(length, rate_hz, rng)
    if rng.random() < 0.4:
        top_hz = log_uniform(rng, 1500, 9000) if rng.random() < 0.4 else rate_hz
        sound = coloured(sound, rate_hz, rng.uniform(-7, 6), top_hz)
    if rng.random() < 0.15:
        start = rng.integers(length)
        pause = np.interp(
            np.arange(length) - start, np.cumsum([0, 0.01, rng.uniform(0.3, 4), 0.01]) * rate_hz, [1, 0, 0, 1]
        )
        sound = sound * np.maximum(pause, rng.choice([0, 0.003]))
    return unit(sound)


@lru_cache(maxsize=256)
def _source(path: Path) -> Audio:
    file = open_audio(path)
    source = Audio(file.read(0, file.length), file.rate_hz).mono()
    if not source.samples.any():
        raise HearingAidError(f"{path}: has only silence. Leave it out.")
    return source


def excerpt(path: Path, length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    source = _source(path)
    speed = log_uniform(rng, 0.7, 1.7) if rng.random() < 0.55 else 1
    played_at_hz = round(source.rate_hz * speed / 100) * 100
    needed = int(length * played_at_hz / rate_hz) + 8
    start = rng.integers(max(source.length - needed, 1))
    samples = np.resize(source.samples[start : start + needed, 0], needed)
    return unit(Audio(samples, played_at_hz).resampled(rate_hz).samples[:length, 0])


def _look_alike(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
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


def _chirps(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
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


def _test_signals(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """One long sweep, or a row of sweeps, tones, noises and silences."""
    if rng.random() < 0.4:
        return _sweep(length, rate_hz, rng)
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < length:
        size = round(log_uniform(rng, 0.4, 4) * rate_hz)
        tone = np.sin(2 * np.pi * log_uniform(rng, 150, 6000) * np.arange(size) / rate_hz)
        noise = coloured(rng.standard_normal(size), rate_hz, rng.choice([0, -3]), rate_hz)
        choices = [_sweep(size, rate_hz, rng), tone, noise, np.zeros(size)]
        parts.append(choices[rng.integers(4 if parts else 3)] * log_uniform(rng, 0.2, 1))
    return np.concatenate(parts)[:length]


def _sweep(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """It may pass out of the band, as when a wide sweep is recorded at a low rate."""
    ends_hz = [log_uniform(rng, 10, 500), log_uniform(rng, 4000, 24_000)]
    first_hz, last_hz = ends_hz[:: rng.choice([1, 1, 1, -1])]
    frequency_hz = (np.geomspace if rng.random() < 0.75 else np.linspace)(first_hz, last_hz, length)
    return np.sin(2 * np.pi * np.cumsum(frequency_hz) / rate_hz) * (frequency_hz < 0.48 * rate_hz)


def rattle(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Creaks, engines and buzzes: clicks at the rates of alpha, which a ringing aid smears into stripes."""
    knots = rng.integers(2, 30)
    along = np.linspace(0, knots - 1, length)
    rate_of_clicks_hz = log_uniform(rng, 15, 350) * 2 ** np.interp(
        along, range(knots), rng.normal(0, 0.6, knots)
    )
    clicks = np.diff(np.floor(np.cumsum(rate_of_clicks_hz) / rate_hz), prepend=0)
    clicks *= rng.lognormal(0, rng.uniform(0, 0.5), length) * np.interp(
        along, range(knots), rng.random(knots)
    )
    time_s = np.arange(rate_hz // 50) / rate_hz
    body = rng.standard_normal(len(time_s)) * np.exp(-time_s / log_uniform(rng, 0.0003, 0.006))
    return coloured(np.convolve(clicks, body)[:length], rate_hz, rng.uniform(-4, 1), rate_hz)


def coloured(
    sound: np.ndarray, rate_hz: int, tilt_db_per_octave: float, top_hz: float, curve_db: ArrayLike = (0,)
) -> np.ndarray:
    """The filtered sound, with RMS 1. The points of `curve_db` are spread evenly from 100 Hz to 10 kHz."""
    size = scipy.fft.next_fast_len(len(sound), real=True)
    frequencies_hz = np.fft.rfftfreq(size, 1 / rate_hz) + 100
    shape = frequencies_hz ** (tilt_db_per_octave / 6) / (1 + (frequencies_hz / top_hz) ** 24)
    points_hz = np.geomspace(100, 10_000, np.size(curve_db))
    shape *= np.interp(frequencies_hz, points_hz, 10 ** (np.asarray(curve_db) / 20))
    return unit(scipy.fft.irfft(scipy.fft.rfft(sound, size) * shape, size)[: len(sound)])


def unit(sound: np.ndarray) -> np.ndarray:
    return (sound / (rms(sound) + 1e-12)).astype(np.float32)
