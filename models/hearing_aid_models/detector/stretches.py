"""A recording in stretches of bounded length, each with the part of the reference that belongs to it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from hearing_aid.alignment import SEARCH_FRAMES, find_lags
from hearing_aid.audio import Sound
from hearing_aid.audio.events import FRAME_S, Event, frame_count
from hearing_aid.audio.spectra import power_spectrogram, read_padded
from hearing_aid_models.detector.features import NETWORK_BINS
from hearing_aid_models.detector.prediction import BLOCK_FRAMES, TINY

_LONGEST_FRAMES = frame_count(24)
_MARGIN_FRAMES = 96
_NEAR_FRAMES = 16


class _Buffered:
    """Some frames of a sound, decoded and padded once for all that looks at them. Only they can be read."""

    def __init__(self, sound: Sound, first_frame: int, stop_frame: int) -> None:
        self.rate_hz, self.length, self.channels = sound.rate_hz, sound.length, sound.channels
        self._start, stop = (int(frame * FRAME_S * sound.rate_hz) for frame in (first_frame, stop_frame))
        self._samples = read_padded(sound, self._start, stop).T

    def read(self, start: int, stop: int) -> np.ndarray:
        return self._samples[start - self._start : stop - self._start]


@dataclass(frozen=True)
class Stretch:
    recording: Sound
    reference: Sound | None
    first_frame: int
    own: slice
    """The frames that this stretch answers for. The rest is context, shared with its neighbours."""
    heard: np.ndarray
    """Power, shaped (ears, frames, bins), in whole blocks."""
    played: np.ndarray | None
    """The reference's power, aligned with each ear."""
    lags: list[tuple[float, float]]
    """Per ear, the lag in frames and the confidence in it."""

    @cached_property
    def yardstick(self) -> np.ndarray:
        """What each ear is predicted from: the reference, else the other ear, else zeros."""
        return other_ears(self.heard) if self.played is None else self.played

    @property
    def paired(self) -> bool:
        """Whether there is no reference, and the other ear stands in for it."""
        return self.played is None and bool(self.yardstick[:, ::16].any())


@runtime_checkable
class StretchDetector(Protocol):
    """A detector that can share its stretches with others who need them."""

    def events_in(self, stretch: Stretch) -> Iterator[Event]: ...


def stretches(recording: Sound, reference: Sound | None) -> Iterator[Stretch]:
    frames = frame_count(recording.length / recording.rate_hz)
    edges = np.linspace(0, frames, -(-frames // _LONGEST_FRAMES) + 1).astype(int).tolist()
    known_lag = None
    for start, stop in itertools.pairwise(edges):
        stretch = read_stretch(recording, reference, start, stop, known_lag)
        lag, confidence = max(stretch.lags, key=lambda found: found[1], default=(0, 0))
        if confidence >= 0.5:
            known_lag = lag
        yield stretch


def read_stretch(
    recording: Sound, reference: Sound | None, start: int, stop: int, known_lag: float | None = None
) -> Stretch:
    """Frames `start` to `stop`. The reference is looked for near `known_lag` first, to follow drift."""
    first = max(start - _MARGIN_FRAMES, 0)
    frames = min(stop + _MARGIN_FRAMES, frame_count(recording.length / recording.rate_hz)) - first
    frames += -frames % BLOCK_FRAMES
    recording = _Buffered(recording, first - 2, first + frames + 2)
    heard = power_spectrogram(recording, first, frames, NETWORK_BINS)
    own = slice(start - first, stop - first)
    if reference is None:
        return Stretch(recording, reference, first, own, heard, None, [])
    played, lags = _aligned_reference(reference, heard, first, known_lag)
    return Stretch(recording, reference, first, own, heard, played, lags)


def _aligned_reference(
    reference: Sound, heard: np.ndarray, first: int, known_lag: float | None
) -> tuple[np.ndarray, list[tuple[float, float]]]:
    frames, centre = heard.shape[1], round(known_lag or 0)
    for reach in (SEARCH_FRAMES,) if known_lag is None else (_NEAR_FRAMES, SEARCH_FRAMES):
        offset = max(first - centre - reach, 0)
        end = min(first + frames - centre + reach, frame_count(reference.length / reference.rate_hz) + 1)
        played = power_spectrogram(reference, offset, max(end - offset, 4), NETWORK_BINS)
        played = played[0] if len(played) == 1 else played.mean(axis=0)
        shift = first - offset
        lags = find_lags(heard, played, centre - reach - shift, centre + reach - shift)
        lags = [(lag + shift, confidence) for lag, confidence in lags]
        best_lag, best_confidence = max(lags, key=lambda found: found[1])
        if best_confidence >= 0.5:
            break
    else:
        best_lag = best_lag if known_lag is None else known_lag
    lags = [_settled(found, best_lag, best_confidence) for found in lags]
    aligned = np.zeros_like(heard)
    for out, (lag, _) in zip(aligned, lags, strict=True):
        _add_delayed(out, played, lag - shift)
    return aligned, lags


def _settled(found: tuple[float, float], best_lag: float, best_confidence: float) -> tuple[float, float]:
    """One ear's lag and confidence, in the light of the surer ear's."""
    lag, confidence = found
    if abs(lag - best_lag) <= 1:
        # Chance would not hit the same lag, so a weaker peak will do.
        return lag, max(confidence, 0.5) if best_confidence >= 0.5 and confidence > 0.35 else confidence
    # An ear that is a few frames off has locked on to an echo.
    return (lag if confidence >= 0.5 and abs(lag - best_lag) > _NEAR_FRAMES else best_lag), confidence


def _add_delayed(out: np.ndarray, power: np.ndarray, lag: float) -> None:
    whole = math.floor(lag)
    for by, weight in ((whole, 1 + whole - lag), (whole + 1, lag - whole)):
        part = power[max(-by, 0) :][: max(len(out) - max(by, 0), 0)]
        out[max(by, 0) :][: len(part)] += part * np.float32(weight)


def other_ears(heard: np.ndarray) -> np.ndarray:
    """With no reference, each ear stands in for the other's: they share the programme, and seldom a howl."""
    if len(heard) == 2:
        left, right = heard[:, ::16] + TINY
        if np.log(left / right).std() > 0.3:  # else it is one ear on both channels
            return heard[::-1]
    return np.zeros_like(heard)
