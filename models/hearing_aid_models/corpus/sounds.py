"""Excerpts of recordings, and the plain operations from which all sounds of the corpus are made."""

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


def wandering(length: int, knots: int, rng: Rng) -> np.ndarray:
    """Straight lines between standard normal values."""
    return np.interp(np.linspace(0, knots - 1, length), range(knots), rng.standard_normal(knots))
