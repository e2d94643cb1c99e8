"""What surrounds a simulated aid: feedback paths, room and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

import numpy as np

from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.design import AidDesign
from hearing_aid.records.movement import Obstacle
from hearing_aid.simulator.prescription import quiet_gain

RATE_HZ = 20_000
"""The built-in aid's sample rate."""
OBSTACLES: tuple[Obstacle, ...] = get_args(Obstacle)
_PATH_S = 0.0048
_FFT_SIZE = 2048


class Shade(NamedTuple):
    """What an obstacle does to the sound that arrives from outside."""

    direct_gain: float
    echo_gain: float
    echo_lag_samples: int


@dataclass(frozen=True)
class EarAcoustics:
    """Impulse responses at the aid's sample rate, and noise levels."""

    rest_path: np.ndarray
    near_paths: np.ndarray
    """One row for each of OBSTACLES, at its closest."""
    room: np.ndarray
    ambient_db_spl: float = 25
    recorder_noise_db_spl: float = 30
    microphone_noise_db_spl: float = 26
    """The noise of the microphone that a build is given. The built-in aid has its own."""
    leak_db: float = -15
    """The gain of the low frequencies that pass the earmould."""
    leak_below_hz: float = 500
    shading: Sequence[Shade] | None = None
    """One for each of OBSTACLES, at its closest."""

    def without_feedback(self) -> EarAcoustics:
        return replace(self, rest_path=np.zeros(1), near_paths=np.zeros((len(OBSTACLES), 1)))


def synthetic_path(resonances: list[tuple[float, float, float]], delay_s: float, rate_hz: int) -> np.ndarray:
    """Return damped resonances (centre in Hz, width in Hz, height in dB) after a delay."""
    time_s = np.maximum(np.arange(round(_PATH_S * rate_hz)) / rate_hz - delay_s, 0)
    path = np.zeros(len(time_s))
    for centre_hz, width_hz, height_db in resonances:
        ringing = time_s * np.exp(-1.5 * np.pi * width_hz * time_s) * np.sin(2 * np.pi * centre_hz * time_s)
        path += ringing / np.abs(np.fft.rfft(ringing, _FFT_SIZE)).max() * 10 ** (height_db / 20)
    return path


def with_reflection(path: np.ndarray, strength: float, delay_s: float, rate_hz: int) -> np.ndarray:
    """Return the path with an echo of itself, from something near the ear."""
    size = max(_FFT_SIZE, 2 * len(path))
    echo = strength * np.exp(-2j * np.pi * np.fft.rfftfreq(size, 1 / rate_hz) * delay_s)
    return np.fft.irfft(np.fft.rfft(path, size) * (1 + echo))[: len(path)]


def at_loop_gain(
    path: np.ndarray, loop_gain_db: float, design: AidDesign, audiogram: Audiogram, rate_hz: int
) -> np.ndarray:
    """Return the path, scaled to give this aid this peak loop gain in quiet."""
    gain = quiet_gain(design, audiogram, np.fft.rfftfreq(_FFT_SIZE, 1 / rate_hz))
    return path * 10 ** (loop_gain_db / 20) / np.abs(gain * np.fft.rfft(path, _FFT_SIZE)).max()


def synthetic_room(
    reverberation_s: float, direct_over_reverberant_db: float, rate_hz: int, rng: np.random.Generator
) -> np.ndarray:
    """Return direct sound and a tail of noise whose highs die first, with unit energy."""
    time_s = np.arange(round(0.8 * reverberation_s * rate_hz)) / rate_hz
    noise = rng.standard_normal(len(time_s))
    lows = np.convolve(noise, np.hanning(rate_hz // 2000) / np.hanning(rate_hz // 2000).sum(), "same")
    decay = 10 ** (-3 * time_s / reverberation_s)
    room = (lows * decay + (noise - lows) * decay**1.4) * (time_s > rng.uniform(0.001, 0.006))
    room *= 10 ** (-direct_over_reverberant_db / 20) / np.linalg.norm(room)
    room[0] = 1
    return room / np.linalg.norm(room)


def standard_room(ear_index: int, rate_hz: int) -> np.ndarray:
    """Return the response of a treated booth."""
    return synthetic_room(0.15, 14, rate_hz, np.random.default_rng(ear_index))


def standard_acoustics(
    audiogram: Audiogram, ear_index: int, rate_hz: int, rng: np.random.Generator
) -> EarAcoustics:
    """Return a treated booth, and an earmould that is tight enough for the audiogram.

    `rng` gives only what changes between repeats: how the mould sits and how close things come.
    """
    resonances = [
        [(900.0, 400.0, -22.0), (3000.0, 600.0, -3.0), (3900.0, 900.0, 0.0), (6400.0, 900.0, -14.0)],
        [(850.0, 400.0, -22.0), (2900.0, 550.0, 0.0), (4300.0, 1000.0, -3.0), (6700.0, 900.0, -14.0)],
    ][ear_index]
    seated = [(centre_hz * rng.normal(1, 0.004), width_hz, db) for centre_hz, width_hz, db in resonances]
    path = synthetic_path(seated, 0.0005, rate_hz)
    hand_phone_hat = [(0.5, 0.00028, 14.0), (0.7, 0.00012, 15.0), (0.6, 0.00055, 13.5)]

    def scaled(unscaled: np.ndarray, loop_gain_db: float) -> np.ndarray:
        return at_loop_gain(unscaled, rng.normal(loop_gain_db, 0.15), AidDesign(), audiogram, rate_hz)

    return EarAcoustics(
        rest_path=scaled(path, -6),
        near_paths=np.array(
            [scaled(with_reflection(path, echo, lag_s, rate_hz), db) for echo, lag_s, db in hand_phone_hat]
        ),
        room=standard_room(ear_index, rate_hz),
    )
