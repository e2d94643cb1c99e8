"""Plain amplifiers in a feedback loop, for howl that the built-in aid does not make.

They run away and clip, pulse as a guard cuts their gain, hold a faint tone, howl low, or build up in a hall.
A broad loop with a quick guard bursts, as an aid does whose canceller diverges. A loop in a quiet room swells
and fades with nothing else to be heard.
"""

from typing import NamedTuple

import numpy as np
from scipy import signal

from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS, Event, to_events
from hearing_aid.audio.spectra import BIN_HZ, power_spectrogram, smoothed
from hearing_aid.compiling import compiled
from hearing_aid.simulator.truth import howl_mask
from hearing_aid_models.corpus.benches import random_rooms
from hearing_aid_models.corpus.sounds import Rng, coloured, log_uniform, wandering

_LOWEST_HOWL_HZ = 150
_NEVER = 1e9
_KINDS = {"limited": 0.32, "runaway": 0.12, "pulsing": 0.16, "bursting": 0.12, "creeping": 0.28}


class Loop(NamedTuple):
    """Levels are relative to a programme of RMS 1, and times are in samples."""

    delays: np.ndarray
    echoes: np.ndarray
    """The path is these echoes, scaled for a peak gain of 1, through the sum of the resonances."""
    resonances: np.ndarray
    """One row of b0, a1 and a2 for each band-pass filter."""
    gain: np.ndarray
    """The loop gain at each sample."""
    ceiling: float
    """A limiter holds what is fed back under this level."""
    guard_level: float
    """Over this level a guard cuts the gain, which then recovers."""
    guard_cut: float
    guard_recovery: float
    clip_level: float
    bend: float = 0.0
    """The loudspeaker gives way softly, and more on one side. At a level of 1 over this, it loses half."""


def amplified(
    sound: np.ndarray, rate_hz: int, with_feedback: bool, rng: Rng, swelling: bool = False
) -> tuple[Audio, list[Event]]:
    """Two ears that hear a sound of about RMS 1, and the howl in them."""
    draw_loop = _swelling_loop if swelling else _random_loop
    loop, alike = draw_loop(len(sound), rate_hz, rng), rng.random() < 0.35
    if rng.random() < 0.6:
        sound = sound.std() * coloured(sound, rate_hz, rng.uniform(0, 5), log_uniform(rng, 4000, 16_000))
    noise_rms = 10 ** (-rng.uniform(25, 70) / 20)
    channels, events = [], []
    for ear, room in zip(EARS, random_rooms(0.7, rate_hz, rng), strict=True):
        heard = signal.oaconvolve(sound, room.astype(np.float32))[: len(sound)]
        heard += noise_rms * rng.standard_normal(len(sound), dtype=np.float32)
        loop = loop if alike else draw_loop(len(sound), rate_hz, rng)
        twin = _run(heard, loop._replace(delays=loop.delays[:0]), rate_hz)
        both = np.stack([_run(heard, loop, rate_hz) if with_feedback else twin, twin], axis=1)
        both = _across_the_room(both, rate_hz, rng) if swelling else both
        channels.append(both[:, 0])
        if with_feedback:
            power, twin_power = smoothed(power_spectrogram(Audio(both, rate_hz)))
            mask = howl_mask(power, twin_power, noise_rms**2 * 1.5 * BIN_HZ / rate_hz, _LOWEST_HOWL_HZ)
            events += to_events(mask, "howl", ear)
    return Audio(np.stack(channels, axis=1), rate_hz), events


def _across_the_room(samples: np.ndarray, rate_hz: int, rng: Rng) -> np.ndarray:
    """A recorder in somebody's hand hears the loudspeaker. The howl wavers, and lingers as a note does."""
    (room, _), length = random_rooms(0.7, rate_hz, rng), len(samples)
    slow_db, quick_db = (wandering(length, knots * length // rate_hz + 2, rng) for knots in (2, 40))
    gain = 10 ** ((rng.uniform(0, 5) * slow_db + log_uniform(rng, 0.05, 1.5) * quick_db) / 20)
    return (signal.oaconvolve(samples, room[:, None], axes=0)[:length] * gain[:, None]).astype(np.float32)


def _random_loop(length: int, rate_hz: int, rng: Rng) -> Loop:
    kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
    creeps, bursts = kind == "creeping", kind == "bursting"
    in_a_hall, low = creeps or (not bursts and rng.random() < 0.4), not bursts and rng.random() < 0.25
    delay_s = log_uniform(rng, *((0.03 if creeps else 0.008, 0.3) if in_a_hall else (0.002, 0.02)))
    # With few echoes, a sound goes round a hall in pulses. Many smear it into a steady tone.
    later_s = np.r_[0, rng.exponential(0.02, int(log_uniform(rng, 1, 17) - 1) * in_a_hall)]
    delays = ((delay_s + later_s) * rate_hz).astype(np.int64)
    echoes = rng.standard_normal(len(delays)) * np.exp(-later_s / 0.03)
    band_hz = (170, 520) if low else (1500, 5000) if bursts else (550, 0.45 * rate_hz)
    sharpness = (0.8, 3) if bursts else (1.5, 25)
    filters = [
        signal.iirpeak(log_uniform(rng, *band_hz), log_uniform(rng, *sharpness), fs=rate_hz)
        for _ in range(rng.choice([1, 1, 2, 4]))
    ]
    resonances = np.array([(b[0], a[1], a[2]) for b, a in filters])
    gain = _random_gain(length, rate_hz, rng)
    if creeps:  # The loop is barely unstable, so its echoes grow by a few decibels a second.
        gain[:] = 10 ** (rng.uniform(0.5, 8) * delay_s / 20)
    elif bursts:
        gain *= np.maximum(gain, 1)
    return Loop(
        delays,
        echoes / np.abs(_response(delays, echoes, resonances)).max(),
        resonances,
        gain,
        ceiling=log_uniform(rng, 1.5 if low else 0.15, 40) if kind == "limited" else _NEVER,
        guard_level=log_uniform(rng, 3, 30) if bursts or kind == "pulsing" else _NEVER,
        guard_cut=log_uniform(rng, *((0.003, 0.05) if bursts else (0.03, 0.4))),
        guard_recovery=1 / (log_uniform(rng, 0.05, 1) * rate_hz),
        clip_level=log_uniform(rng, 4, 150) if kind == "runaway" else 300.0,
    )


def _swelling_loop(length: int, rate_hz: int, rng: Rng) -> Loop:
    """Somebody carries the microphone past the loudspeaker. The howl grows until it drowns all else."""
    loop, top_level = _random_loop(length, rate_hz, rng), log_uniform(rng, 10, 3000)
    passes = np.arange(length) / (log_uniform(rng, 1.2, 6) * rate_hz) + rng.random()
    unsteadiness = wandering(length, round(log_uniform(rng, 2, 30) * length / rate_hz) + 2, rng)
    nearness = np.sin(2 * np.pi * passes) + rng.uniform(0, 0.8) + rng.uniform(0, 0.3) * unsteadiness
    # The rate of growth is drawn, since the same gain would swell far sooner in a short loop.
    swing_db = min(log_uniform(rng, 40, 400) * (loop.delays[0] / rate_hz + 0.005), 12)
    # A loop howls only where it is in phase, so the gain is counted from there.
    path = _response(loop.delays, loop.echoes, loop.resonances)
    in_phase = path.real[np.flatnonzero(np.diff(np.sign(path.imag)))]
    return loop._replace(
        echoes=loop.echoes / max(in_phase.max(), 0.3),
        gain=10 ** (swing_db * nearness / 20),
        ceiling=top_level * log_uniform(rng, 1, 40),
        guard_level=_NEVER,
        clip_level=_NEVER,
        bend=log_uniform(rng, 0.1, 1) * (10 ** (swing_db / 20) - 1) / top_level,
    )


def _response(delays: np.ndarray, echoes: np.ndarray, resonances: np.ndarray) -> np.ndarray:
    path = np.fft.rfft(np.bincount(delays, echoes), 1 << 14)
    return path * sum(
        signal.freqz([b0, 0, -b0], [1, a1, a2], len(path), include_nyquist=True)[1]
        for b0, a1, a2 in resonances
    )


def _random_gain(length: int, rate_hz: int, rng: Rng) -> np.ndarray:
    """It moves between a stable and an unstable value, at once or slowly, or stays unstable."""
    stable_db, unstable_db = rng.uniform(-30, -3), log_uniform(rng, 1, 20)
    count = 2 * (length // rate_hz + 2)
    holds_s = rng.exponential(log_uniform(rng, 0.3, 4), count) + 0.1
    times_s = np.cumsum(np.c_[np.full(count, log_uniform(rng, 0.002, 1)), holds_s].ravel())
    levels_db = np.resize(np.repeat(rng.permutation([stable_db, unstable_db]), 2), len(times_s))
    if rng.random() < 0.15:
        levels_db[:] = unstable_db
    return np.interp(np.arange(length), times_s * rate_hz, 10 ** (levels_db / 20))


@compiled(fastmath=True)
def _run(heard: np.ndarray, loop: Loop, rate_hz: int) -> np.ndarray:
    played, memory = np.zeros_like(heard), np.zeros((len(loop.resonances), 2))
    fed_back_power = played_power = 0.0
    guard, follows = 1.0, 1 / (0.01 * rate_hz)
    for n in range(len(heard)):
        arriving = fed_back = 0.0
        for i, delay in enumerate(loop.delays):
            arriving += loop.echoes[i] * played[n - delay] if n >= delay else 0.0
        for i in range(len(memory)):
            inner = arriving - loop.resonances[i, 1] * memory[i, 0] - loop.resonances[i, 2] * memory[i, 1]
            fed_back += loop.resonances[i, 0] * (inner - memory[i, 1]) * loop.gain[n]
            memory[i, 0], memory[i, 1] = inner, memory[i, 0]
        fed_back_power += follows * (fed_back**2 - fed_back_power)
        fed_back *= loop.ceiling / max(np.sqrt(fed_back_power), loop.ceiling)
        if played_power > loop.guard_level**2:
            guard += 3 * follows * (loop.guard_cut - guard)
        guard += loop.guard_recovery * (1 - guard)
        driven = guard * (heard[n] + fed_back)
        driven /= 1 + loop.bend * max(driven, -0.6 * driven)
        played[n] = min(max(driven, -loop.clip_level), loop.clip_level)
        played_power += follows * (played[n] ** 2 - played_power)
    return played
