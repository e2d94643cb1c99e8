import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import hilbert

from hearing_aid.alignment import align
from hearing_aid.audio import Audio, read_audio, rms
from hearing_aid_scenarios import BUILT_IN, SPEECH

RATE_HZ = 16_000
VOICES = np.concatenate([read_audio(path).resampled(RATE_HZ).samples[:, 0] for path in SPEECH])
PLAYED = VOICES[: 12 * RATE_HZ]


def heard(played, lag_s, seed=0):
    lag = round(lag_s * RATE_HZ)
    late = np.r_[np.zeros(lag), played] if lag > 0 else played[-lag:]
    return late + np.random.default_rng(seed).normal(0, rms(played) / 30, len(late))


def aligned(recorded, played=PLAYED):
    return align(Audio(recorded, RATE_HZ), Audio(played, RATE_HZ))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(lag_s=st.floats(-5, 5), gain=st.sampled_from([-1, 1e-3, 30]), shift_hz=st.sampled_from([0, 40]))
def test_a_planted_lag_is_found_at_any_gain_polarity_and_frequency_shift(lag_s, gain, shift_hz):
    shifted = (hilbert(PLAYED) * np.exp(2j * np.pi * shift_hz * np.arange(len(PLAYED)) / RATE_HZ)).real
    (found,) = aligned(gain * heard(shifted, lag_s))
    assert found.found
    assert found.lag_s == pytest.approx(lag_s, abs=0.002)


def test_each_ear_has_its_own_lag_and_a_dead_ear_has_none():
    length = len(PLAYED)
    noise = np.random.default_rng(1).normal(0, 0.01, length)
    ears = np.stack(
        [heard(PLAYED, 0.1)[:length], heard(PLAYED, 0.13)[:length], noise, np.zeros(length)], axis=1
    )
    left, right, noisy, silent = aligned(ears)
    assert (left.lag_s, right.lag_s) == pytest.approx((0.1, 0.13), abs=0.002)
    assert not noisy.found
    assert not silent.found


def test_a_howl_30_db_over_the_programme_does_not_hide_it():
    recorded = heard(PLAYED, 1.5)
    recorded += 45 * rms(PLAYED) * np.sin(2 * np.pi * 2500 * np.arange(len(recorded)) / RATE_HZ)
    (found,) = aligned(recorded)
    assert found.found
    assert found.lag_s == pytest.approx(1.5, abs=0.002)


@pytest.mark.parametrize("lag_s", [0.3232, 2.0, 4.1])
def test_looped_music_is_not_aligned_a_bar_off(lag_s):
    bar = read_audio(BUILT_IN / "audio/music.flac").resampled(RATE_HZ).samples[RATE_HZ : 3 * RATE_HZ, 0]
    loop = np.tile(bar, 5)
    assert aligned(heard(loop, lag_s), loop)[0].lag_s == pytest.approx(lag_s, abs=0.002)


def test_other_speech_does_not_align():
    assert not aligned(heard(VOICES[-12 * RATE_HZ :], 0.2))[0].found


def test_drift_is_measured_in_a_long_recording():
    rng = np.random.default_rng(0)
    played = np.concatenate(
        [VOICES[at : at + RATE_HZ] for at in rng.integers(len(VOICES) - RATE_HZ, size=80)]
    )
    (found,) = aligned(soxr.resample(heard(played, 0.5), RATE_HZ, RATE_HZ * 1.0003), played)
    assert found.drift_ppm == pytest.approx(300, abs=30)
    assert found.lag_at(80) == pytest.approx(0.524, abs=0.002)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(lag_s=st.floats(0, 2.5), turn_s=st.floats(0.7, 3), step_db=st.sampled_from([0, 10, -10]))
def test_a_loop_is_aligned_to_the_right_turn_though_the_gain_steps(lag_s, turn_s, step_db):
    turn = VOICES[RATE_HZ:][: round(turn_s * RATE_HZ)]
    loop = np.tile(turn, 5)
    gains = np.repeat(10 ** (step_db * np.arange(5) / 20), len(turn))
    recorded = heard(loop, lag_s)[: len(loop)] * np.r_[np.ones(round(lag_s * RATE_HZ)), gains][: len(loop)]
    assert aligned(recorded, loop)[0].lag_s == pytest.approx(lag_s, abs=0.003)


def test_every_stretch_of_a_long_loop_keeps_to_one_turn():
    loop = np.tile(VOICES[RATE_HZ : 3 * RATE_HZ + 77], 45)
    (found,) = aligned(heard(loop, 1.6), loop)
    assert (found.lag_s, found.lag_at(90)) == pytest.approx((1.6, 1.6), abs=0.003)
