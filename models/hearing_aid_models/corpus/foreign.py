"""Foreign sound: what a microphone hears that the reference lacks and that is no artefact."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from hearing_aid.audio.spectra import hann
from hearing_aid_models.corpus.noises import handling, motor, pump, rattle
from hearing_aid_models.corpus.sounds import Rng, coloured, excerpt, log_uniform, unit
from hearing_aid_models.corpus.voices import voice

_TONE_WINDOW_S = 0.1
MOST_PURE_SHARE = 0.08
_SHARES = {
    "talker": 0.41,
    "voice": 0.13,
    "source": 0.24,
    "motor": 0.07,
    "handling": 0.08,
    "rattle": 0.03,
    "pump": 0.04,
}


def foreign_sound(
    sources: Sequence[Path], talkers: Sequence[Path], length: int, rate_hz: int, rng: Rng
) -> np.ndarray:
    """A talker, another recording, a motor or handling noise, with RMS 1, for all or part of the take.

    Pure tones are left out, but for voices. Nothing tells them from howl, and the detector must
    not learn to pass them.
    """
    kind = str(rng.choice(list(_SHARES), p=list(_SHARES.values())))
    if kind in ("talker", "source"):
        clips = talkers if kind == "talker" and talkers else sources
        sound = excerpt(clips[int(rng.integers(len(clips)))], length, rate_hz, rng)
    else:
        made = {"voice": voice, "motor": motor, "handling": handling, "rattle": rattle, "pump": pump}
        sound = made[kind](length, rate_hz, rng)
    if rng.random() < 0.5:
        sound = coloured(sound, rate_hz, rng.uniform(-4, 5), log_uniform(rng, 3000, 20_000))
    speaks = kind == "voice" or (kind == "talker" and talkers)
    if not speaks and pure_share(sound, rate_hz) > MOST_PURE_SHARE:
        sound = handling(length, rate_hz, rng)
    if rng.random() < 0.4:
        start, size = rng.integers(length), log_uniform(rng, 0.3, 5) * rate_hz
        sound = sound * np.clip((size / 2 - np.abs(np.arange(length) - start)) / (0.02 * rate_hz), 0, 1)
    return sound


def pure_share(sound: np.ndarray, rate_hz: int) -> float:
    """The share of the sounding time in which one steady tone has most of the power, as an aid hears it."""
    size = round(_TONE_WINDOW_S * rate_hz)
    pieces = np.diff(sound, prepend=0)[: len(sound) // size * size].reshape(-1, size)
    power = np.square(np.abs(scipy.fft.rfft(pieces * hann(size))))
    total = power.sum(axis=1)
    pure = 3 * uniform_filter1d(power, 3, axis=1).max(axis=1) > 0.65 * total
    return float(pure[total >= total.max() / 100].mean())


def room_noise(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """Ventilation and mains hum, with RMS 1."""
    noise = coloured(rng.standard_normal(length), rate_hz, rng.uniform(-8, 0), rate_hz)
    if rng.random() < 0.4:
        mains = 2 * np.pi * rng.choice([50, 60]) * np.arange(rate_hz) / rate_hz
        noise += np.resize(sum(np.sin(n * mains) * log_uniform(rng, 0.2, 6) / n for n in range(1, 9)), length)
    return unit(noise)
