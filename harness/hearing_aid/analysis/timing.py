"""When a channel holds each part of the stimulus, to a fraction of a millisecond.

Short probes of the stimulus are looked for in the channel's waveform: the two markers, and those parts of
the programme that have a wide spectrum. A tone or a sweep matches at many lags, so it is never a probe.
With one steady clock, the lags lie on a line. Its slope is the drift, and a step in it is a slip.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import spans
from hearing_aid.audio.spectra import hann
from hearing_aid.audio.stimulus import MARKER_S, marker_spans_s

MOST_DRIFT_PPM = 300
LONGEST_AID_DELAY_S = 0.04
_STEEPEST_LINE_PPM = 5000
_LEAST_DRIFT_S = 0.0002  # An aid's own processing moves the peak by less.
_SAME_LAG_S = 0.00075
_PROBE_EVERY_S = 0.4
_BLOCKS = 4
_BLOCK_S = 0.04  # Short, so that an aid's frequency shift turns the phase little within a block.
_BLOCK_STARTS_S = np.linspace(0.005, MARKER_S - _BLOCK_S - 0.005, _BLOCKS)
_WINDOW_S = 2 * _BLOCK_S
_BINS = slice(round(700 * _WINDOW_S), round(3700 * _WINDOW_S))
_STEPS = 160  # The lags that one window tries. They span the length of a block.
_STEP_S = _BLOCK_S / _STEPS
_FAR_S = 0.26
_CLEAR = 10


@dataclass(frozen=True)
class Arrival:
    """A probe that was found. Its sound can come by several ways: past the aid, through it, off a wall."""

    start_s: float
    lags_s: list[float]
    """One for each way, the strongest first."""

    @property
    def lag_s(self) -> float:
        return self.lags_s[0]

    def shift_s(self, other: Arrival, expected_s: float, tolerance_s: float) -> float | None:
        """Return how much later `other` came by the same way, or None if that is not about as expected."""
        shifts_s = [lag_s - self.lag_s for lag_s in other.lags_s] + [
            other.lag_s - lag_s for lag_s in self.lags_s
        ]
        return next((shift_s for shift_s in shifts_s if abs(shift_s - expected_s) <= tolerance_s), None)


@dataclass(frozen=True)
class Slip:
    """The lag changed between two probes."""

    before: Arrival
    after: Arrival
    shift_s: float
    """It is positive if the sound came later than before."""

    @property
    def at_s(self) -> float:
        return self.after.start_s + self.after.lag_s


@dataclass(frozen=True)
class Timing:
    first: Arrival | None = None
    last: Arrival | None = None
    """The two markers, where they were found."""
    drift_ppm: float = 0.0
    slips: tuple[Slip, ...] = ()
    found_share: float = 0.0
    """The share of the programme's probes that was found."""


class Probes:
    """The probes of one stimulus."""

    def __init__(self, stimulus: Audio, programme_s: tuple[float, float]) -> None:
        self._stimulus = stimulus
        (first_s, _), (last_s, _) = marker_spans_s(programme_s)
        inner_s = np.arange(programme_s[0], programme_s[1] - MARKER_S, _PROBE_EVERY_S)
        starts_s = np.r_[first_s, inner_s, last_s]
        spectra = _spectra(stimulus, starts_s, _block_window(stimulus.rate_hz))
        usable = _is_wide(spectra)
        usable[[0, -1]] = True
        # This turn of the phase puts the earliest lag that a window tries first in its correlation.
        turn = (-1j) ** (np.arange(spectra.shape[-1]) % 4)
        self._starts_s, self._spectra = starts_s[usable], spectra[usable].conj() * turn.astype(np.complex64)

    def timing(self, sound: Audio, lag_s: float, latest_s: float) -> Timing:
        """Find the probes in a mono sound, whose lag is likely `lag_s`, or else between 0 and `latest_s`."""
        markers = np.array([0, len(self._starts_s) - 1])
        first, last = (
            found or self._search(sound, index, min(lag_s, 0), max(lag_s, latest_s))
            for index, found in zip(markers, self._look(sound, markers, np.full(2, lag_s)), strict=True)
        )
        if first and last and not _fits(first, last):
            # A window may have held only one of a marker's ways, if the aid's delay is long.
            first, last = (
                self._search(sound, index, one.lag_s, one.lag_s) or one
                for index, one in zip(markers, (first, last), strict=True)
            )
        anchor = first or last
        if anchor is None:
            return Timing()
        if not (first and last):
            inner = self._follow(sound, anchor, 0)
            return Timing(first, last, 0, (*self._slips(anchor, inner, None),), _share(inner))
        apart_s = last.start_s - first.start_s
        shift_s = first.shift_s(last, 0, _SAME_LAG_S + apart_s * MOST_DRIFT_PPM * 1e-6)
        slope = (last.lag_s - first.lag_s if shift_s is None else shift_s) / apart_s
        if abs(slope) <= _STEEPEST_LINE_PPM * 1e-6:
            inner = self._follow(sound, first, slope)
            slips = (*self._slips(first, inner, slope),)
            if shift_s is not None or _on_line(first, inner, slope):
                drift_ppm = 1e6 * slope * (abs(slope) * apart_s > _LEAST_DRIFT_S)
                return Timing(first, last, drift_ppm, slips, _share(inner))
        inner = self._follow(sound, first, 0)
        slips = (*self._slips(first, inner, None), Slip(first, last, last.lag_s - first.lag_s))
        return Timing(first, last, 0, slips, _share(inner))

    def _follow(self, sound: Audio, anchor: Arrival, slope: float) -> list[Arrival | None]:
        """Look for the programme's probes along a line, and further off where two in a row are missing."""
        inner = np.arange(1, len(self._starts_s) - 1)
        lags_s = anchor.lag_s + slope * (self._starts_s[inner] - anchor.start_s)
        found = self._look(sound, inner, lags_s)
        for start, stop in spans(np.array([one is None for one in found], dtype=bool)).tolist():
            for at in range((start + stop) // 2 - 1, (start + stop) // 2 + 1) if stop - start > 1 else ():
                found[at] = self._search(sound, inner[at], lags_s[at], lags_s[at])
                if found[at] is None:
                    break
        return found

    def _slips(self, anchor: Arrival, inner: list[Arrival | None], slope: float | None) -> Iterator[Slip]:
        """Yield each probe that is off the line, if the next agrees: one alone can match by chance."""
        found = [*filter(None, inner)]
        for one, following in itertools.pairwise(found):
            if not (_fits(anchor, one, slope) or _fits(anchor, following, slope)) and _fits(one, following):
                shift_s = one.lag_s - anchor.lag_s - (slope or 0) * (one.start_s - anchor.start_s)
                if self._is_unique(one, shift_s):
                    yield Slip(anchor, one, shift_s)

    def _is_unique(self, probe: Arrival, shift_s: float) -> bool:
        """Return True if the stimulus holds this probe in its place, and not again this much later."""
        indices = self._starts_s.searchsorted([probe.start_s] * 2)
        here, there = self._look(self._stimulus, indices, np.array([0, shift_s]))
        repeats = any(
            abs(lag_s - shift_s) < _SAME_LAG_S for one in (here, there) if one for lag_s in one.lags_s
        )
        return here is not None and abs(here.lag_s) < _SAME_LAG_S and not repeats

    def _look(self, sound: Audio, indices: np.ndarray, lags_s: np.ndarray) -> list[Arrival | None]:
        profiles, chance = self._profiles(sound, indices, lags_s)
        return _arrivals(self._starts_s[indices], profiles, chance, lags_s)

    def _search(self, sound: Audio, index: int, least_s: float, most_s: float) -> Arrival | None:
        lags_s = np.arange(least_s - _FAR_S, most_s + _FAR_S + _BLOCK_S, _BLOCK_S)
        profiles, chance = self._profiles(sound, np.full(len(lags_s), index), lags_s)
        return _arrivals(self._starts_s[[index]], profiles.reshape(1, -1), chance.max(keepdims=True), lags_s)[
            0
        ]

    def _profiles(self, sound: Audio, indices: np.ndarray, lags_s: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return how well each probe matches at `_STEPS` lags around its own, and what chance gives."""
        starts_s = self._starts_s[indices]
        cross = _spectra(sound, starts_s + lags_s, _heard_window(sound.rate_hz)) * self._spectra[indices]
        size = np.abs(cross)
        size += 1e-3 * size.mean(axis=-1, keepdims=True) + np.float32(1e-30)
        cross *= 1 / size  # Each frequency counts alike, so a howl or a hum hides nothing.
        match = np.abs(scipy.fft.ifft(cross, 2 * _STEPS)[..., :_STEPS])
        match *= match
        # A click matches anything, so the best block is left out.
        return match.sum(axis=1) - match.max(axis=1), 2 * match.mean(axis=2).max(axis=1)


@cache
def _block_window(rate_hz: int) -> np.ndarray:
    size, block = round(_WINDOW_S * rate_hz), round(_BLOCK_S * rate_hz)
    return np.pad(hann(block), ((size - block) // 2, size - block - (size - block) // 2))


@cache
def _heard_window(rate_hz: int) -> np.ndarray:
    size = round(_WINDOW_S * rate_hz)
    edge = np.minimum(np.arange(size), np.arange(size)[::-1]) / (size / 5)
    return (np.sin(np.pi / 2 * np.minimum(edge, 1)) ** 2).astype(np.float32)


def _spectra(sound: Audio, starts_s: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the spectra around the blocks of probes that start then, shaped (probes, blocks, bins)."""
    starts = np.rint((starts_s[:, None] + _BLOCK_STARTS_S - _BLOCK_S / 2) * sound.rate_hz).astype(int)
    pieces = np.lib.stride_tricks.sliding_window_view(sound.samples[:, 0], len(window))
    inside = starts.clip(0, len(pieces) - 1)
    windowed = pieces[inside]
    windowed *= window
    windowed[inside != starts] = 0
    return scipy.fft.rfft(windowed)[..., _BINS]


def _is_wide(spectra: np.ndarray) -> np.ndarray:
    """Return which probes have sound in half of their range, above any room's noise, in most blocks."""
    bands = np.square(np.abs(spectra)).reshape(*spectra.shape[:2], 12, -1).sum(axis=-1)
    least = np.maximum(bands.max(axis=-1, keepdims=True) / 1000, pascal(20) ** 2)
    return ((bands > least).sum(axis=-1) >= 6).sum(axis=-1) >= _BLOCKS - 1


def _arrivals(
    starts_s: np.ndarray, profiles: np.ndarray, chance: np.ndarray, around_s: np.ndarray
) -> list[Arrival | None]:
    """Return the lags at which each probe may have arrived, strongest first.

    `around_s` is the lag in the middle of the first window of each profile.
    """
    chance, top = chance[:, None], profiles.max(axis=1, keepdims=True)
    before, at, after = profiles[:, :-2], profiles[:, 1:-1], profiles[:, 2:]
    peaks = (at > np.maximum(top / 10, 4 * chance)) & (at >= before) & (at > after)
    peaks &= (at.max(axis=1, keepdims=True) == top) & (top > _CLEAR * chance)
    rows, steps = np.nonzero(peaks)
    before, at, after = (np.log(side[rows, steps] + 1e-12) for side in (before, at, after))
    between = 0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-9)
    lags_s = around_s[rows] + (steps + 1 + between - _STEPS / 2) * _STEP_S
    ranked_s = lags_s[np.lexsort((-at, rows))].tolist()
    edges = rows.searchsorted(np.arange(len(profiles) + 1)).tolist()
    return [
        Arrival(start_s, ranked_s[first:stop]) if first < stop else None
        for start_s, first, stop in zip(starts_s.tolist(), edges, edges[1:], strict=False)
    ]


def _fits(one: Arrival, other: Arrival, slope: float | None = None) -> bool:
    """Return True if both lie on a line with this slope, or with that of any drift that is allowed."""
    apart_s = other.start_s - one.start_s
    unknown_s = abs(apart_s) * MOST_DRIFT_PPM * 1e-6 if slope is None else 0
    return one.shift_s(other, (slope or 0) * apart_s, _SAME_LAG_S + unknown_s) is not None


def _on_line(anchor: Arrival, inner: list[Arrival | None], slope: float) -> bool:
    fitting = [_fits(anchor, one, slope) for one in inner if one]
    return sum(fitting) >= max(3, 0.9 * len(fitting))


def _share(inner: list[Arrival | None]) -> float:
    return sum(one is not None for one in inner) / max(len(inner), 1)
