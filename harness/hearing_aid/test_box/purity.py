"""Harmonic distortion and equivalent input noise: the two figures that a rig's own faults can limit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hearing_aid.audio.levels import db_spl
from hearing_aid.records.test_box import NOISE_BAND_HZ
from hearing_aid.test_box.signals import Signals, Spectrum
from hearing_aid.test_box.tones import LINE_BINS, Placed, Tone, played_hz

Gain = Callable[[np.ndarray], np.ndarray]
"""The aid's gain in power, by frequency."""
_HIGHEST_HARMONIC_HZ = 8100
_DISTORTION_ERROR = 0.002
_DISTORTION_ERROR_SHARE = 0.1
_NOISE_SHARE = 0.15
"""The rig may make this share of the noise in the coupler, which raises the figure by 0.7 dB."""


class Figure(NamedTuple):
    value: float
    is_bound: bool = False


def distortion_percent(signals: Signals, one: Placed, tone: Tone, shift_hz: float, gain: Gain) -> Figure:
    """Return the harmonics against the fundamental. `shift_hz` is the aid's shift at high frequencies."""
    hz = played_hz(one.step.hz)
    orders = np.arange(1, int(min(_HIGHEST_HARMONIC_HZ, signals.highest_hz) / hz) + 1)
    # A harmonic that is made before a frequency shift comes out elsewhere than one that is made after it.
    places_hz = np.stack([orders * hz, orders * hz + shift_hz, orders * (hz + tone.shift_hz)], axis=1)
    made, noise = _harmonics(signals.output.spectrum(*one.read), places_hz)
    arrived, _ = _harmonics(signals.input.spectrum(*one.read), places_hz[:, :1])
    share = np.sqrt(made[1:].sum())
    # The loudspeaker's harmonics pass through the aid, and add to its own in any phase.
    gains = gain(orders * hz)
    of_rig = np.sqrt((arrived * gains / gains[0])[1:].sum())
    error = of_rig + np.sqrt(share**2 + noise[1:3].sum()) - share
    is_bound = error > max(_DISTORTION_ERROR, _DISTORTION_ERROR_SHARE * share)
    return Figure(100 * float(share + error * is_bound), bool(is_bound))


def _harmonics(spectrum: Spectrum, places_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the power of each harmonic and of the noise under it, as shares of the fundamental's."""
    power, noise = np.zeros((2, len(places_hz)))
    for index, places in enumerate(places_hz):
        near = (np.abs(spectrum.hz[:, None] - places) < LINE_BINS * spectrum.bin_hz).any(axis=1)
        power[index], noise[index] = spectrum.power[near].sum(), near.sum() * spectrum.noise_near(places[0])
    # Above the third, a harmonic counts only where it stands out, or the noise of many would add up.
    counted = (np.arange(len(power)) < 3) | (power > 3 * noise)
    return np.maximum(power - noise, 0) * counted / power[0], noise / power[0]


def input_noise_db_spl(signals: Signals, silence: Placed, hfa_gain_db: float, gain: Gain) -> Figure:
    """Return the noise in the coupler less the gain. Noise in the box is amplified like any sound."""
    heard = signals.output.spectrum(*silence.read).between(*NOISE_BAND_HZ)
    box = signals.input_noise(*silence.read)
    amplified = Spectrum(box.hz, box.power * gain(box.hz)).between(*NOISE_BAND_HZ)
    is_bound = signals.coupler_noise is None or amplified + signals.coupler_noise > _NOISE_SHARE * heard
    return Figure(float(db_spl(heard)) - hfa_gain_db, is_bound)
