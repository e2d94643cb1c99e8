"""A recording in stretches of bounded length, each with the part of the reference that belongs to it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from hearing_aid.alignment import SEARCH_FRAMES, find_lags
from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.audio import Audio, Sound
from hearing_aid.audio.events import FRAME_S, Event, frame_count
from hearing_aid.audio.spectra import power_spectrogram, read_padded

STRETCH_BINS = 128
BLOCK_FRAMES = 4
"""A stretch holds a whole number of these blocks."""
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
    """Power, shaped (ears, frames, STRETCH_BINS), in whole blocks."""
    played: np.ndarray | None
    """The reference's power, aligned with each ear."""
    lags: list[tuple[float, float]]
    """Per ear, the lag in frames and the confidence in it."""

    @cached_property
    def paired(self) -> bool:
        """True if there is no reference, and the other ear stands in for it."""
        return self.played is None and bool(other_ears(self.heard)[:, ::16].any())


@runtime_checkable
class StretchDetector(Protocol):
    """A detector that can share its stretches with others who need them."""

    def events_in(self, stretch: Stretch) -> Iterator[Event]: ...


def stretches(recording: Sound, reference: Sound | None) -> Iterator[Stretch]:
    """Read and align a recording of any length, one stretch at a time."""
    known_lag = None
    for start, stop in _edges(recording):
        stretch = read_stretch(recording, reference, start, stop, known_lag)
        lag, confidence = max(stretch.lags, key=lambda found: found[1], default=(0, 0))
        if confidence >= 0.5:
            known_lag = lag
        yield stretch


def stretches_of(aligned: AlignedTake) -> Iterator[Stretch]:
    """Cut a take into stretches, from the spectra and the alignment that it already has."""
    recording = aligned.spectra.pressure
    for start, stop in _edges(recording):
        first, frames = _with_context(recording, start, stop)
        middle_s = (start + stop) / 2 * FRAME_S
        found = [aligned.alignments[ear] for ear in aligned.ears]
        lags = [(one.lag_at(middle_s - one.lag_s) / FRAME_S, one.confidence) for one in found]
        power = aligned.spectra.recording[:, first : first + frames, :STRETCH_BINS]
        heard = np.pad(power, ((0, 0), (0, frames - power.shape[1]), (0, 0)))
        played = _delayed(aligned.stimulus_power, [lag - first for lag, _ in lags], frames)
        own = slice(start - first, stop - first)
        yield Stretch(recording, aligned.take.stimulus, first, own, heard, played, lags)


def _edges(recording: Sound) -> Iterator[tuple[int, int]]:
    frames = frame_count(recording.length / recording.rate_hz)
    return itertools.pairwise(np.linspace(0, frames, -(-frames // _LONGEST_FRAMES) + 1).astype(int).tolist())


def _with_context(recording: Sound, start: int, stop: int) -> tuple[int, int]:
    """Return the first frame and the number of frames of a stretch, with its margins."""
    first = max(start - _MARGIN_FRAMES, 0)
    frames = min(stop + _MARGIN_FRAMES, frame_count(recording.length / recording.rate_hz)) - first
    return first, frames + -frames % BLOCK_FRAMES


def read_stretch(
    recording: Sound, reference: Sound | None, start: int, stop: int, known_lag: float | None = None
) -> Stretch:
    """Read frames `start` to `stop`. The reference is looked for near `known_lag` first, to follow drift."""
    first, frames = _with_context(recording, start, stop)
    recording = _Buffered(recording, first - 2, first + frames + 2)
    heard, own = power_spectrogram(recording, first, frames, STRETCH_BINS), slice(start - first, stop - first)
    if reference is None:
        return Stretch(recording, reference, first, own, heard, None, [])
    played, lags = _aligned_reference(reference, recording.rate_hz, heard, first, known_lag)
    return Stretch(recording, reference, first, own, heard, played, lags)


def _aligned_reference(
    reference: Sound, rate_hz: int, heard: np.ndarray, first: int, known_lag: float | None
) -> tuple[np.ndarray, list[tuple[float, float]]]:
    frames, centre = heard.shape[1], round(known_lag or 0)
    for reach in (SEARCH_FRAMES,) if known_lag is None else (_NEAR_FRAMES, SEARCH_FRAMES):
        offset = max(first - centre - reach, 0)
        end = min(first + frames - centre + reach, frame_count(reference.length / reference.rate_hz) + 1)
        played = _power_at(rate_hz, reference, offset, max(end - offset, 4))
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
    return _delayed(played, [lag - shift for lag, _ in lags], frames), lags


def _power_at(rate_hz: int, sound: Sound, first: int, frames: int) -> np.ndarray:
    """Transform at the recording's rate. At another, a tone has other skirts, which pass for howl."""
    if sound.rate_hz == rate_hz:
        return power_spectrogram(sound, first, frames, STRETCH_BINS)
    start, stop = (round(frame * FRAME_S * sound.rate_hz) for frame in (first - 2, first + frames + 2))
    piece = Audio(read_padded(sound, start, stop).T, sound.rate_hz)
    return power_spectrogram(piece.resampled(rate_hz), 2, frames, STRETCH_BINS)


def _settled(found: tuple[float, float], best_lag: float, best_confidence: float) -> tuple[float, float]:
    """Return one ear's lag and confidence, corrected by those of the more confident ear."""
    lag, confidence = found
    if abs(lag - best_lag) <= 1:
        # Chance would not hit the same lag, so a weaker peak will do.
        return lag, max(confidence, 0.5) if best_confidence >= 0.5 and confidence > 0.35 else confidence
    # An ear that is a few frames off has locked on to an echo.
    return (lag if confidence >= 0.5 and abs(lag - best_lag) > _NEAR_FRAMES else best_lag), confidence


def _delayed(power: np.ndarray, lags: list[float], frames: int) -> np.ndarray:
    """Return the spectrogram at each of the lags, shaped (lags, frames, STRETCH_BINS)."""
    from hearing_aid.audio.frames import delay  # numba is slow to import

    delayed = np.empty((len(lags), frames, STRETCH_BINS), dtype=np.float32)
    for lag, out in zip(lags, delayed, strict=True):
        delay(power, float(lag), out)
    return delayed


def other_ears(heard: np.ndarray) -> np.ndarray:
    """Return each ear's other ear, or zeros for mono sound.

    They serve where there is no reference: the ears share the programme, but seldom a howl.
    """
    if len(heard) == 2:
        left, right = heard[:, ::16] + np.float32(1e-20)
        if np.log(left / right).std() > 0.3:  # Otherwise both channels hold the same ear.
            return heard[::-1]
    return np.zeros_like(heard)
