"""Random aids, ears, rooms and movements."""

from typing import get_args

import numpy as np

from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.design import AidDesign, Canceller, Modulation, Pattern
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import (
    OBSTACLES,
    EarAcoustics,
    Shade,
    at_loop_gain,
    synthetic_path,
    synthetic_room,
    with_reflection,
)
from hearing_aid.simulator.aid import quiet_gain
from hearing_aid_models.corpus.sounds import Rng, log_uniform

FAMILIES = [pattern for pattern in get_args(Pattern) if pattern != "jittered"]
"""One pattern is left out, to test how the detector does on one that it never saw."""
_CAUTIOUS_DB = -4
"""An aid that triggers under this loop gain modulates with no ringing to announce it."""


def random_aid(level_db_spl: float, rate_hz: int, rng: Rng) -> AidDesign:
    canceller = Canceller(
        step=log_uniform(rng, 1e-4, 0.04) * (rng.random() < 0.8),
        length_ms=rng.uniform(2, 4.8),
        whitening=rng.choice([0, 0.7, 0.9, 0.97]),
        shift_hz=rng.choice([-1, 1, 1]) * rng.uniform(3, 45) * (rng.random() < 0.5),
        shift_above_hz=rng.choice([0, 500, 900, 1500]),
    )
    trim_db = {log_uniform(rng, 250, 9000): rng.normal(0, 6) for _ in range(rng.integers(5))}
    if rng.random() < 0.5:
        trim_db |= dict.fromkeys((30, 90, 250), rng.uniform(0, 18))
    return AidDesign(
        gain_db=rng.uniform(-5, 8),
        high_gain_db=rng.normal(1, 6),
        trim_db=trim_db,
        bandwidth_hz=rng.uniform(5000, rate_hz / 2 + 3000),
        delay_ms=rng.uniform(3, 11) if rng.random() < 0.75 else rng.uniform(11, 20),
        window_ms=rng.uniform(3, 11),
        compressor_bands=rng.choice([1, 1, 3, 6, 8, 8, 10, 12, 16]),
        crossover_steepness=log_uniform(rng, 1, 12),
        compression_ratio=1 + log_uniform(rng, 0.15, 2) if rng.random() < 0.9 else 1,
        knee_db_spl=rng.uniform(28, 60),
        attack_ms=log_uniform(rng, 1, 30),
        release_ms=log_uniform(rng, 20, 300),
        noise_reduction_db=rng.uniform(3, 14) * (rng.random() < 0.15),
        distortion=rng.uniform(0.05, 0.8) * (rng.random() < 0.03),
        headroom_db=rng.uniform(14, 48) + max(level_db_spl - 65, 0) / 2,
        microphone_noise_db_spl=rng.uniform(18, 32),
        canceller=canceller,
        modulation=_random_modulation(rng),
    )


def with_eager_canceller(aid: AidDesign, rng: Rng) -> AidDesign:
    """Such an aid cancels the programme too. It rings in speckles, or diverges in broad bursts.

    Both pass for alpha or foreign sound.
    """
    eager = {"step": log_uniform(rng, 0.01, 0.3), "shift_hz": 0}
    if rng.random() < 0.55:
        eager |= {"step": log_uniform(rng, 0.06, 0.5), "restraint": log_uniform(rng, 1e-5, 1e-2)}
    canceller = aid.canceller.model_copy(update=eager)
    return aid.model_copy(update={"canceller": canceller, "modulation": Modulation(enabled=False)})


def _random_modulation(rng: Rng) -> Modulation:
    # Many aids just turn a risky band down. A loss of level must not pass for alpha.
    steady, cautious = rng.random() < 0.1, rng.random() < 0.3
    return Modulation(
        enabled=rng.random() < 0.45,
        pattern=rng.choice([*FAMILIES, "random"]),  # With no rhythm, it is the hardest to learn.
        trigger_db=rng.uniform(-20, _CAUTIOUS_DB) if cautious else rng.uniform(_CAUTIOUS_DB, 8),
        wait_ms=log_uniform(rng, 15, 500),
        hold_ms=log_uniform(rng, 50, 200 if cautious else 500),
        period_ms=log_uniform(rng, 7.5, 56),
        duty=0 if steady else rng.uniform(0.35, 0.65),
        depth_db=rng.uniform(4, 25) if steady else log_uniform(rng, 8, float(rng.choice([14, 70, 70, 70]))),
        boost_db=rng.uniform(0, 4) * (rng.random() < 0.25),
        band_hz=log_uniform(rng, 140, 1100),
        bands_per_period=rng.choice([-1, 1]) * log_uniform(rng, 2.5, 10),
        spread_hz=log_uniform(rng, 150, 2000),
        low_hz=rng.uniform(600, 1500),
        high_hz=rng.uniform(6000, 9500),
    )


def random_ears(
    aid: AidDesign, audiogram: Audiogram, level_db_spl: float, rate_hz: int, rng: Rng, boxed: bool = False
) -> list[EarAcoustics]:
    """Two ears in one room or test box. Some pairs never howl, and some howl from start to end.

    Others ring over a broad band, which speckles the spectrum much as a faint pattern does.
    """
    rest_db, rise_db, draw_path, share_in_a_room = [
        ((-25.0, -10.0), (0, 6), _random_path, 0.5),
        ((-10, 8), (4, 16), _random_path, 0.5),
        ((2, 20), (0, 8), _random_path, 0.5),
        ((-6, 3), (0, 14), _broad_path, 0.3),
    ][rng.choice(4, p=[0.13, 0.6, 0.08, 0.19])]
    if aid.modulation.enabled and aid.modulation.trigger_db < _CAUTIOUS_DB:
        rest_db, rise_db = (aid.modulation.trigger_db - 7, aid.modulation.trigger_db + 2), (3, 12)
    rooms = random_rooms(0 if boxed else share_in_a_room, rate_hz, rng)
    gain_db = 20 * np.log10(quiet_gain(aid, audiogram, np.array([500.0, 1000, 2000])).mean())
    recorder_noise_db_spl = (level_db_spl + 65) / 2 + gain_db - rng.uniform(35, 75)
    twins = rng.random() < 0.2
    path = draw_path(rate_hz, rng)
    ears = []
    for room in rooms:
        path = path if twins else draw_path(rate_hz, rng)
        loop_db, shaded = rng.uniform(*rest_db), rng.random() < (0.3 if boxed else 0.7)
        near = [
            with_reflection(path, rng.uniform(-0.8, 0.8), rng.uniform(3e-5, 6e-4), rate_hz) for _ in OBSTACLES
        ]
        near = [at_loop_gain(one, loop_db + rng.uniform(*rise_db), aid, audiogram, rate_hz) for one in near]
        ears.append(
            EarAcoustics(
                rest_path=at_loop_gain(path, loop_db, aid, audiogram, rate_hz),
                near_paths=np.array(near),
                room=room,
                ambient_db_spl=rng.uniform(10, 35),
                recorder_noise_db_spl=recorder_noise_db_spl,
                leak_db=rng.uniform(-25, 0) if rng.random() < 0.5 else -100,
                shading=[_random_shade(rate_hz, rng) for _ in OBSTACLES] if shaded else None,
            )
        )
    return ears


def _random_shade(rate_hz: int, rng: Rng) -> Shade:
    """A hand that screens the ear takes sound away, as a pattern does."""
    gain = 10 ** (rng.uniform(-12, 6) / 20)
    return Shade(gain, gain * rng.uniform(-0.5, 0.5), round(rng.uniform(1e-4, 6e-4) * rate_hz))


def _random_path(rate_hz: int, rng: Rng) -> np.ndarray:
    resonances = [(rng.uniform(650, 1500), rng.uniform(250, 600), rng.uniform(-32, 3))]
    top_hz = 0.46 * min(rate_hz, 21_000) if rng.random() < 0.2 else rng.uniform(4500, 7200)
    unevenness_db = rng.uniform(3, 14)
    for _ in range(rng.integers(2, 8)):
        centre_hz = log_uniform(rng, 1700, top_hz)
        resonances.append((centre_hz, log_uniform(rng, 350, 2200), rng.uniform(-unevenness_db, 0)))
    return synthetic_path(resonances, rng.uniform(2e-4, 9e-4), rate_hz)


def _broad_path(rate_hz: int, rng: Rng) -> np.ndarray:
    """Many resonances side by side, which make a plateau with steep edges."""
    low_hz = rng.uniform(1200, 3500)
    centres_hz = np.arange(low_hz, min(low_hz * rng.uniform(1.6, 3.2), 7500), rng.uniform(300, 800))
    resonances = [(centre_hz, rng.uniform(350, 900), rng.uniform(-4, 0)) for centre_hz in centres_hz]
    return synthetic_path(resonances, rng.uniform(2e-4, 9e-4), rate_hz)


def random_rooms(share: float, rate_hz: int, rng: Rng) -> list[np.ndarray]:
    """The responses of one room at two ears. Outside this `share` of the draws there is no room."""
    if rng.random() >= share:
        return [np.ones(1)] * 2
    reverberation_s, direct_db = log_uniform(rng, 0.1, 3.5), rng.uniform(-12, 22)
    rooms = (synthetic_room(reverberation_s, rng.normal(direct_db, 2), rate_hz, rng) for _ in range(2))
    return [_with_echoes(room, rate_hz, rng) for room in rooms]


def _with_echoes(room: np.ndarray, rate_hz: int, rng: Rng) -> np.ndarray:
    """Head, desk and walls comb the direct sound."""
    room = np.pad(room, (0, rate_hz // 8))
    if rng.random() < 0.3:  # in a hall, or in the head's shadow, an echo can outweigh the direct sound
        room[round(rng.uniform(0.004, 0.09) * rate_hz)] += rng.uniform(-2, 2) * room[0]
    for _ in range(rng.integers(4)):
        room[round(log_uniform(rng, 1e-4, 0.04) * rate_hz)] += rng.uniform(-0.7, 0.7) * room[0]
    return room


def random_movements(duration_s: float, rng: Rng) -> list[Movement]:
    brevity = rng.choice([1, 0.25], p=[0.75, 0.25])  # Quick movements make brief events.
    return [
        Movement(
            object=OBSTACLES[rng.integers(len(OBSTACLES))],
            ear=rng.choice(["left", "right", "both"], p=[0.4, 0.4, 0.2]),
            start_s=rng.uniform(0, duration_s),
            travel_s=log_uniform(rng, 0.05, 1.2 * brevity),
            hold_s=log_uniform(rng, 0.05, 2.5 * brevity),
        )
        for _ in range(rng.poisson(duration_s / 2.2))
    ]
