"""The prediction finds an aid's gain, noise and compression, whatever howls meanwhile."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter, uniform_filter1d

from hearing_aid.audio.spectra import smoothed
from hearing_aid_models.detector.prediction import predict


def made_up(seed, pauses):
    """Return the power of a programme, and that of a compressing aid with noise 40 dB under it."""
    rng = np.random.default_rng(seed)
    played = np.exp(30 * uniform_filter(rng.normal(size=(1600, 128)), (25, 15)))
    played[np.resize(np.repeat(rng.random(40) < pauses, 40), 1600)] = 0
    gain = np.exp(uniform_filter1d(rng.normal(0, 4, 128), 41, mode="reflect"))
    arriving = played + 1e-4 * rng.gamma(15, 1 / 15, played.shape)
    twin = arriving * gain * (1 + arriving.mean(axis=1, keepdims=True)) ** -rng.uniform(0, 0.4)
    return played.astype("f4"), twin.astype("f4")


def error_db(heard, played, twin):
    return 10 * np.log10(predict(heard, played).power(played) / twin)


@pytest.mark.parametrize("seed", range(5))
def test_rare_pauses_are_predicted_as_well_as_the_programme(seed):
    played, twin = made_up(seed, pauses=0)
    played[800:880], twin[800:880] = 0, np.median(twin / played, axis=0) * 1e-3
    errors = np.abs(error_db(twin, played, twin))
    assert np.median(errors) < 1 and np.median(errors[830:880]) < 6


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("frames", [slice(None), slice(400, 900)], ids=["throughout", "for a third"])
def test_a_howl_is_not_taken_for_gain_or_noise(seed, frames):
    played, twin = made_up(seed, pauses=0.3)
    heard = twin.copy()
    heard[frames, 39:44] += 100 * twin[:, 41].mean()
    errors = error_db(heard, played, twin)
    assert np.median(np.abs(errors)) < 1.5 and np.median(errors[frames, 41]) < 5


@pytest.mark.parametrize("shape", [(2, 50, 129), (3, 128), (1, 1)])
def test_smoothing_is_the_mean_over_five_frames_and_three_bins(shape):
    power = np.random.default_rng(0).random(shape, dtype="f4")
    assert smoothed(power) == pytest.approx(
        uniform_filter(power, (5, 3), mode="nearest", axes=(-2, -1)), rel=1e-5
    )
