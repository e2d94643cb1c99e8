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
