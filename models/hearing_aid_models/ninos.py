"""NINOS²-T (Mounir, Bernardi and van Waterschoot 2025): a howl is a bin whose magnitude holds steady.

It follows the paper's formula on linear magnitudes: 16 kHz, a window of 1,024 samples, 50 frames a second,
and the steadiest bin of each frame. The paper's detector is causal. Here its history is centred on the frame,
so that it loses no onset. As in our labels, bins under 500 Hz are left out, and gaps and events under 50 ms
are removed. The history (4 to 96 frames) and the threshold have the best MCC for howl on about an hour of
the training takes.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, ValidationError

from hearing_aid.audio import Sound
from hearing_aid.audio.events import EARS, FRAME_S, Event, frame_count, tidy, to_events, to_mask
from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.files.schema import Schema
from hearing_aid.labelled import Recording, metrics, reviewed, thinned
from hearing_aid_models.stft import resampled_power

RATE_HZ = 16_000
WINDOW = 1024
HOP = 320
LOWEST_BIN = 500 * WINDOW // RATE_HZ
"""Howl is defined above 500 Hz; hum below it would only raise false alarms."""
CHUNK_HOPS = 500
HISTORIES = (4, 8, 16, 32, 64, 96)


class Ninos(Schema):
    """Finds howl only, and needs no reference."""

    format_version: Literal[1] = 1
    history: int = Field(ge=2, le=CHUNK_HOPS)
    """The paper's Q, in hops of 20 ms."""
    threshold: float
    tuned_on: str = ""

    @property
    def name(self) -> str:
        return "ninos"

    @property
    def sha256(self) -> str:
        return hashlib.sha256(f"ninos {self.history} {self.threshold}".encode()).hexdigest()

    def detect(self, recording: Sound, reference: Sound | None) -> list[Event]:
        masks = steadiness(recording, [self.history])[0] >= self.threshold
        ears = EARS if recording.channels > 1 else (None,)
        events = [
            e for mask, ear in zip(masks, ears, strict=False) for e in to_events(tidy(mask), "howl", ear)
        ]
        return sorted(events, key=lambda event: event.start_s)


def steadiness(sound: Sound, histories: Sequence[int]) -> np.ndarray:
    """The measure of the steadiest bin, from 0 to 1, shaped (histories, channels, frames of our grid)."""
    frames = frame_count(sound.length / sound.rate_hz)
    hops = np.rint(np.arange(frames) * FRAME_S * RATE_HZ / HOP).astype(int)
    scores = np.zeros((len(histories), sound.channels, hops.max(initial=0) + 1), dtype=np.float32)
    reach = max(histories) // 2
    for first in range(0, scores.shape[2], CHUNK_HOPS):
        count = min(CHUNK_HOPS, scores.shape[2] - first)
        start = (first - reach) * HOP - WINDOW // 2
        power = resampled_power(sound, RATE_HZ, WINDOW, HOP, start, count + 2 * reach)[..., LOWEST_BIN:]
        for score, history in zip(scores, histories, strict=True):
            within = power[reach - history // 2 :][: count + history - 1]
            squares, fourths = _moving_sum(within, history), _moving_sum(np.square(within), history)
            norms = np.sqrt((squares / (np.sqrt(fourths) + 1e-18)).max(axis=2))
            score[:, first : first + count] = np.maximum(norms.T - 1, 0) / (history**0.25 - 1)
    return scores[..., hops]


def _moving_sum(values: np.ndarray, size: int) -> np.ndarray:
    """By doubling. A running sum would carry the rounding error of loud frames into quiet ones."""
    if size == 1:
        return values
    half = _moving_sum(values[: len(values) - size % 2], size // 2)
    total = half[: -(size // 2)] + half[size // 2 :]
    return total + values[size - 1 :] if size % 2 else total


def tune_ninos(recordings: Sequence[Recording], about_s: float = 3600) -> Ninos:
    """The history and threshold with the best MCC for howl, on an even sample of the recordings."""
    recordings = thinned([one for one in reviewed(recordings) if "howl" not in one.unknown_kinds], about_s)
    thresholds = 1 - np.geomspace(0.5, 1e-5, 200)
    counts = np.zeros((len(HISTORIES), 2, len(thresholds) + 1))
    for recording in recordings:
        howl = to_mask(recording.events() or [], recording.frames, "howl")
        levels = np.searchsorted(thresholds, steadiness(recording.sound, HISTORIES)[:, :2].max(axis=1))
        np.add.at(counts, (np.arange(len(HISTORIES))[:, None], howl.astype(int), levels), 1)
    if not counts.sum(axis=(0, 2)).all():
        raise HearingAidError("tuning NINOS takes recordings with both howl and time without it")
    below = counts.cumsum(axis=2)
    _, history, threshold = max(
        (metrics.mcc(np.column_stack([rows[:, step], rows[:, -1] - rows[:, step]])) or 0, history, threshold)
        for history, rows in zip(HISTORIES, below, strict=True)
        for step, threshold in enumerate(thresholds.tolist())
    )
    minutes = sum(recording.duration_s for recording in recordings) / 60
    return Ninos(
        history=history, threshold=threshold, tuned_on=f"{len(recordings)} recordings, {minutes:.0f} min"
    )


def save_ninos(path: Path, detector: Ninos) -> None:
    write_text(path, detector.model_dump_json(indent=2) + "\n")


def load_ninos(path: Path) -> Ninos:
    try:
        return Ninos.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise HearingAidError(f"{path}: not NINOS settings of format version 1. Tune them again.") from error
