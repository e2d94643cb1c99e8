import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid.alignment import Alignment
from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import read_measures
from hearing_aid.analysis.measures.artefacts import ALPHA, HOWL
from hearing_aid.analysis.measures.gain import BANDS_HZ, GAIN
from hearing_aid.analysis.measures.intelligibility import INTELLIGIBILITY
from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import EARS, Event
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.run import Channel
from hearing_aid.records.take import Take

RATE_HZ = 20_000
TIME_S = np.arange(5 * RATE_HZ) / RATE_HZ
NOISE = np.random.default_rng(0).standard_normal(len(TIME_S)) * pascal(65)


def measured(heard, events=(), played=NOISE, lag_s=0.0, rate_hz=RATE_HZ, speech=None):
    """The right ear's measures. Its full scale differs from the left's."""
    recording = Audio(np.stack([heard / 4, heard / 8], axis=1), RATE_HZ).resampled(rate_hz)
    channels = {ear: Channel(full_scale_pa=pa, coupler="flat") for ear, pa in zip(EARS, (4, 8), strict=True)}
    take = Take(recording, channels, Audio(played, RATE_HZ), (0.5, 4.5))
    aligned = AlignedTake(
        take, Fitting.of("N3"), dict.fromkeys(EARS, Alignment(lag_s, 0, 1)), tuple(events), speech
    )
    return read_measures(aligned, [HOWL, ALPHA, GAIN, INTELLIGIBILITY])["right"]


def during(start_s, end_s):
    return (start_s <= TIME_S) & (end_s > TIME_S)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.floats(-10, 60), st.floats(-0.4, 0.4), st.sampled_from([20_000, 44_100, 48_000]))
def test_a_planted_gain_is_found_in_every_band(gain_db, lag_s, rate_hz):
    heard = np.roll(NOISE, round(lag_s * RATE_HZ)) * 10 ** (gain_db / 20)
    measures = measured(heard, lag_s=lag_s, rate_hz=rate_hz)
    assert measures.band_gain_db == pytest.approx(dict.fromkeys(BANDS_HZ, gain_db), abs=0.3)
    assert measures.level_db_spl == pytest.approx(65 + gain_db, abs=0.4)


def test_fractions_are_of_the_programme_and_count_both_to_each():
    events = [
        Event("howl", "right", 1, 1.4),
        Event("alpha", "right", 1.2, 2.2),
        Event("howl", "left", 3, 4),
        Event("howl", "right", 4.5, 5),
    ]
    measures = measured(NOISE, events)
    assert (measures.howl_fraction, measures.alpha_fraction) == pytest.approx((0.1, 0.25), abs=0.003)
    assert measures.longest_howl_s == pytest.approx(0.5, abs=0.01)


def test_howl_does_not_inflate_the_gain():
    howling = NOISE + during(1, 3) * np.sin(2 * np.pi * 3000 * TIME_S) * pascal(110)
    assert measured(howling, [Event("howl", "right", 1, 3)]).band_gain_db[3000] == pytest.approx(0, abs=0.1)


def test_ringing_beside_a_tone_does_not_count_as_gain():
    tone, ringing = (np.sin(2 * np.pi * hz * TIME_S) * pascal(65) for hz in (2600, 3300))
    assert measured(tone + 3 * ringing, played=tone).band_gain_db[3000] == pytest.approx(0, abs=0.2)


def test_gain_that_dips_while_a_hand_is_near_shows():
    ducked = NOISE * np.where(during(1, 2), 0.1, 1)
    assert measured(ducked).band_gain_db[3000] == pytest.approx(-5, abs=0.4)


def test_only_the_stimulus_decides_which_bands_count():
    tone = np.sin(2 * np.pi * 1000 * TIME_S) * pascal(65)
    assert list(measured(NOISE, played=tone).band_gain_db) == [1000]
    assert list(measured(tone).band_gain_db) == list(BANDS_HZ)


@pytest.mark.parametrize("lag_s", [-5, 0, 5])
def test_a_howl_that_wrecks_the_alignment_still_fills_the_take(lag_s):
    measures = measured(np.sin(2 * np.pi * 3000 * TIME_S), [Event("howl", "right", 0, 5)], lag_s=lag_s)
    assert measures.howl_fraction > 0.99
    assert measures.band_gain_db == {}


def test_only_speech_has_an_intelligibility():
    speech = Audio(NOISE[RATE_HZ // 2 : -RATE_HZ // 2], RATE_HZ)
    clear, unrelated = (measured(30 * heard, speech=speech) for heard in (NOISE, NOISE[::-1]))
    assert clear.intelligibility > unrelated.intelligibility + 0.4
    assert measured(NOISE).intelligibility is None
