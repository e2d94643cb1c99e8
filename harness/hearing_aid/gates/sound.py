"""How far a take's levels lie outside the range of the baseline's takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from hearing_aid.analysis.measures.sound import VIEWS
from hearing_aid.audio.events import Ear
from hearing_aid.records.quantities import Readings
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.sound import EarLevels, EarRange, Grid

RESEATING_DB = 2
"""A steady change of a band by up to this much is taken out. The `gain` gate judges it."""
EXTREMES = {
    "click_db": ("peaks", 1),
    "gap_db": ("dips", -1),
    "added_sound_db": ("bands", 1),
    "lost_sound_db": ("bands", -1),
    "added_tone_db": ("tones", 1),
}
"""For each reading that is one extreme: its view, and the sign of the departure."""
MEAN = "departure_db"

Views = dict[str, np.ndarray]


@dataclass(frozen=True)
class Range:
    """One ear's `EarRange`, unpacked. All levels are in dB SPL, and NaN where there are none."""

    noise: np.ndarray
    lowest: Views
    usual: Views
    highest: Views

    @classmethod
    def unpacked(cls, stored: EarRange) -> Self:
        return cls(stored.noise.db, *map(_unpacked, (stored.lowest, stored.usual, stored.highest)))

    @classmethod
    def of(cls, takes: Sequence[EarLevels]) -> Self:
        noise = np.median([take.noise.db for take in takes], axis=0)
        lowest, usual, highest = {}, {}, {}
        for name in VIEWS:
            levels = np.array([take.views[name].db for take in takes])
            ranked, count = np.sort(levels, axis=0), np.isfinite(levels).sum(axis=0, keepdims=True)
            usual[name] = np.take_along_axis(ranked, (count - 1).clip(0) // 2, axis=0)[0]
            levels = np.array([_reseated(one, usual[name], _floor(name, noise)) for one in levels])
            lowest[name], highest[name] = np.fmin.reduce(levels), np.fmax.reduce(levels)
        return cls(noise, lowest, usual, highest)

    def packed(self) -> EarRange:
        lowest, usual, highest = (
            {name: Grid.of(db) for name, db in side.items()}
            for side in (self.lowest, self.usual, self.highest)
        )
        return EarRange(noise=Grid.of(self.noise), lowest=lowest, usual=usual, highest=highest)

    def excess(self, take: EarLevels) -> Views:
        """Return by how many dB each level is above this range, or below it if negative."""
        noise, found = np.maximum(self.noise, take.noise.db), {}
        for name, grid in take.views.items():
            floor, lowest, highest = _floor(name, noise), self.lowest[name], self.highest[name]
            if VIEWS[name].pooling != "mean":  # The frames of two takes do not fall at the same times.
                lowest, highest = _with_neighbours(np.minimum, lowest), _with_neighbours(np.maximum, highest)
            levels = np.maximum(_reseated(grid.db, self.usual[name], floor), floor)
            found[name] = levels - levels.clip(np.maximum(lowest, floor), np.maximum(highest, floor))
        return found

    def readings(self, take: EarLevels) -> dict[str, float | None]:
        excess = self.excess(take)
        known = {name: one[np.isfinite(one)] for name, one in excess.items()}
        if not all(map(len, known.values())):
            return {}
        found = {key: max(float((sign * known[name]).max()), 0) for key, (name, sign) in EXTREMES.items()}
        found[MEAN] = max(float(np.abs(known[name]).mean()) for name in ("bands", "tones"))
        return {key: round(value, 2) for key, value in found.items()}


def scored(takes: Sequence[TakeRecord], stored: Mapping[Ear, EarRange]) -> list[TakeRecord]:
    """Return the takes with their readings against a baseline's range."""
    ranges = {ear: Range.unpacked(one) for ear, one in stored.items()}
    return [_with_readings(take, ranges) for take in takes]


def scored_against(takes: Sequence[TakeRecord], others: Sequence[TakeRecord]) -> list[TakeRecord]:
    """Return the takes with their readings against other takes, which are no baseline yet."""
    ranges = ranges_of(others)
    return [_with_readings(take, ranges) for take in takes]


def scored_among_themselves(takes: Sequence[TakeRecord]) -> list[TakeRecord]:
    """Return the takes with their readings against the other runs, or in a single run the other takes."""
    runs = list(accumulate(int(take.repeat == 1) for take in takes))
    groups = runs if runs[-1] > 1 else list(range(len(takes)))
    ranges = {
        group: ranges_of([take for take, other in zip(takes, groups, strict=True) if other != group] or takes)
        for group in set(groups)
    }
    return [_with_readings(take, ranges[group]) for take, group in zip(takes, groups, strict=True)]


def ranges_of(takes: Sequence[TakeRecord]) -> dict[Ear, Range]:
    levels = [take.sound.ears for take in takes if take.sound]
    return {ear: Range.of([one[ear] for one in levels]) for ear in (levels[0] if levels else ())}


def _with_readings(take: TakeRecord, ranges: Mapping[Ear, Range]) -> TakeRecord:
    if not take.sound:
        return take
    blank = dict.fromkeys([*EXTREMES, MEAN])
    measures = {
        ear: Readings(old | blank | (ranges[ear].readings(take.sound.ears[ear]) if ear in ranges else {}))
        for ear, old in take.measures.items()
    }
    return take.model_copy(update={"measures": measures})


def _unpacked(views: Mapping[str, Grid]) -> Views:
    return {name: grid.db for name, grid in views.items()}


def _floor(name: str, noise: np.ndarray) -> np.ndarray:
    view = VIEWS[name]
    return 10 * np.log10(view.in_bands(10 ** (noise / 10))) + view.over_noise_db


def _reseated(levels: np.ndarray, usual: np.ndarray, floor: np.ndarray) -> np.ndarray:
    heard = np.minimum(levels, usual) > floor
    changes = np.where(heard, levels - usual, 0).clip(-2 * RESEATING_DB, 2 * RESEATING_DB)
    offsets = changes.sum(axis=0) / np.maximum(heard.sum(axis=0), 1, dtype=np.float32)
    return levels - offsets.clip(-RESEATING_DB, RESEATING_DB)


def _with_neighbours(pick: np.ufunc, levels: np.ndarray) -> np.ndarray:
    padded = np.concatenate([levels[:1], levels, levels[-1:]])
    return pick(pick(padded[:-2], padded[2:]), levels)
