"""Two kinds of howl that the network cannot see: a faint tone that never stops, and a tone above its band."""

from collections.abc import Iterator

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.audio import Sound
from hearing_aid.events import FRAME_S, close_gaps, spans
from hearing_aid.simulator.truth import howl_mask
from hearing_aid.spectra import BIN_HZ, hann, power_spectrogram, read_padded, smoothed
from hearing_aid_models.detector.features import NETWORK_BINS
from hearing_aid_models.detector.prediction import TINY, predict
from hearing_aid_models.detector.stretches import Stretch

_GLANCE, _CLOSE_LOOK = 12, 64  # moments
_WINDOW_S = 0.1
_GROUP_BINS = 25
_STANDS_OUT = 10
_SHIFT_HZ = 60
_SHORTEST_S = 2.0
_FIRST_HIGH_BIN = NETWORK_BINS - 6
_SIDE_BINS = 6
_TOP_HZ = 22_000


class FineSpectra:
    """Spectra with 10 Hz bins from a few moments, in which a steady tone stands far above the programme."""

    def __init__(self, sound: Sound, start_s: float, end_s: float, moments: int) -> None:
        size = scipy.fft.next_fast_len(round(_WINDOW_S * sound.rate_hz), real=True)
        # Uneven steps keep the moments from falling in step with a rhythm.
        places = (np.arange(moments) + np.arange(moments) * 0.618 % 1) / moments
        starts = (places * max((end_s - start_s) * sound.rate_hz - size, 0)).astype(int)
        first = round(start_s * sound.rate_hz)
        pieces = np.stack(
            [read_padded(sound, first + at, first + at + size) for at in starts.tolist()], axis=-2
        )
        power = np.square(np.abs(scipy.fft.rfft(pieces * hann(size)))) + TINY
        self.bin_hz = sound.rate_hz / size
        self.ranked = np.sort(np.swapaxes(power, 1, 2), axis=2)
        """(channels, bins, moments), from weakest to strongest."""

    def power(self, channel: int, quantile: float) -> np.ndarray:
        return self.ranked[channel, :, int(quantile * self.ranked.shape[2])]

    def prominence(self, channel: int, quantile: float) -> np.ndarray:
        """That quantile of each bin's power, over the median of its neighbours."""
        power = self.power(channel, quantile)
        groups = sliding_window_view(power, 2 * _GROUP_BINS)[::_GROUP_BINS]
        centres = _GROUP_BINS * (1 + np.arange(len(groups)))
        return power / np.interp(np.arange(len(power)), centres, np.sort(groups)[:, _GROUP_BINS])

    def steady_tones(self, channel: int, steadiness: float) -> list[tuple[float, float, float]]:
        """Frequency in Hz, power and prominence of each steady tone that is not far under the rest.

        `steadiness` is the least ratio of its weak moments to its median. Ringing noise has about 0.15.
        """
        power, prominence = self.power(channel, 0.2), self.prominence(channel, 0.2)
        steady = self.power(channel, 0.1) > steadiness * self.power(channel, 0.5)
        steady &= (prominence > _STANDS_OUT) & (power > self.ranked[channel].mean(axis=1).sum() / 240)
        steady[1:-1] &= (power[1:-1] >= power[:-2]) & (power[1:-1] > power[2:])
        steady[: round(500 / self.bin_hz)] = False
        return [(k * self.bin_hz, power[k], prominence[k]) for k in np.flatnonzero(steady)]

    def holds(self, channel: int, frequency_hz: float, prominence: float) -> bool:
        """Whether a tone about as prominent sounds here most of the time, give or take a shift."""
        near = slice(*(round((frequency_hz + off) / self.bin_hz) for off in (-_SHIFT_HZ, _SHIFT_HZ)))
        return bool((self.prominence(channel, 0.25)[near] > np.clip(prominence / 5, 6, 100)).any())


def unexplained_tones(stretch: Stretch, ears_differ: bool) -> list[list[tuple[float, float]]]:
    """Per ear, frequency and power of the steady tones that the programme does not explain."""
    start_s, end_s = (
        (stretch.first_frame + edge) * FRAME_S for edge in (stretch.own.start, stretch.own.stop)
    )
    if end_s - start_s < _SHORTEST_S:
        return [[] for _ in stretch.heard]
    glance = FineSpectra(stretch.recording, start_s, end_s, _GLANCE)
    if not any(glance.steady_tones(ear, 0.15) for ear in range(len(stretch.heard))):
        return [[] for _ in stretch.heard]
    heard = FineSpectra(stretch.recording, start_s, end_s, _CLOSE_LOOK)
    unexplained = []
    for ear in range(len(stretch.heard)):
        tones = heard.steady_tones(ear, 0.38)
        if tones and stretch.reference is not None:
            lag_s = stretch.lags[ear][0] * FRAME_S
            played = FineSpectra(stretch.reference, start_s - lag_s, end_s - lag_s, _CLOSE_LOOK)
            channels = range(stretch.reference.channels)
            tones = [tone for tone in tones if not any(played.holds(i, tone[0], tone[2]) for i in channels)]
        elif len(tones) > 1:
            # With no reference, several steady tones are taken for a chord, unless only this ear has them.
            tones = [tone for tone in tones if ears_differ and not heard.holds(1 - ear, tone[0], tone[2])]
        unexplained.append([tone[:2] for tone in tones])
    return unexplained


def tone_frames(heard: np.ndarray, frequency_hz: float, power: float) -> np.ndarray:
    """The frames of a spectrogram that have room for this tone, where that lasts over a second."""
    k = min(round(frequency_hz / BIN_HZ), heard.shape[1] - 1)
    mask = close_gaps(heard[:, k - 1 : k + 2].sum(axis=1) > power / 2, 0.1)
    for start, stop in spans(mask):
        mask[start:stop] = (stop - start) * FRAME_S > 1
    return mask


def high_howls(stretch: Stretch) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Ear index, unexplained power and howl mask, for each ear with narrow peaks above the network's band.

    The definition of howl is applied as it stands, with the prediction for the open-loop twin.
    """
    bins = int(min(stretch.recording.rate_hz / 2, _TOP_HZ) / BIN_HZ)
    first, frames = stretch.first_frame, stretch.heard.shape[1]
    if bins < NETWORK_BINS + 8:
        return
    for ear, glimpses in enumerate(power_spectrogram(stretch.recording, first, frames, bins, step=7)):
        high = glimpses[:, _FIRST_HIGH_BIN - _SIDE_BINS :]
        beside = np.maximum(high[:, : -2 * _SIDE_BINS], high[:, 2 * _SIDE_BINS :])
        narrow = high[:, _SIDE_BINS:-_SIDE_BINS] > np.maximum(
            40 * beside, glimpses.max(axis=1, keepdims=True) / 200
        )
        if not (narrow[1:] & narrow[:-1]).any():
            continue
        heard = smoothed(power_spectrogram(stretch.recording, first, frames, bins)[ear])
        played = np.zeros_like(heard)
        if stretch.reference is not None:
            start = first - round(stretch.lags[ear][0])
            played = smoothed(power_spectrogram(stretch.reference, start, frames, bins).mean(axis=0))
        sides = np.pad(heard, ((0, 0), (_SIDE_BINS, _SIDE_BINS)), "edge")
        beside = np.maximum(sides[:, : -2 * _SIDE_BINS], sides[:, 2 * _SIDE_BINS :])
        twin = np.maximum(predict(heard, played).power(played), beside / 3)
        twin[:, :_FIRST_HIGH_BIN] = np.maximum(twin, heard)[:, :_FIRST_HIGH_BIN]
        yield ear, np.maximum(heard - twin, 0), howl_mask(heard, twin, 0)
