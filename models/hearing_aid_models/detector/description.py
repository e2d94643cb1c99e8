"""An event's frequency range and level."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from hearing_aid.audio.events import Event, frame_count
from hearing_aid.audio.spectra import BIN_HZ
from hearing_aid_models.detector.features import EXCESS, FINE_EXCESS, Features
from hearing_aid_models.detector.prediction import TINY

_LOWEST_BIN = 2


def describe(event: Event, probability: np.ndarray, heard: np.ndarray, features: Features) -> Event:
    """Fill in an event that is in the time of one ear's probabilities, spectrogram and features."""
    frames, confidence = _sampled_frames(event), float(probability[_sampled_frames(event)].mean())
    if event.kind == "howl":
        explained = np.exp(-features.planes[frames, :, EXCESS].clip(0.1))
        # The fourth power leaves out the programme, which is often a few decibels over its prediction.
        power = (heard[frames] * np.square(np.square(1 - explained))).mean(axis=0)
        return _filled_in(event, confidence, power, power, features)
    fine = features.planes[..., FINE_EXCESS]
    lost = uniform_filter1d(fine[::16].mean(axis=0) - fine[frames].mean(axis=0), 5, mode="nearest")
    return _filled_in(
        event, confidence, np.square(np.square(lost.clip(1e-3))), heard[frames].mean(axis=0), features
    )


def describe_high(event: Event, unexplained: np.ndarray, features: Features) -> Event:
    power = unexplained[_sampled_frames(event)].mean(axis=0)
    return _filled_in(event, 1.0, power, power, features)


def _sampled_frames(event: Event) -> slice:
    start, stop = frame_count(event.start_s), frame_count(event.end_s)
    return slice(start, stop, (stop - start) // 64 + 1)


def _filled_in(
    event: Event, confidence: float, strength: np.ndarray, power: np.ndarray, features: Features
) -> Event:
    """The range takes in every bin with a tenth of the greatest `strength`; the level is their `power`."""
    bins = _LOWEST_BIN + np.flatnonzero(strength[_LOWEST_BIN:] >= strength[_LOWEST_BIN:].max() / 10)
    over_programme = (power[bins].sum() + TINY) / (features.programme_power + TINY)
    return replace(
        event,
        confidence=round(confidence, 3),
        low_hz=round((bins[0] - 0.5) * BIN_HZ),
        high_hz=round((bins[-1] + 0.5) * BIN_HZ),
        over_programme_db=round(float(10 * np.log10(over_programme)), 1),
    )
