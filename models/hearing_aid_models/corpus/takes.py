"""Random labelled takes, and folders of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import Event
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.project.design import Pattern
from hearing_aid.simulator.bench import simulate
from hearing_aid_models.corpus.benches import random_aid, random_ears, random_movements
from hearing_aid_models.corpus.sounds import log_uniform, programme, room_noise

_RUNNING_BEFORE_S = 0.8


@dataclass(frozen=True)
class LabelledTake:
    recording: Audio
    reference: Audio
    events: list[Event]
    source: Path
    pattern: Pattern | None


def simulate_take(sources: Sequence[Path], seed: int, duration_s: float = 10) -> LabelledTake:
    """One of the sources through a random pair of aids on a random bench. Both sounds fit in full scale."""
    rng = np.random.default_rng(seed)
    rate_hz = int(rng.choice([16_000, 20_000, 24_000], p=[0.15, 0.55, 0.3]))
    chosen = [sources[i] for i in rng.integers(len(sources), size=2)]
    length, skipped = round(duration_s * rate_hz), round(_RUNNING_BEFORE_S * rate_hz)
    lag = round(rng.uniform(0, 0.5) * rate_hz)
    reference = programme(chosen, length, rate_hz, rng)
    level_db_spl = float(np.clip(rng.normal(64, 7), 35, 88))
    stimulus = np.r_[np.zeros(skipped + lag), reference][: skipped + length] * pascal(level_db_spl)
    if rng.random() < 0.3:
        stimulus += room_noise(len(stimulus), rate_hz, rng) * pascal(level_db_spl - rng.uniform(12, 45))
    aid = random_aid(level_db_spl, rate_hz, rng)
    audiogram = list(STANDARD_AUDIOGRAMS.values())[rng.integers(len(STANDARD_AUDIOGRAMS))]
    take = simulate(
        Audio(stimulus, rate_hz),
        aid,
        (audiogram, audiogram),
        random_movements(duration_s, rng),
        seed,
        acoustics=random_ears(aid, audiogram, level_db_spl, rate_hz, rng),
        rate_hz=rate_hz,
    )
    recorded = take.recording.samples[skipped:]
    # Some recordings begin before the aid is on.
    on_at_s = rng.uniform(0, lag / rate_hz) * (rng.random() < 0.25)
    recorded[: round(on_at_s * rate_hz)] *= rng.choice([0, 0.01, 0.1])
    overload = log_uniform(rng, 1, 3) if rng.random() < 0.03 else 0.9
    events = [event.shifted(-_RUNNING_BEFORE_S) for event in take.truth or []]
    return LabelledTake(
        Audio(np.clip(recorded * (overload / np.abs(recorded).max()), -1, 1), rate_hz),
        Audio(reference * (0.9 / (np.abs(reference).max() + 1e-12)), rate_hz),
        [replace(event, start_s=max(event.start_s, on_at_s)) for event in events if event.end_s > on_at_s],
        chosen[0],
        aid.modulation.pattern if aid.modulation.enabled and aid.modulation.duty else None,
    )
