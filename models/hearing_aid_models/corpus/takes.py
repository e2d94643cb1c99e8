"""Random labelled takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import Event
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.simulator.takes import simulate
from hearing_aid_models.corpus.benches import random_aid, random_ears, random_movements, with_eager_canceller
from hearing_aid_models.corpus.equipment import drifting, moving, through_codec, through_loudspeaker
from hearing_aid_models.corpus.foreign import foreign_sound, room_noise
from hearing_aid_models.corpus.loops import amplified
from hearing_aid_models.corpus.programmes import programme
from hearing_aid_models.corpus.sounds import Rng, coloured, log_uniform

_RUNNING_BEFORE_S = 0.8


class _Shares(NamedTuple):
    of_takes: float
    foreign: float
    synthetic: float
    poor_rigs: float


DEVICES = {
    "aid": _Shares(of_takes=0.43, foreign=0.38, synthetic=0.15, poor_rigs=0.25),
    "boxed-aid": _Shares(of_takes=0.23, foreign=0, synthetic=0.06, poor_rigs=0),
    # These two share their rooms. If the loops had quieter ones, noise would come to mean "no howl".
    "amplifier": _Shares(of_takes=0.17, foreign=0.45, synthetic=0.15, poor_rigs=0.7),
    "microphone": _Shares(of_takes=0.14, foreign=0.45, synthetic=0.6, poor_rigs=0.7),
    "passing-microphone": _Shares(of_takes=0.03, foreign=0.2, synthetic=0.15, poor_rigs=0.7),
}


@dataclass(frozen=True)
class LabelledTake:
    recording: Audio
    reference: Audio
    events: list[Event]
    source: Path
    device: str
    """An aid's family of patterns, or "unmodulated", or the name of another device."""
    has_foreign_sound: bool


def simulate_take(
    sources: Sequence[Path],
    seed: int,
    duration_s: float = 10,
    talkers: Sequence[Path] = (),
    device: str | None = None,
) -> LabelledTake:
    """One of the sources through a random device on a random bench. Both sounds fit in full scale."""
    rng = np.random.default_rng(seed)
    rate_hz = int(rng.choice([16_000, 20_000, 24_000], p=[0.25, 0.5, 0.25]))
    device = device or str(rng.choice(list(DEVICES), p=[shares.of_takes for shares in DEVICES.values()]))
    shares = DEVICES[device]
    chosen = [sources[i] for i in rng.integers(len(sources), size=2)]
    if talkers and rng.random() < 0.15:
        chosen[0] = talkers[int(rng.integers(len(talkers)))]
    length, skipped = round(duration_s * rate_hz), round(_RUNNING_BEFORE_S * rate_hz)
    lag = round(rng.uniform(0, 0.5) * rate_hz)
    has_foreign_sound, at_the_ears = rng.random() < shares.foreign, rng.random() < 0.25
    # With no reference, nothing tells a test tone beside a talker from a howl that interrupts the talker.
    reference = programme(chosen, length, rate_hz, rng, 0 if has_foreign_sound else shares.synthetic)
    sound = np.pad(reference, (skipped + lag, 0))[: skipped + length]
    sound = _in_the_room(sound, rate_hz, shares.poor_rigs, rng)
    foreign = np.zeros_like(sound)
    if has_foreign_sound:
        level = 10 ** (rng.uniform(-18, 6 if device == "aid" else 20) / 20)
        foreign[:] = level * foreign_sound(sources, talkers, len(sound), rate_hz, rng)
    sound = sound if at_the_ears else sound + foreign
    if device.endswith("aid"):
        heard, events, device = _through_aids(sound, rate_hz, device == "boxed-aid", seed, rng)
    else:
        heard, events = amplified(sound, rate_hz, device != "microphone", rng, device == "passing-microphone")
    recorded = heard.samples
    if has_foreign_sound and at_the_ears:
        recorded = recorded + _close_to_the_ears(foreign, heard, rng)
    # Some recordings begin before the device is on.
    on_at_s = rng.uniform(0, lag / rate_hz) * (rng.random() < 0.25)
    recorded[skipped:][: round(on_at_s * rate_hz)] *= rng.choice([0, 0.01, 0.1])
    events = [event.shifted(-_RUNNING_BEFORE_S) for event in events]
    if rng.random() < 0.15:
        reference = drifting(reference, rng.uniform(-450, 450))
    return LabelledTake(
        _recorded(recorded[skipped:], rate_hz, rng),
        Audio(reference * (0.9 / (np.abs(reference).max() + 1e-12)), rate_hz),
        [replace(event, start_s=max(event.start_s, on_at_s)) for event in events if event.end_s > on_at_s],
        chosen[0],
        device,
        has_foreign_sound,
    )


def _in_the_room(sound: np.ndarray, rate_hz: int, share_of_poor_rigs: float, rng: Rng) -> np.ndarray:
    if rng.random() < share_of_poor_rigs:
        sound = through_loudspeaker(sound, rate_hz, rng)
        sound = moving(sound, rate_hz, rng) if rng.random() < 0.25 else sound
    if rng.random() < 0.15 + share_of_poor_rigs / 2:
        sound = sound + room_noise(len(sound), rate_hz, rng) * 10 ** (-rng.uniform(5, 45) / 20)
    return sound.astype(np.float32)


def _through_aids(
    sound: np.ndarray, rate_hz: int, boxed: bool, seed: int, rng: Rng
) -> tuple[Audio, list[Event], str]:
    level_db_spl = float(np.clip(rng.normal(64, 7), 35, 88))
    aid = random_aid(level_db_spl, rate_hz, rng)
    if rng.random() < (0.35 if boxed else 0.05):
        aid = with_eager_canceller(aid, rng)
    audiogram = list(STANDARD_AUDIOGRAMS.values())[rng.integers(len(STANDARD_AUDIOGRAMS))]
    take = simulate(
        Audio(sound * pascal(level_db_spl), rate_hz),
        aid,
        (audiogram, audiogram),
        random_movements(len(sound) / rate_hz, rng),
        seed,
        acoustics=random_ears(aid, audiogram, level_db_spl, rate_hz, rng, boxed),
        rate_hz=rate_hz,
    )
    modulates = aid.modulation.enabled and aid.modulation.duty
    return take.recording, take.truth or [], aid.modulation.pattern if modulates else "unmodulated"


def _close_to_the_ears(foreign: np.ndarray, heard: Audio, rng: Rng) -> np.ndarray:
    """Foreign sound with its own level and colour in each ear, as from a sleeve or a talker at one side."""
    level = foreign.std() * np.quantile(np.abs(heard.samples[::16]), 0.7, axis=0).min()
    tilt_db = rng.uniform(0, 5)
    ears = [coloured(foreign, heard.rate_hz, tilt_db, 9000, rng.normal(0, 3, 12)) for _ in range(2)]
    return np.stack(ears, axis=1) * (level * rng.permutation([1, log_uniform(rng, 0.02, 1)]))


def _recorded(samples: np.ndarray, rate_hz: int, rng: Rng) -> Audio:
    overload = log_uniform(rng, 1, 3) if rng.random() < 0.04 else 0.9
    samples = np.clip(samples * (overload / np.abs(samples).max()), -1, 1)
    return Audio(through_codec(samples, rate_hz, rng) if rng.random() < 0.07 else samples, rate_hz)
