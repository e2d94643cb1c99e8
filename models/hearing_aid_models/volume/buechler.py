"""The 18 conventional features, after Büchler (2002). None depends on the level of the sound.

Their names are sourced from Zhou et al. Every definition is recalled, and taken over the whole sound.
"""

import numpy as np
import scipy.fft

from hearing_aid.audio import Audio
from hearing_aid.intelligibility.audibility import CRITICAL_BANDS, decibels
from hearing_aid.intelligibility.wearer import BIN_HZ, FRAMES_PER_S, RATE_HZ, WINDOW_SAMPLES, power_density

ENVELOPE_HZ = 250
ONSET_DB = 7
VOICED_CORRELATION = 0.5
TINY = 1e-9


def features(sound: Audio) -> dict[str, float]:
    sound = sound.resampled(RATE_HZ).at_level(65)
    density = power_density(sound) + 1e-3
    return _amplitude(density) | _modulation(sound) | _profile(density) | _pitch(density) | _onsets(density)


def _amplitude(density: np.ndarray) -> dict[str, float]:
    p10, p30, p50, p70, p90 = np.percentile(decibels(density.sum(axis=1)), [10, 30, 50, 70, 90])
    width = p90 - p10 + TINY
    return {
        "width": width,
        # Recalled, symmetry is just twice the skewness. Dividing by the width makes it a feature of its own.
        "symmetry": ((p90 - p50) - (p50 - p10)) / width,
        "skewness": (p90 + p10) / 2 - p50,
        "kurtosis": (p70 - p30) / (2 * width),
        "lower half": (p50 - p30) - (p30 - p10),
    }


def _modulation(sound: Audio) -> dict[str, float]:
    block = RATE_HZ // ENVELOPE_HZ
    envelope = np.abs(sound.samples[: sound.length // block * block]).reshape(-1, block).mean(axis=1)
    depth = np.abs(scipy.fft.rfft(envelope / envelope.mean() - 1, norm="forward")) ** 2
    rate_hz = np.fft.rfftfreq(len(envelope), 1 / ENVELOPE_HZ)
    m1, m2, m3 = np.sqrt(2 * np.histogram(rate_hz, [0, 4, 16, 64], weights=depth)[0])
    return {"m1": m1, "m2": m2, "m3": m3, "mlfs": _steadiness(envelope)}


def _profile(density: np.ndarray) -> dict[str, float]:
    magnitude = np.sqrt(density)
    centre = magnitude @ np.arange(density.shape[1], dtype=np.float32) / magnitude.sum(axis=1)
    return {"cgav": centre.mean(), "cgfs": _steadiness(centre)}


def _pitch(density: np.ndarray) -> dict[str, float]:
    """Return the pitch features, from the autocorrelation below 2 kHz, for 80 to 400 Hz."""
    lag_rate_hz = 8000
    size = round(lag_rate_hz / BIN_HZ)
    correlation = scipy.fft.irfft(density[:, : size // 4], size)
    of_window = scipy.fft.irfft(np.abs(scipy.fft.rfft(np.hanning(WINDOW_SAMPLES))) ** 2, size)
    lags = np.arange(lag_rate_hz // 400, lag_rate_hz // 80)
    candidates = correlation[:, lags] / correlation[:, :1]
    best = candidates.argmax(axis=1)
    voiced = candidates.max(axis=1) > VOICED_CORRELATION * of_window[lags[best]] / of_window[0]
    pitch_hz = lag_rate_hz / lags[best]
    steps_hz = np.abs(np.diff(pitch_hz))[voiced[1:] & voiced[:-1]]
    return {
        "pitchvar": pitch_hz[voiced].var() if voiced.any() else 0,
        "delpitch": steps_hz.sum() / max(len(steps_hz), 1),
    }


def _onsets(density: np.ndarray) -> dict[str, float]:
    lower_bins = np.round((CRITICAL_BANDS.upper_hz - CRITICAL_BANDS.width_hz) / BIN_HZ).astype(int)
    rises_db = np.maximum(np.diff(decibels(np.add.reduceat(density, lower_bins, axis=1)), axis=0), 0)
    strength = rises_db.sum(axis=1)
    high = CRITICAL_BANDS.centre_hz > 2000
    rhythm = scipy.fft.irfft(np.abs(scipy.fft.rfft(strength - strength.mean(), 2 * len(strength))) ** 2)
    return {
        "onsetm": strength.mean(),
        "onsetv": strength.var(),
        "onsetc": np.mean((rises_db > ONSET_DB).sum(axis=1) >= 4) * FRAMES_PER_S,
        "onseth": rises_db[:, high].mean() / (rises_db[:, ~high].mean() + TINY),
        "beat": rhythm[round(0.25 * FRAMES_PER_S) : round(1.5 * FRAMES_PER_S)].max() / (rhythm[0] + TINY),
    }


def _steadiness(values: np.ndarray) -> float:
    return np.log(values.mean() / (values.std() + TINY))
