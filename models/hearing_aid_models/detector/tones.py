"""Two kinds of howl that the network cannot see: a faint tone that never stops, and a tone above its band."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.analysis.stretches import STRETCH_BINS, Stretch
from hearing_aid.audio import Sound
from hearing_aid.audio.events import FRAME_S, close_gaps, frame_count, spans
from hearing_aid.audio.spectra import BIN_HZ, audible_bins, hann, power_spectrogram, read_padded, smoothed
from hearing_aid.simulator.truth import howl_mask
from hearing_aid_models.detector.prediction import TINY, predict

_GLANCE, _CLOSE_LOOK = 12, 64  # moments
_WINDOW_S = 0.1
_GROUP_BINS = 25
_STRONG_RANK, _MIDDLE_RANK = 41, 25  # of the 50 bins in two groups
_PURE_PROMINENCE = 100
_SHIFT_HZ = 60
_SHORTEST_S = 2.0
_PART_FRAMES = frame_count(4)
_FIRST_HIGH_BIN = STRETCH_BINS - 6
_SIDE_BINS = 6
_OVER_STEADY = 10


class Tone(NamedTuple):
    frequency_hz: float
    power: float
    prominence: float


class FineSpectra:
    """Spectra with 10 Hz bins from a few moments, in which a steady tone stands far above the programme."""

    def __init__(self, sound: Sound, start_s: float, end_s: float, moments: int) -> None:
        size = scipy.fft.next_fast_len(round(_WINDOW_S * sound.rate_hz), real=True)
        # Uneven steps keep the moments from falling in step with a rhythm.
        places = (np.arange(moments) + np.arange(moments) * 0.618 % 1) / moments
        starts = (places * max((end_s - start_s) * sound.rate_hz - size, 0)).astype(int)
        first = round(start_s * sound.rate_hz)
        pieces = sliding_window_view(read_padded(sound, first, first + starts[-1] + size), size, axis=1)[
            :, starts
        ]
        spectra = scipy.fft.rfft(pieces * hann(size))
        power = np.square(spectra.real) + np.square(spectra.imag) + TINY
        self.bin_hz = sound.rate_hz / size
        self.ranked = np.sort(np.swapaxes(power, 1, 2), axis=2)
        """(channels, bins, moments), from weakest to strongest."""

    def power(self, channel: int, quantile: float) -> np.ndarray:
        return self.ranked[channel, :, int(quantile * self.ranked.shape[2])]

    def prominence(self, channel: int, quantile: float, rank: int = _STRONG_RANK) -> np.ndarray:
        """Return that quantile of each bin's power, over that of its neighbour of this rank.

        The many harmonics of a machine are each other's neighbours, so they hardly top the strong ones.
        """
        power = self.power(channel, quantile)
        groups = sliding_window_view(power, 2 * _GROUP_BINS)[::_GROUP_BINS]
        centres = _GROUP_BINS * (1 + np.arange(len(groups)))
        return power / np.interp(np.arange(len(power)), centres, np.sort(groups)[:, rank])

    def steady_tones(self, channel: int, steadiness: float, sure_prominence: float = 40) -> list[Tone]:
        """Return the tones in the network's band that are not far under the rest of the sound.

        `steadiness` is the least ratio of its weak moments to its median. Ringing noise has about 0.15.
        """
        power, prominence = self.power(channel, 0.2), self.prominence(channel, 0.2)
        steady = self.power(channel, 0.1) > steadiness * self.power(channel, 0.5)
        steady |= prominence > sure_prominence
        steady &= (prominence > 10) & (power > self.ranked[channel].mean(axis=1).sum() / 240)
        steady[1:-1] &= (power[1:-1] >= power[:-2]) & (power[1:-1] > power[2:])
        steady[: round(500 / self.bin_hz)] = steady[round(STRETCH_BINS * BIN_HZ / self.bin_hz) :] = False
        return [Tone(k * self.bin_hz, power[k], prominence[k]) for k in np.flatnonzero(steady)]

    def holds(self, channel: int, tone: Tone) -> bool:
        """Return True if a tone about as prominent sounds here most of the time, give or take a shift.

        Any pure tone counts, since an aid's gain can lift a weak partial over its strong neighbours.
        """
        near = slice(*(round((tone.frequency_hz + off) / self.bin_hz) for off in (-_SHIFT_HZ, _SHIFT_HZ)))
        alike = self.prominence(channel, 0.25) > max(tone.prominence / 5, 6)
        pure = self.prominence(channel, 0.25, _MIDDLE_RANK) > _PURE_PROMINENCE
        return bool((alike | pure)[near].any())


def steady_howls(stretch: Stretch) -> np.ndarray:
    """Mark, for each ear, the frames with a steady tone that the programme does not explain."""
    start, stop = stretch.own.start, stretch.own.stop
    masks = np.zeros(stretch.heard.shape[:2], dtype=bool)
    parts = [(start, stop)] if (stop - start) * FRAME_S >= _SHORTEST_S else []
    if stretch.reference is None and not stretch.paired and stop - start > 1.5 * _PART_FRAMES:
        # With nothing to compare with, the network misses more, so shorter tones are looked for too.
        firsts = np.linspace(start, stop - _PART_FRAMES, 2 * (stop - start) // _PART_FRAMES).astype(int)
        parts += [(first, first + _PART_FRAMES) for first in firsts.tolist()]
    for part in parts:
        for ear, tone in _unexplained(stretch, part):
            frames = slice(None) if part == (start, stop) else slice(*part)
            masks[ear, frames] |= _frames_with_room(stretch.heard[ear, frames], tone)
    return masks


def _unexplained(stretch: Stretch, part: tuple[int, int]) -> Iterator[tuple[int, Tone]]:
    start_s, end_s = ((stretch.first_frame + edge) * FRAME_S for edge in part)
    ears = range(len(stretch.heard))
    glance = FineSpectra(stretch.recording, start_s, end_s, _GLANCE)
    if not any(glance.steady_tones(ear, 0.15) for ear in ears):
        return
    heard = FineSpectra(stretch.recording, start_s, end_s, _CLOSE_LOOK)
    for ear in ears:
        # With a reference to rule out the programme, a peak of 16 dB is howl however it wavers.
        tones = heard.steady_tones(ear, 0.38, np.inf if stretch.reference is None else 40)
        if tones and stretch.reference is not None:
            tones = _not_played(tones, stretch.reference, start_s, end_s, stretch.lags[ear][0] * FRAME_S)
        elif tones and _is_chord(tones):
            # A chord is taken for the programme, unless only one ear has it.
            tones = [tone for tone in tones if stretch.paired and not heard.holds(1 - ear, tone)]
        yield from ((ear, tone) for tone in tones)


def _not_played(
    tones: list[Tone], reference: Sound, start_s: float, end_s: float, lag_s: float
) -> list[Tone]:
    # A steady stimulus may be aligned seconds off, and the silence around it would then hide its tones.
    start_s, end_s = max(start_s - lag_s, 0), min(end_s - lag_s, reference.length / reference.rate_hz)
    played, channels = FineSpectra(reference, start_s, end_s, _CLOSE_LOOK), range(reference.channels)
    return [tone for tone in tones if not any(played.holds(one, tone) for one in channels)]


def _is_chord(tones: list[Tone]) -> bool:
    """A howl that clips has overtones too, but with a ninth of its power at most."""
    strongest = max((tone.power for tone in tones), default=0)
    return sum(tone.power > strongest / 5 for tone in tones) > 1


def _frames_with_room(heard: np.ndarray, tone: Tone) -> np.ndarray:
    """Mark the frames of a spectrogram whose power could hold this tone, where that lasts over a second."""
    k = min(round(tone.frequency_hz / BIN_HZ), heard.shape[1] - 1)
    mask = close_gaps(heard[:, k - 1 : k + 2].sum(axis=1) > tone.power / 2, 0.1)
    for start, stop in spans(mask):
        mask[start:stop] = (stop - start) * FRAME_S > 1
    return mask


def high_howls(stretch: Stretch) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the index, unexplained power and howl mask of each ear with narrow peaks above 10 kHz.

    The definition of howl is applied as it stands, with the prediction for the open-loop twin.
    """
    first, frames, bins = stretch.first_frame, stretch.heard.shape[1], audible_bins(stretch.recording.rate_hz)
    if bins < STRETCH_BINS + 8:
        return
    glimpses = power_spectrogram(stretch.recording, first, frames, bins, every=7)
    suspects = [ear for ear, power in enumerate(glimpses) if _has_high_peaks(power)]
    if not suspects:
        return
    ears = smoothed(power_spectrogram(stretch.recording, first, frames, bins))
    for ear in suspects:
        heard, played = ears[ear], _programme(stretch, ears, ear)
        sides = np.pad(heard, ((0, 0), (_SIDE_BINS, _SIDE_BINS)), "edge")
        beside = np.maximum(sides[:, : -2 * _SIDE_BINS], sides[:, 2 * _SIDE_BINS :])
        twin = np.maximum(predict(heard, played).power(played), beside / 3)
        twin[:, :_FIRST_HIGH_BIN] = np.maximum(twin, heard)[:, :_FIRST_HIGH_BIN]
        yield ear, np.maximum(heard - twin, 0), howl_mask(heard, twin, 0)


def _has_high_peaks(glimpses: np.ndarray) -> bool:
    """Return True if a narrow peak above the network's band is in two glimpses in a row."""
    high = glimpses[:, _FIRST_HIGH_BIN - _SIDE_BINS :]
    beside = np.maximum(high[:, : -2 * _SIDE_BINS], high[:, 2 * _SIDE_BINS :])
    least = np.maximum(40 * beside, glimpses.max(axis=1, keepdims=True) / 200)
    narrow = high[:, _SIDE_BINS:-_SIDE_BINS] > least
    return bool((narrow[1:] & narrow[:-1]).any())


def _programme(stretch: Stretch, ears: np.ndarray, ear: int) -> np.ndarray:
    """Return what is known of the programme at this ear, on the grid of the smoothed spectrograms `ears`."""
    if stretch.reference is not None:
        start = stretch.first_frame - round(stretch.lags[ear][0])
        return smoothed(power_spectrogram(stretch.reference, start, *ears.shape[1:]).mean(axis=0))
    if not stretch.paired:
        return np.zeros_like(ears[ear])
    # Two aids of one build can whistle alike, so what never stops in the other ear excuses nothing.
    other: np.ndarray = ears[1 - ear]
    return np.where(other > _OVER_STEADY * np.sort(other, axis=0)[len(other) // 5], other, 0)
