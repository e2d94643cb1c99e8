"""Where a reference lies in a recording, by cross-correlating how their spectra change.

Spectra, unlike waveforms, survive inverted polarity and an aid that shifts frequency. Each band counts
alike, so a loud howl spoils only the bands that it is in.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from hearing_aid.audio import Sound
from hearing_aid.audio.events import FRAME_S, frame_count
from hearing_aid.audio.spectra import moving_mean, power_spectrogram

SEARCH_FRAMES = frame_count(5.1)
_STRETCH_FRAMES = frame_count(20)
_ECHO_FRAMES = frame_count(0.15)
_FEW_LAGS = 40  # Up to this many are quicker to try one by one than by transform.
_MAX_STRETCHES = 8
_MAX_DRIFT = 1000e-6
_CHANCE_SCORE = 5.5


@dataclass(frozen=True)
class Alignment:
    """A sound at time t in the reference is at t + lag_at(t) in the recording."""

    lag_s: float
    drift_ppm: float
    confidence: float
    """From 0 to 1. Unrelated sounds stay under 0.5."""

    @property
    def found(self) -> bool:
        return self.confidence >= 0.5

    def lag_at(self, time_s: float) -> float:
        return self.lag_s + self.drift_ppm * 1e-6 * time_s


def find_lags(
    recorded: np.ndarray, reference: np.ndarray, least: int, most: int
) -> list[tuple[float, float]]:
    """Return each channel's lag in frames, between `least` and `most`, and the confidence in it.

    Takes power spectrograms: `recorded` (channels, frames, bins) and `reference` (frames, bins).
    """
    from hearing_aid.audio.bands import bands_of, changes_of, levels_of  # numba is slow to import

    heard, played = bands_of(recorded), bands_of(reference[None])
    lags = np.arange(least - 1, most + 2)
    sharp = _Correlation(changes_of(heard), changes_of(played)[0], lags)
    results = []
    for channel, curve in enumerate(sharp.fair):
        peak = int(curve.argmax())
        rivals = np.flatnonzero(curve > 0.5 * curve[peak])
        if sharp.score(channel, peak) < 0.8 * _CHANCE_SCORE:
            # A steady sound hardly changes. The best guess is then where its level fits.
            broad = _Correlation(levels_of(heard[[channel]], 0.03), levels_of(played, 0.03)[0], lags)
            results.append((float(lags[broad.fair[0].argmax()]), sharp.score(channel, peak)))
            continue
        if np.ptp(rivals) > _ECHO_FRAMES:
            peak = _right_turn(heard[channel], played[0], lags, _peaks(curve, rivals))
        before, top, after = sharp.raw[channel, peak - 1 : peak + 2].tolist()
        between = np.clip(0.5 * (after - before) / max(2 * top - before - after, 1e-9), -0.5, 0.5)
        results.append((float(lags[peak] + between), sharp.score(channel, peak)))
    return [(lag, score / (score + _CHANCE_SCORE)) for lag, score in results]


def _peaks(curve: np.ndarray, rivals: np.ndarray) -> list[int]:
    """Return the highest of each group of neighbouring rivals, the highest first."""
    peaks: list[int] = []
    for rival in rivals[np.argsort(-curve[rivals])].tolist():
        if all(abs(rival - peak) > _ECHO_FRAMES for peak in peaks):
            peaks.append(rival)
    return peaks


def _right_turn(heard: np.ndarray, played: np.ndarray, lags: np.ndarray, peaks: list[int]) -> int:
    """Choose the true lag among the correlation peaks of a loop or of periodic music.

    Their heights cannot decide, because they depend on where the frames fall.

    Two lags are compared only at the times for which they predict different sound, such as the start and
    the end of a loop. If there are none, the lag nearer to the middle of the range wins.
    """
    heard, played = _contours(heard), _contours(played)
    padded = np.pad(played, ((max(lags[-1], 0), max(len(heard) - lags[0] - len(played), 0)), (0, 0)))

    def predicted(peak: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shifted = padded[max(lags[-1], 0) - lags[peak] :][: len(heard)]
        return shifted, np.vecdot(shifted, heard), np.vecdot(shifted, shifted)

    _, match, energy = predicted(peaks[0])
    cost = (
        0.35 * match.sum() / (energy.sum() + 1e-9)
    )  # Sound that was predicted but is missing lowers the score.
    best, *others = sorted(peaks, key=lambda peak: abs(peak - len(lags) / 2))
    ours = predicted(best)
    for peak in others:
        theirs = predicted(peak)
        apart = ours[0] - theirs[0]
        disputed = moving_mean(np.vecdot(apart, apart) - 0.15 * (ours[2] + theirs[2]), 15, axis=0) > 0
        if (theirs[1] - ours[1] - cost * (theirs[2] - ours[2]))[disputed].sum() > 0:
            best, ours = peak, theirs
    return best


def _contours(bands: np.ndarray) -> np.ndarray:
    """Return the slow rises and falls of 12 bands. Neither the gain nor the framing changes them much."""
    wide = moving_mean(
        bands.reshape(len(bands), 12, -1) @ np.ones(bands.shape[1] // 12, np.float32), 7, axis=0
    )
    levels = np.log(wide + np.float32(wide.mean() * 1e-7 + 1e-30))
    padded = np.pad(levels, ((6, 6), (0, 0)), "edge")
    return np.clip(padded[12:] - padded[:-12], -1.5, 1.5)


def _correlate(heard: np.ndarray, played: np.ndarray, lags: np.ndarray) -> np.ndarray:
    if len(lags) <= _FEW_LAGS:
        pairs = ((heard[:, max(lag, 0) :], played[max(-lag, 0) :]) for lag in lags.tolist())
        cut = ((one[:, : len(other)], other[: one.shape[1]]) for one, other in pairs)
        return np.stack([one.reshape(len(heard), -1) @ other.ravel() for one, other in cut], axis=1)
    size = scipy.fft.next_fast_len(int(max(heard.shape[1] - lags[0], len(played) + lags[-1])) + 1, real=True)
    cross = np.vecdot(scipy.fft.rfft(played, size, axis=0), scipy.fft.rfft(heard, size, axis=1))
    return scipy.fft.irfft(cross, size).take(lags, axis=1, mode="wrap")


class _Correlation:
    """It correlates `heard` (channels, frames, bands) with `played` (frames, bands), at each lag."""

    def __init__(self, heard: np.ndarray, played: np.ndarray, lags: np.ndarray) -> None:
        frames, self._bands, self._lags = heard.shape[1], heard.shape[2], lags
        self.raw = _correlate(heard, played, lags)
        self._heard_energy, self._played_energy = np.vecdot(heard, heard), np.vecdot(played, played)
        # Dividing by what should have been heard counts against a lag at which some of it is missing.
        total = np.r_[0, self._played_energy.cumsum()]
        expected = total.take(frames - lags, mode="clip") - total.take(-lags, mode="clip")
        self.fair = self.raw / np.sqrt(expected + 0.1 * total[-1] + 1)
        self.fair[:, [0, -1]] = -np.inf  # the outer lags serve only to interpolate

    def score(self, channel: int, index: int) -> float:
        """Return the correlation, relative to what chance gives for sounds that change as much."""
        lag = self._lags[index]
        heard, played = self._heard_energy[channel, max(lag, 0) :], self._played_energy[max(-lag, 0) :]
        chance = np.sqrt(3 * (heard[: len(played)] @ played[: len(heard)]) / self._bands + 1)
        return float(max(self.raw[channel, index], 0) / chance)


def align(recording: Sound, reference: Sound) -> list[Alignment]:
    """Return one alignment for each channel.

    Drift is measured in recordings over 20 s, on up to eight stretches.
    """
    frames = frame_count(recording.length / recording.rate_hz)
    count = min(-(-frames // _STRETCH_FRAMES), _MAX_STRETCHES)
    length = min(frames, _STRETCH_FRAMES)
    times_s, found = [], []
    known = 0  # The search is centred on the last lag that was found, so that it keeps to one turn of a loop.
    for first in np.linspace(0, frames - length, count).astype(int).tolist():
        reach = SEARCH_FRAMES + int(first * _MAX_DRIFT)
        start = max(first - known - reach, 0)
        stop = min(first - known + length + reach, frame_count(reference.length / reference.rate_hz))
        if stop - start > 2 and length > 2:
            played = power_spectrogram(reference, start, stop - start).mean(axis=0)
            heard = power_spectrogram(recording, first, length)
            lags = find_lags(heard, played, start - first + known - reach, start - first + known + reach)
            lag, confidence = max(lags, key=lambda one: one[1])
            known = round(lag) + first - start if confidence >= 0.5 else known
            times_s.append((first + length / 2) * FRAME_S)
            found.append([((lag + first - start) * FRAME_S, confidence) for lag, confidence in lags])
    if not found:
        return [Alignment(0.0, 0.0, 0.0)] * recording.channels
    return [_fit(np.array(times_s), *channel.T) for channel in np.array(found).swapaxes(0, 1)]


def _fit(times_s: np.ndarray, lags_s: np.ndarray, confidences: np.ndarray) -> Alignment:
    """Fit lag and drift to the stretches that agree with the most confident one."""
    best = confidences.argmax()
    agree = np.abs(lags_s - lags_s[best]) <= np.abs(times_s - times_s[best]) * _MAX_DRIFT + FRAME_S
    agree &= confidences >= 0.5
    if agree.sum() < 2 or np.ptp(times_s[agree]) < 10:
        return Alignment(float(lags_s[best]), 0.0, float(confidences[best]))
    drift, lag_s = np.polyfit(times_s[agree] - lags_s[agree], lags_s[agree], 1)
    return Alignment(float(lag_s), float(drift * 1e6), float(confidences[best]))
