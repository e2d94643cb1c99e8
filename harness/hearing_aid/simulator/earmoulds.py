"""The simulator's own earmoulds, and what a hand, a phone or a hat does to the sound at an ear.

The shapes and levels of the paths follow measured ones: the looser the fit, the stronger and higher its
main resonance. A phone raised those paths by 2 to 6 dB. The figures for hand and hat are our estimates.
"""

from dataclasses import dataclass

import numpy as np

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.simulator.acoustics import (
    OBSTACLES,
    RATE_HZ,
    Shade,
    standard_acoustics,
    synthetic_path,
    with_reflection,
)


@dataclass(frozen=True)
class Earmould:
    paths: np.ndarray
    """The feedback path at rest, and then with each of OBSTACLES at its closest."""
    rate_hz: int
    leak_db: float
    leak_below_hz: float


SEALED = Earmould(np.zeros((1 + len(OBSTACLES), 1)), RATE_HZ, -200, 500)
"""The coupler of a test box: no feedback, no leak and no room."""
SEALED_NOISE_DB_SPL = 0
"""The noise in that box, and that of its recorder."""

# Resonances as (centre in Hz, width in Hz, height in dB), and then the leak's gain and bandwidth.
_BUILT_IN = {
    "closed": ([(1100, 700, -48), (2600, 700, -39), (4300, 1600, -43), (6600, 900, -50)], -20, 300),
    "vented": ([(1100, 700, -47), (2850, 550, -24), (4500, 1300, -33), (6600, 900, -44)], -3, 500),
    "open": ([(1100, 700, -47), (3800, 700, -16), (4700, 900, -20), (6600, 900, -35)], 0, 2500),
}
NAMES = (*_BUILT_IN, "sealed")
_PATH_DELAY_S = 0.0006
_RIGHT_EAR_PITCH = 1.04

# For each of OBSTACLES: the strength and lag of its echo, and how much it raises the feedback path's peak.
_ECHOES = [(0.5, 0.00028, 8.0), (0.7, 0.00012, 5.0), (0.6, 0.00055, 4.0)]
# The gain of the sound from outside. An obstacle scoops it into one ear, and screens the other.
_SHADING_DB = {"left": 5, "right": -7}
_SHADING_ECHO = 0.2


def built_in(name: str, ear: Ear) -> Earmould:
    """Return an earmould whose paths do not depend on the aid, so that more gain costs margin."""
    if name == "sealed":
        return SEALED
    resonances, leak_db, leak_below_hz = _BUILT_IN[name]
    pitch = _RIGHT_EAR_PITCH if ear == "right" else 1
    path = synthetic_path([(hz * pitch, width, db) for hz, width, db in resonances], _PATH_DELAY_S, RATE_HZ)
    return Earmould(with_obstacles(path, RATE_HZ), RATE_HZ, leak_db, leak_below_hz)


def suited(audiogram: Audiogram, ear: Ear) -> Earmould:
    """Return an earmould with which the prescribed gain is stable at rest, and howls near an obstacle."""
    one = standard_acoustics(audiogram, EARS.index(ear), RATE_HZ, np.random.default_rng(0))
    return Earmould(np.vstack([one.rest_path, one.near_paths]), RATE_HZ, one.leak_db, one.leak_below_hz)


def with_obstacles(rest_path: np.ndarray, rate_hz: int) -> np.ndarray:
    """Return the path at rest, and a model of it with each of OBSTACLES."""

    def peak(path: np.ndarray) -> float:
        return np.abs(np.fft.rfft(path, 8 * len(path))).max()

    paths = [rest_path]
    for strength, lag_s, rise_db in _ECHOES:
        near = with_reflection(rest_path, strength, lag_s, rate_hz)
        paths.append(near * 10 ** (rise_db / 20) * peak(rest_path) / peak(near))
    return np.array(paths)


def shading(ear: Ear, rate_hz: int) -> list[Shade]:
    gain = 10 ** (_SHADING_DB[ear] / 20)
    return [Shade(gain, gain * _SHADING_ECHO, round(lag_s * rate_hz)) for _, lag_s, _ in _ECHOES]


def at_rate(paths: np.ndarray, from_hz: float, to_hz: int, taps: int) -> np.ndarray:
    """Return paths with the same frequency response at another rate.

    A resampler for sound would round the top of the band off, and change how the loop rings there.
    """
    step = from_hz / to_hz
    cutoff = min(1 / step, 1)
    offsets = np.arange(paths.shape[-1])[:, None] - step * np.arange(taps)
    return paths @ np.sinc((cutoff * offsets).astype(np.float32)) * (cutoff * step)
