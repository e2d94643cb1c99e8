"""Blocks that a card lost or repeated. Its status flags cannot be trusted either way, so the audio must tell.

A block that is left out or put in shifts all that follows. One that is overwritten leaves exact zeros or an
exact copy, which no microphone gives.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.audio import Audio, pascal, rms
from hearing_aid.audio.events import spans
from hearing_aid.audio.spectra import read_padded
from hearing_aid.audio.stimulus import MARKER_S, marker_spans_s

MOST_DRIFT_PPM = 300
RATE_HZ = 8000
_BLOCK = 256
"""Short, so that an aid's frequency shift turns the phase little within one."""
_SEARCHED = 4096
_BAND = slice(_SEARCHED * 700 // RATE_HZ, _SEARCHED * 3700 // RATE_HZ)
_STEP_S = 2 / RATE_HZ
_NEAR_STEPS = 3
_LEAST_DRIFT_S = 0.0002
"""An aid's own processing moves the peak by less."""
_BLOCK_SIZES = (64, 128, 256, 512, 1024, 2048, 4096, 8192, 240, 441, 480, 960)


@dataclass(frozen=True)
class Break:
    at_s: float
    what: str
    shift_s: float | None = None

    def __str__(self) -> str:
        return f"near {self.at_s:.1f} s, {self.what}"


class Continuity:
    """Checks channels against one stimulus."""

    def __init__(self, stimulus: Audio, programme_s: tuple[float, float], rate_hz: int) -> None:
        self._played = stimulus.resampled(rate_hz)
        self._whitened = _whitened(stimulus)
        (first_s, _), (last_s, _) = marker_spans_s(programme_s)
        # What is too soft to be heard over the noise could only match by chance.
        audible_s = [
            start_s
            for start_s in np.arange(programme_s[0], programme_s[1] - MARKER_S, MARKER_S)
            if rms(self._played.read(round(start_s * rate_hz), round((start_s + MARKER_S) * rate_hz)))
            > pascal(35)
        ]
        self._starts_s = [first_s, *audible_s, last_s]

    def find_break(self, samples: np.ndarray, lag_s: float) -> Break | None:
        """The first break in one channel."""
        rate_hz = self._played.rate_hz
        lag = round(lag_s * rate_hz)
        played = read_padded(self._played, -lag, len(samples) - lag)[0]
        return _find_overwritten(samples, played, rate_hz) or _find_slip(
            _whitened(Audio(samples, rate_hz)), self._whitened, self._starts_s, lag_s
        )


def _find_overwritten(samples: np.ndarray, played: np.ndarray, rate_hz: int) -> Break | None:
    """`played` is the stimulus, sample for sample."""
    for start, stop in _runs(samples == 0, 32):
        # Zeros are natural where a noiseless source pauses, or where a converter's last bit is not reached.
        edges = samples[max(start - 32, 0) : start], samples[stop : stop + 32]
        if all(len(np.unique(edge)) > 12 for edge in edges) and np.mean(played[start:stop] != 0) > 0.9:
            return Break(start / rate_hz, f"{stop - start} samples are blank")
    for size in _BLOCK_SIZES:
        for start, stop in _runs(samples[size:] == samples[:-size], size):
            repeats_anyway = np.allclose(played[start + size : stop + size], played[start:stop], atol=1e-6)
            if len(np.unique(samples[start:stop])) > 16 and not repeats_anyway:
                return Break((start + size) / rate_hz, f"{size} samples are repeated")
    return None


def _runs(mask: np.ndarray, shortest: int) -> np.ndarray:
    runs = spans(mask)
    return runs[runs[:, 1] - runs[:, 0] >= shortest]


def _whitened(audio: Audio) -> np.ndarray:
    """Mono samples at RATE_HZ, with the same level at all times and frequencies."""
    low = audio.resampled(RATE_HZ)
    hop = _BLOCK // 2
    window = np.sin(np.pi * np.arange(_BLOCK, dtype=np.float32) / _BLOCK)
    pieces = sliding_window_view(read_padded(low, -hop, low.length + _BLOCK), _BLOCK, axis=1)[:, ::hop]
    spectra = scipy.fft.rfft(pieces * window)
    size = np.abs(spectra)
    pieces = scipy.fft.irfft(spectra / (size + 0.01 * size.max(axis=2, keepdims=True) + 1e-12)) * window
    return (pieces[:, :-1, hop:] + pieces[:, 1:, :hop]).ravel()


@dataclass(frozen=True)
class _Stretch:
    start_s: float
    profile: np.ndarray

    def fits(self, other: "_Stretch") -> bool:
        """Leaked, aided and reflected sound take turns at being strongest, but none of them vanishes."""
        near = _NEAR_STEPS + round(abs(other.start_s - self.start_s) * MOST_DRIFT_PPM * 1e-6 / _STEP_S)
        return any(
            _around(one, int(two.argmax()), near).max() >= 0.25
            for one, two in itertools.permutations((self.profile, other.profile))
        )


def _find_slip(heard: np.ndarray, played: np.ndarray, starts_s: list[float], lag_s: float) -> Break | None:
    """In whitened sound, a step in the lag between two clear stretches."""
    clear = []
    for start_s in starts_s:
        profile = _lag_profile(heard, played, start_s, lag_s)
        if _is_clear(profile):
            clear.append(_Stretch(start_s, profile / profile.max()))
    # Markers aside, a stretch that no neighbour bears out matched by chance.
    sure = [
        stretch
        for at, stretch in enumerate(clear)
        if stretch.start_s in (starts_s[0], starts_s[-1])
        or sum(stretch.fits(other) for other in clear[max(at - 1, 0) : at + 2]) > 1
    ]
    # A stretch with the step inside it fits both sides, so each is also compared with the next but one.
    for at, after in enumerate(sure):
        if before := next((one for one in sure[max(at - 2, 0) : at] if not one.fits(after)), None):
            shift_s = float(before.profile.argmax() - after.profile.argmax()) * _STEP_S
            what = f"{abs(shift_s) * 1000:.0f} ms were {'put in' if shift_s > 0 else 'left out'}"
            return Break(after.start_s + lag_s, what, shift_s)
    return None


def measure_drift_ppm(
    recording: Audio, stimulus: Audio, programme_s: tuple[float, float], lag_s: float
) -> float | None:
    """From how much later one channel has the second marker. None if either is hidden."""
    profiles = []
    (first_s, _), (last_s, _) = marker_spans_s(programme_s)
    for start_s in (first_s, last_s):
        heard, played = _second_from(recording, start_s - 0.4 + lag_s), _second_from(stimulus, start_s - 0.4)
        profiles.append(_lag_profile(heard, played, 0.4, 0))
    if not all(map(_is_clear, profiles)):
        return None
    fine = 32 * len(profiles[0])
    match = scipy.fft.irfft(scipy.fft.rfft(profiles[0]) * scipy.fft.rfft(profiles[1]).conj(), fine)
    later_s = scipy.fft.fftfreq(fine, 1 / fine)[match.argmax()] / 32 * _STEP_S
    return float(later_s / (last_s - first_s) * 1e6) if abs(later_s) > _LEAST_DRIFT_S else 0.0


def _second_from(sound: Audio, start_s: float) -> np.ndarray:
    start = round(start_s * sound.rate_hz)
    return _whitened(Audio(read_padded(sound, start, start + sound.rate_hz).T, sound.rate_hz))


def _lag_profile(heard: np.ndarray, played: np.ndarray, start_s: float, lag_s: float) -> np.ndarray:
    """Squared correlation within a quarter second of `lag_s`, summed over the blocks of a stretch."""
    starts = round(start_s * RATE_HZ) + _BLOCK * np.arange(int(MARKER_S * RATE_HZ / _BLOCK))
    blocks = played.take(starts[:, None] + np.arange(_BLOCK), mode="clip")
    around = starts[:, None] + round(lag_s * RATE_HZ) + np.arange(_SEARCHED) - _SEARCHED // 2
    cross = scipy.fft.rfft(blocks, _SEARCHED) * scipy.fft.rfft(heard.take(around, mode="clip")).conj()
    by_block = np.square(np.abs(scipy.fft.ifft(cross[:, _BAND], _SEARCHED // 2)))
    return by_block.sum(axis=0) - by_block.max(axis=0)  # One click alone matches anything.


def _around(profile: np.ndarray, index: int, steps: int) -> np.ndarray:
    return profile.take(np.arange(index - steps, index + steps + 1), mode="wrap")


def _is_clear(profile: np.ndarray) -> bool:
    """A high peak, and a narrow one: tones and glides match over a range of lags."""
    peak = int(profile.argmax())
    return bool(
        profile[peak] > max(10 * profile.mean(), 7 * np.median(_around(profile, peak, 3 * _NEAR_STEPS)))
    )
