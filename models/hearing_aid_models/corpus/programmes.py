"""What is played in a training take."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hearing_aid_models.corpus.look_alikes import chirps, laboratory_signal, whistles
from hearing_aid_models.corpus.noises import motor, pump, rattle
from hearing_aid_models.corpus.sounds import Rng, coloured, excerpt, log_uniform, unit
from hearing_aid_models.corpus.voices import voice

_SYNTHETIC = (laboratory_signal, pump, motor)
_SYNTHETIC_SHARES = (0.74, 0.19, 0.07)


def programme(
    sources: Sequence[Path], length: int, rate_hz: int, rng: Rng, synthetic_share: float = 0.12
) -> np.ndarray:
    """Mostly an excerpt of the first source, with RMS 1, perhaps recoloured, paused or mixed."""
    # Synthetic voices go through every device alike, or a network learns that they never howl.
    sound = voice(length, rate_hz, rng) if rng.random() < 0.1 else excerpt(sources[0], length, rate_hz, rng)
    if rng.random() < 0.15:
        sound += excerpt(sources[1], length, rate_hz, rng) * log_uniform(rng, 0.05, 1)
    if rng.random() < 0.1:
        sound = sound * log_uniform(rng, 0.001, 1) + whistles(length, rate_hz, rng)
    if rng.random() < 0.1:
        sound = sound * log_uniform(rng, 0.001, 0.5) + rattle(length, rate_hz, rng)
    if rng.random() < 0.1:
        sound = sound * log_uniform(rng, 0.001, 0.3) + chirps(length, rate_hz, rng)
    if rng.random() < synthetic_share:
        sound = _SYNTHETIC[rng.choice(len(_SYNTHETIC), p=_SYNTHETIC_SHARES)](length, rate_hz, rng)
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
