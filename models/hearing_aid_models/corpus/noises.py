"""Machines and handling. Their clicks and harmonics pass for alpha or howl."""

import numpy as np
import scipy.fft

from hearing_aid_models.corpus.sounds import Rng, coloured, log_uniform, unit, wandering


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


def pump(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Hiss that swells with each stroke of a machine that runs steadily, as on the mains."""
    strokes_hz = rng.choice([50, 60, log_uniform(rng, 15, 130)]) * (1 + 0.002 * wandering(length, 8, rng))
    stroke = np.exp(-(np.cumsum(strokes_hz) / rate_hz % 1) * log_uniform(rng, 1, 12))
    hiss = rng.standard_normal(length)
    if rng.random() < 0.5:  # Each stroke strikes the same body, so it sounds much the same.
        hiss += 2 * hiss[(np.cumsum(strokes_hz) % rate_hz / strokes_hz.mean()).astype(int) % length]
    steady = _through_a_body(rng.standard_normal(length), rate_hz, rng) * log_uniform(rng, 0.05, 2)
    return unit(_through_a_body(hiss * stroke, rate_hz, rng) + steady)


def motor(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Many harmonics of a speed that may wander, with gear noise, through a resonant housing."""
    speed_hz = log_uniform(rng, 40, 700) * 2 ** (
        log_uniform(rng, 0.002, 0.5) * wandering(length, int(rng.integers(2, 20)), rng)
    )
    harmonics = np.zeros(2049, dtype=complex)
    count = int(np.clip(0.45 * rate_hz / speed_hz.max(), 1, 200))
    harmonics[1 : count + 1] = rng.lognormal(0, 0.9, count) * np.exp(2j * np.pi * rng.random(count))
    whine = unit(scipy.fft.irfft(harmonics))[(np.cumsum(speed_hz) / rate_hz * 4096).astype(int) % 4096]
    sound = whine + rng.standard_normal(length) * log_uniform(rng, 0.03, 1.5)
    return _through_a_body(sound, rate_hz, rng)


def handling(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Rubbing and knocks."""
    time_s = np.arange(length) / rate_hz
    envelope = np.exp(rng.uniform(0.5, 2) * wandering(length, int(rng.integers(8, 300)), rng))
    envelope *= rng.choice([0.001, 1]) / envelope.max()
    for at_s in rng.uniform(0, time_s[-1], rng.integers(1, 12)):
        after = envelope[round(at_s * rate_hz) :][:rate_hz]
        after += log_uniform(rng, 0.2, 3) * np.exp(-time_s[: len(after)] / log_uniform(rng, 0.002, 0.15))
    return _through_a_body(rng.standard_normal(length) * envelope, rate_hz, rng)


def _through_a_body(sound: np.ndarray, rate_hz: int, rng: Rng) -> np.ndarray:
    return coloured(sound, rate_hz, rng.uniform(-7, 1), rate_hz, rng.normal(0, 6, rng.integers(4, 30)))
