"""Synthetic talkers. A few recorded ones cannot cover all voices, and a clear vowel looks much like howl."""

import numpy as np
from scipy import signal

from hearing_aid_models.corpus.sounds import Rng, log_uniform, unit

_FORMANTS_HZ = np.array([(250, 900), (800, 2500), (2200, 3300), (3200, 4500)])
_PIECE_S = 0.01


def voice(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Return syllables and pauses of one speaking or singing voice, with RMS 1."""
    pitch_hz, size, width_hz = log_uniform(rng, 75, 380), rng.uniform(0.9, 1.25), log_uniform(rng, 50, 200)
    syllable_s, liveliness, breath = log_uniform(rng, 0.1, 0.5), rng.uniform(0.02, 0.3), rng.uniform(0, 0.3)
    brightness = rng.uniform(0, 0.97)
    parts = [np.zeros(round(rng.uniform(0, 0.3) * rate_hz))]
    while sum(map(len, parts)) < length:
        pieces = max(round(syllable_s * rng.lognormal(0, 0.4) / _PIECE_S), 3)
        along = np.linspace(0, 1, pieces * round(_PIECE_S * rate_hz))
        turns = (
            np.cumsum(pitch_hz * 2 ** np.interp(along, [0, 0.5, 1], rng.normal(0, liveliness, 3))) / rate_hz
        )
        source = np.diff(np.floor(turns), prepend=0) + rng.normal(0, breath**2 / 2, len(along))
        start_hz, end_hz = size * rng.uniform(_FORMANTS_HZ[:, 0], _FORMANTS_HZ[:, 1], (2, len(_FORMANTS_HZ)))
        formants_hz = np.linspace(start_hz, start_hz + rng.random() * (end_hz - start_hz), pieces)
        vowel = signal.lfilter([1, -brightness], 1, _through(source, formants_hz, width_hz, rate_hz))
        parts.append(unit(vowel) * np.sin(np.pi * along) ** rng.uniform(0.1, 1) * rng.lognormal(0, 0.4))
        parts.append(np.zeros(round(rng.exponential(rng.choice([0.02, 0.06, 0.3])) * rate_hz)))
    return unit(np.concatenate(parts)[:length])


def _through(source: np.ndarray, formants_hz: np.ndarray, width_hz: float, rate_hz: int) -> np.ndarray:
    """Filter each piece of the source with one row of resonances."""
    radius = np.exp(-np.pi * width_hz * (1 + formants_hz / 2500) / rate_hz)
    sections = np.zeros((*formants_hz.shape, 6))
    sections[..., 3] = 1
    sections[..., 4], sections[..., 5] = -2 * radius * np.cos(2 * np.pi * formants_hz / rate_hz), radius**2
    sections[..., 0] = sections[..., 3:].sum(axis=-1)
    pieces, state = (source - source.mean()).reshape(len(sections), -1), np.zeros((sections.shape[1], 2))
    for piece, filters in zip(pieces, sections, strict=True):
        piece[:], state = signal.sosfilt(filters, piece, zi=state)
    return pieces.ravel()
