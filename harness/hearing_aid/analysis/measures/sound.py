"""A take's levels in four views. How far they depart from the baseline's is the `sound` gate's to say."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.measures.parts import awaiting_actions, is_plain, silent_power
from hearing_aid.audio.events import FRAME_S, Ear, frame_count
from hearing_aid.audio.levels import db_spl
from hearing_aid.audio.spectra import BINS
from hearing_aid.audio.stimulus import LEAD_S
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.sound import EarLevels, Grid, TakeLevels

AROUND_S = LEAD_S - 0.02
"""The levels begin this long before the programme, and end this long after it."""
_FULL_DETAIL_S = 20
"""A longer take gets longer steps, so that its baseline stays small."""
_BEFORE_MOVEMENT_S = 0.1
_AFTER_MOVEMENT_S = 0.45
_SMEAR = 0.05
"""The share of a step that spills into its neighbours, so that it matters little where an onset falls."""
_MASKED = 10 ** (-45 / 10)
"""A band this far below the whole sound is not heard."""


@dataclass(frozen=True)
class View:
    frames: int
    """How many frames make one step."""
    edges: tuple[int, ...]
    """The first bin of each band, and the end of the last."""
    pooling: Literal["max", "min", "mean"]
    over_noise_db: float
    """Levels are compared only above the noise by this much. The noise has a gate of its own."""

    def in_bands(self, power: np.ndarray) -> np.ndarray:
        return np.add.reduceat(power[:, : self.edges[-1]], self.edges[:-1], axis=1)

    def step_frames(self, programme_s: float) -> int:
        return self.frames * math.ceil(round(programme_s, 2) / _FULL_DETAIL_S)


VIEWS = {
    "peaks": View(2, (1, 12, 28, 52, 84, BINS), "max", 10),
    "dips": View(2, (1, 16, BINS), "min", 6),
    "bands": View(16, (1, 4, 7, 10, 14, 18, 23, 29, 36, 45, 57, 72, 90, 110, BINS), "mean", 7),
    "tones": View(40, tuple(range(1, BINS + 1)), "mean", 8),
}


def take_levels(take: AlignedTake) -> TakeLevels:
    return TakeLevels(ears={ear: _ear_levels(take, ear) for ear in take.ears})


def _ear_levels(take: AlignedTake, ear: Ear) -> EarLevels:
    start_s, end_s = take.take.programme_s
    length_s = round(end_s - start_s, 2)
    frames = (start_s - AROUND_S) / FRAME_S + np.arange(frame_count(length_s + 2 * AROUND_S))
    power = take.recording_power[ear][take.in_recording(ear, frames)]
    left_out = awaiting_actions(take, frames) | _moving(take, ear, frames * FRAME_S)
    views = {name: _pooled(view, view.step_frames(length_s), power, left_out) for name, view in VIEWS.items()}
    # The median over neighbouring bins leaves a whine or a hum standing out of the noise.
    around = sliding_window_view(np.pad(silent_power(take, ear).mean(axis=0), 7, mode="reflect"), 15)
    return EarLevels(noise=_grid(np.sort(around, axis=1)[None, :, 7]), views=views)


def _moving(take: AlignedTake, ear: Ear, time_s: np.ndarray) -> np.ndarray:
    moving = np.zeros(len(time_s), dtype=bool)
    for cue in take.take.cues:
        movement = cue.movement
        if movement.ear in (ear, "both"):
            end_s = cue.given_s + movement.end_s - movement.start_s + _AFTER_MOVEMENT_S
            moving |= (cue.given_s - _BEFORE_MOVEMENT_S <= time_s) & (time_s < end_s)
    return moving


def _pooled(view: View, step: int, power: np.ndarray, left_out: np.ndarray) -> Grid:
    length = len(power) // step * step
    unwanted = left_out[:length].reshape(-1, step).any(axis=1)
    if view.pooling == "mean":
        cells = view.in_bands(power[:length].reshape(-1, step, BINS).mean(axis=1))
        spill = _SMEAR * cells
        spill[unwanted] = 0
        cells[1:] += spill[:-1]
        cells[:-1] += spill[1:]
    else:
        cells = getattr(view.in_bands(power[:length]).reshape(length // step, step, -1), view.pooling)(axis=1)
    cells += _MASKED * cells.sum(axis=1, keepdims=True)
    cells[unwanted] = np.nan
    return _grid(cells)


def _grid(power: np.ndarray) -> Grid:
    return Grid.of(db_spl(power * np.float32(4 / 3)))


def _departure(id: str, name: str, margin_db: float) -> Quantity:
    return Quantity(
        id=id,
        name=name,
        unit="dB",
        margin=margin_db,
        widening=10,
        each_take=True,
        gross=8 * margin_db,
        wild=True,
        optional=True,
        partial=True,
        praised=False,
    )


SOUND = Measure(
    "sound",
    [
        _departure("click_db", "sudden rise", 6),
        _departure("gap_db", "sudden fall", 6),
        _departure("added_sound_db", "added sound", 4),
        _departure("lost_sound_db", "lost sound", 4),
        _departure("added_tone_db", "added tone", 5),
        _departure("departure_db", "mean departure from the baseline", 0.3),
    ],
    lambda take, ear: {},  # The readings need a baseline, so the gate fills them in.
    suits=is_plain,
)
