"""Two kinds of howl that the network cannot see: a faint tone that never stops, and a tone above its band."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.audio import Sound
from hearing_aid.events import FRAME_S, close_gaps, spans
from hearing_aid.simulator.truth import howl_mask
from hearing_aid.spectra import BIN_HZ, read_padded, smoothed
from hearing_aid_models.detector.features import NETWORK_BINS
from hearing_aid_models.detector.prediction import TINY, predict

_WINDOWS = 16
_WINDOW_S = 0.1
_GROUP_BINS = 25
_STANDS_OUT = 10
_SHIFT_HZ = 60
_FIRST_HIGH_BIN = NETWORK_BINS - 6


class FineSpectra:
    """Spectra with 10 Hz bins from a few moments, in which a steady tone stands far above the programme."""

    def __init__(self, sound: Sound, start_s: float, end_s: float) -> None:
        size = scipy.fft.next_fast_len(round(_WINDOW_S * sound.rate_hz), real=True)
        # Uneven steps keep the moments from falling in step with a rhythm.
        places = (np.arange(_WINDOWS) + np.arange(_WINDOWS) * 0.618 % 1) / _WINDOWS
        starts = (places * max((end_s - start_s) * sound.rate_hz - size, 0)).astype(int)
        first = round(start_s * sound.rate_hz)
        pieces = np.stack(
            [read_padded(sound, first + at, first + at + size) for at in starts.tolist()], axis=-2
        )
        window = np.hanning(size + 1)[:-1].astype(np.float32) * np.float32(2 / size)
        power = np.square(np.abs(scipy.fft.rfft(pieces * window))) + TINY
        self.bin_hz = sound.rate_hz / size
        self.ranked = np.sort(np.swapaxes(power, 1, 2), axis=2)
        """(channels, bins, moments), from weakest to strongest."""

    def prominence(self, channel: int, rank: int) -> np.ndarray:
        """Each bin's power at that rank, over the median of its neighbours."""
        power = self.ranked[channel, :, rank]
        groups = sliding_window_view(power, 2 * _GROUP_BINS)[::_GROUP_BINS]
        centres = _GROUP_BINS * (1 + np.arange(len(groups)))
        return power / np.interp(np.arange(len(power)), centres, np.sort(groups)[:, _GROUP_BINS])

    def steady_tones(self, channel: int) -> list[tuple[float, float, float]]:
        """Frequency in Hz, power and prominence of each tone that holds its level and is not far under the rest."""
        ranked, prominence = self.ranked[channel], self.prominence(channel, 3)
        power = ranked[:, 3]
        steady = (prominence > _STANDS_OUT) & (ranked[:, 2] > 0.25 * ranked[:, _WINDOWS // 2])
        steady &= power > ranked.mean(axis=1).sum() / 1.5 * 10**-2.2
        steady[1:-1] &= (power[1:-1] >= power[:-2]) & (power[1:-1] > power[2:])
        steady[: round(500 / self.bin_hz)] = False
        return [(k * self.bin_hz, power[k], prominence[k]) for k in np.flatnonzero(steady)]

    def holds(self, channel: int, frequency_hz: float, prominence: float) -> bool:
        """Whether a tone about as prominent sounds here for much of the time, give or take a frequency shift."""
        near = slice(*(round((frequency_hz + off) / self.bin_hz) for off in (-_SHIFT_HZ, _SHIFT_HZ)))
        return bool((self.prominence(channel, 6)[near] > np.clip(prominence / 8, 5, 100)).any())


def tone_frames(heard: np.ndarray, frequency_hz: float, power: float) -> np.ndarray:
    """The frames of a spectrogram that have room for this tone, where that lasts over a second."""
    k = min(round(frequency_hz / BIN_HZ), heard.shape[1] - 1)
    mask = close_gaps(heard[:, k - 1 : k + 2].sum(axis=1) > power / 2, 0.1)
    for start, stop in spans(mask):
        mask[start:stop] = (stop - start) * FRAME_S > 1
    return mask


def high_howl_frames(heard: np.ndarray, played: np.ndarray) -> np.ndarray:
    """The definition of howl, applied above the network's band to narrow peaks that were not predicted."""
    frames, high = len(heard), heard[:, _FIRST_HIGH_BIN:]
    peak = high[::4].max(axis=1)
    likely = (peak > heard[::4].max(axis=1) / 300) & (peak > 12 * high[::4].mean(axis=1))
    if high.shape[1] < 16 or not (likely[1:] & likely[:-1]).any():
        return np.zeros(frames, dtype=bool)
    heard, played = smoothed(heard), smoothed(played)
    sides = np.pad(heard, ((0, 0), (5, 5)), "edge")
    twin = np.maximum(predict(heard, played).power(played), np.minimum(sides[:, 10:], sides[:, :-10]))
    twin[:, :_FIRST_HIGH_BIN] = np.maximum(twin, heard)[:, :_FIRST_HIGH_BIN]
    return howl_mask(heard, twin, 0)
