import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility import sii
from hearing_aid.intelligibility.audibility import THIRD_OCTAVES
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.intelligibility.wearer import Situation, Wearer, mix
from support.needs import shared

NORMAL = THIRD_OCTAVES.normal_speech_db
QUIET = Situation(NORMAL, np.full(18, -50.0), 62.35)
NOISY = Situation(NORMAL, NORMAL - 5, 63.5)


def test_reference_vectors():
    vectors = json.loads(shared("reference/sii-vectors.json").read_text(encoding="utf-8"))["vectors"]
    assert len(vectors) == 14
    for vector in vectors:
        value = sii(vector["speech_db"], vector["noise_db"], vector["threshold_db_hl"], vector["importance"])
        assert value == pytest.approx(vector["expected_sii"], abs=vector["tolerance"]), vector["id"]


@pytest.mark.parametrize(("noise_db", "expected"), [(-50, 0.995825), (-np.inf, 0.995825), (NORMAL, 0.466251)])
def test_normal_speech(noise_db, expected):
    assert sii(NORMAL, noise_db, 0) == pytest.approx(expected, abs=1e-6)


levels = st.lists(st.floats(-60, 130), min_size=18, max_size=18)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(levels, levels, levels)
def test_more_hearing_loss_never_helps(speech_db, noise_db, threshold_db_hl):
    worse = sii(speech_db, noise_db, np.add(threshold_db_hl, 10))
    assert 0 <= worse <= sii(speech_db, noise_db, threshold_db_hl) <= 1 + 1e-12


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ((NORMAL[:17], 0, 0), "speech_db"),
        ((NORMAL, np.nan, 0), "noise_db"),
        ((NORMAL, 0, 0, np.ones(18)), "importance"),
    ],
)
def test_bad_input_is_named(arguments, named):
    with pytest.raises(HearingAidError, match=named) as raised:
        sii(*arguments)
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize(
    ("name", "quiet_db", "noisy_db"), [("N1", 10, 10), ("N3", 35, 24), ("N7", 84.5, 67), ("S2", 46.5, 34)]
)
def test_wearer_finds_the_optimum_of_an_independent_implementation(name, quiet_db, noisy_db):
    wearer = Wearer(STANDARD_AUDIOGRAMS[name], minds_loudness=False)
    assert [wearer.preferred_gain_db(situation) for situation in (QUIET, NOISY)] == [quiet_db, noisy_db]


def test_wearer_stops_at_comfort():
    wearer = Wearer(STANDARD_AUDIOGRAMS["N7"])
    gain_db = wearer.preferred_gain_db(QUIET)
    assert QUIET.level_db_spl + gain_db == pytest.approx(wearer.comfort_db_spl)
    assert wearer.sii_lost(QUIET, gain_db, gain_db + 10) == 0
    assert wearer.sii_lost(QUIET, gain_db, gain_db - 10) > 0.1


def test_situation_is_in_spectrum_levels():
    speech, noise = (Audio(row, 20_000) for row in np.random.default_rng(0).standard_normal((2, 400_000)))
    speech, noise, _ = mix(speech, noise, snr_db=0, level_db_spl=73)
    # 70 dB SPL each, spread over 10 kHz.
    assert Situation.of(speech, noise, 73).speech_db == pytest.approx(np.full(18, 30), abs=0.5)
