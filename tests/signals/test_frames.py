import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter

from hearing_aid.audio import Audio
from hearing_aid.audio.events import Event, tidy, to_events, to_mask
from hearing_aid.audio.spectra import BIN_HZ, power_spectrogram, smoothed


@pytest.mark.parametrize("rate_hz", [8000, 16_000, 20_000, 22_050, 44_100, 48_000, 96_000, 192_000])
def test_a_tone_has_one_bin_frame_and_power_at_any_rate(rate_hz):
    time_s = np.arange(rate_hz) / rate_hz
    tone = 0.5 * np.sin(2 * np.pi * 32 * BIN_HZ * time_s) * (time_s > 0.64)
    (power,) = power_spectrogram(Audio(tone, rate_hz))
    assert power.shape == (157, 129)
    assert power[120].argmax() == 32
    assert power[120, 32] == pytest.approx(0.5**2 / 4, rel=0.3)
    assert power[100, 32] / power[120, 32] == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("rate_hz", [48_000, 88_200, 96_000, 192_000])
def test_the_spectrum_does_not_depend_on_how_many_bins_are_asked_for(rate_hz):
    noise = Audio(np.random.default_rng(rate_hz).standard_normal((rate_hz // 2, 2)), rate_hz)
    few, many = (smoothed(power_spectrogram(noise, bins=bins)[..., :129]) for bins in (129, 281))
    np.testing.assert_allclose(few, many, rtol=0.03)


@pytest.mark.parametrize("rate_hz", [48_000, 96_000])
def test_no_tone_above_the_band_folds_into_it(rate_hz):
    time_s = np.arange(rate_hz // 10) / rate_hz
    for tone_hz in np.arange(11_000, rate_hz / 2, 130):
        power = power_spectrogram(Audio(2 * np.sin(2 * np.pi * tone_hz * time_s), rate_hz), 3, 8)
        assert power.max() < 10**-7.5, tone_hz


def test_frames_can_be_skipped():
    noise = Audio(np.random.default_rng(0).standard_normal((30_000, 2)), 48_000)
    whole, some = (power_spectrogram(noise, 5, 120, every=every) for every in (1, 7))
    np.testing.assert_allclose(some, whole[:, ::7], rtol=1e-3, atol=1e-9)


def test_smoothing_is_a_mean_over_five_frames_and_three_bins():
    power = np.random.default_rng(0).random((2, 40, 20), dtype=np.float32)
    np.testing.assert_allclose(smoothed(power), uniform_filter(power, (1, 5, 3), mode="nearest"), rtol=1e-5)


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_masks_survive_a_round_trip_through_events(frames):
    mask = np.array(frames)
    np.testing.assert_array_equal(to_mask(to_events(mask, "howl", "left"), len(mask), "howl", "left"), mask)


def test_short_gaps_close_before_short_events_are_dropped():
    mask = np.repeat([True, False, True, False, True, False], [3, 7, 3, 8, 7, 5])
    np.testing.assert_array_equal(tidy(mask), np.arange(len(mask)) < 13)


@pytest.mark.parametrize(
    ("level_db", "severity"), [(None, None), (-15, "faint"), (0, "moderate"), (9, "severe")]
)
def test_severity_follows_the_level_over_the_programme(level_db, severity):
    assert Event("howl", "left", 0, 1, over_programme_db=level_db).severity == severity
