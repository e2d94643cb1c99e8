"""How bounds are judged, how single tones are read, and what a lab may write."""

from datetime import UTC, datetime

import numpy as np
import pytest
from pydantic import ValidationError

from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.compare import Pair
from hearing_aid.gates.figures import judge_figure, judge_tolerances
from hearing_aid.procedures.data_sheet import _corrections_db
from hearing_aid.project.scenario_files import make_scenario
from hearing_aid.project.test_box import BoxSettings, NominalFigures
from hearing_aid.records.run import Channel, ItemRecord, TakeRecord
from hearing_aid.rigs.responses import read_response
from hearing_aid.test_box.data_sheet import _crossing
from hearing_aid.test_box.quantities import DATA_SHEET
from hearing_aid.test_box.signals import Signal, Signals
from hearing_aid.test_box.tones import Step, Tone, placed, read_tone, stepped_tones
from hearing_aid_scenarios import BUILT_IN

QUANTITIES = {one.id: one for one in DATA_SHEET.quantities}
THD, GAIN = "thd_800_percent", "full_on_gain_db"


def take(readings):
    return TakeRecord.model_construct(
        seed=0,
        repeat=1,
        attempt=1,
        started=datetime.now(UTC),
        programme_s=(0, 1),
        recording=None,
        channels={"left": Channel(full_scale_pa=1, coupler="2cc")},
        measures={"left": readings},
    )


@pytest.mark.parametrize(
    ("id", "now", "before", "limits", "outcome"),
    [
        (THD, {f"bound_of_{THD}": 1.5}, {THD: 1}, {}, "passed"),
        (THD, {f"bound_of_{THD}": 4}, {THD: 1}, {}, "invalid"),
        (THD, {f"bound_of_{THD}": 4}, None, {"ceiling": 3}, "invalid"),
        (THD, {THD: 4}, {f"bound_of_{THD}": 1}, {}, "failed"),
        (THD, {}, {f"bound_of_{THD}": 1}, {}, "failed"),
        ("attack_ms", {"bound_of_attack_ms": 1}, {"attack_ms": 8}, {}, "failed"),
        ("attack_ms", {"bound_of_attack_ms": 1}, None, {"floor": 0.5}, "invalid"),
        ("range_to_hz", {"bound_of_range_to_hz": 8000}, None, {"floor": 5000}, "passed"),
        ("range_to_hz", {"bound_of_range_to_hz": 8000}, None, {"floor": 9000}, "invalid"),
        (GAIN, {GAIN: {500: 9}, f"bound_of_{GAIN}": {800: -20}}, {GAIN: {500: 9, 800: 9}}, {}, "failed"),
        (
            GAIN,
            {f"bound_of_{GAIN}": {800: -20}},
            {GAIN: {500: 9}, f"bound_of_{GAIN}": {800: -9}},
            {},
            "failed",
        ),
    ],
)
def test_a_bound_proves_only_what_it_can_and_is_never_the_value(id, now, before, limits, outcome):
    pair = Pair([take(now)], [take(before)] if before else [])
    result = judge_figure(QUANTITIES[id].model_copy(update=limits), pair, "left", 0.001)
    assert (result.outcome, result.value) == (outcome, now.get(THD))


@pytest.mark.parametrize(
    ("id", "nominal", "inside", "outside"),
    [
        ("ospl90_max_db_spl", 120, [100, 123], [123.1]),
        ("hfa_ospl90_db_spl", 110, [106, 114], [105.9, 114.1]),
        ("hfa_full_on_gain_db", 40, [35, 45], [34.9, 45.1]),
        ("thd_500_percent", 1, [0, 4], [4.1]),
        ("equivalent_input_noise_db_spl", 25, [10, 28], [28.1]),
        ("attack_ms", 4, [1, 9], [9.1]),
        ("release_ms", 100, [50, 150], [49, 151]),
    ],
)
def test_a_makers_figure_has_the_usual_tolerance(id, nominal, inside, outside):
    def outcome(readings):
        tolerances = tuple(NominalFigures(**{id: nominal}).tolerances())
        item = ItemRecord.model_construct(takes=(take(readings),), tolerances=tolerances)
        (result,) = judge_tolerances(item, DATA_SHEET.quantities)
        return result.outcome

    assert {outcome({id: value}) for value in inside} == {"passed"}
    assert {outcome({id: value}) for value in outside} == {"failed"}
    assert outcome({}) == "invalid"
    assert outcome({f"bound_of_{id}": nominal}) == ("invalid" if outside[1:] else "passed")


def signals(sound, arrived, heard):
    return Signals(*(Signal(Audio(one, sound.rate_hz), 0) for one in (sound.samples, arrived, heard)), 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_tone_is_read_through_any_gain_shift_and_noise(seed):
    random = np.random.default_rng(seed)
    step, gain_db, shift_hz = Step("", random.choice([400, 1120, 6300]), 50, 0.2), *random.uniform(-30, 60, 2)
    sound, shifted = stepped_tones([step], {}), stepped_tones([step._replace(hz=step.hz + shift_hz)], {})
    heard = (shifted.samples + 3e-4 * random.standard_normal(sound.samples.shape)) * 10 ** (gain_db / 20)
    tone = read_tone(signals(sound, sound.samples, heard), placed([step])[0])
    assert tone.is_sound
    assert (tone.gain_db, tone.shift_hz) == pytest.approx((gain_db, shift_hz), abs=0.3)


def test_a_tone_that_fades_is_lost_or_arrives_too_soft_is_told_apart():
    (one,) = placed([step := Step("", 1000, 90, 0.2)])
    sound = stepped_tones([step], {})
    fading = sound.samples * np.geomspace(1, 0.5, sound.length)[:, None]
    assert not read_tone(signals(sound, sound.samples, fading), one).is_steady
    noise = np.random.default_rng(0).standard_normal(sound.length)
    assert not read_tone(signals(sound, sound.samples, noise), one).is_clear
    with pytest.raises(HearingAidError, match=r"heard 88\.1 dB SPL at 1000 Hz, where 90 were set"):
        read_tone(signals(sound, 0.8 * sound.samples, sound.samples), one)


def test_a_loudspeaker_that_is_far_off_is_not_driven_harder():
    noise = Audio(np.random.default_rng(0).standard_normal(48_000), 24_000)
    with pytest.raises(HearingAidError, match="-20 dB from its calibration"):
        _corrections_db(signals(noise, 0.1 * noise.samples, noise.samples))


def test_the_range_ends_where_the_curve_crosses_the_line():
    tones = [Tone(Step("", hz, 60, 0), gain_db, 0, 0, True, True, 0) for hz, gain_db in ((200, 0), (800, 20))]
    assert _crossing(tones, 10) == (400, False)
    assert _crossing(tones[::-1], 10) == (800, True)


@pytest.mark.parametrize(
    "text",
    [
        "hz,db\n100,1.5\n10000,-2\n",
        "\ufeffCoupler 17\r\n\r\nFrequency (Hz);Response (dB)\r\n10000;-2,0\r\n\r\n100;1,5\r\n",
        "Level [dB]\tPhase\tFREQ [kHz]\n1.5\t0\t0.1\n-2\t9\t10\n",
    ],
)
def test_a_response_file_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_response(tmp_path / "a.csv", 3) == {100: 1.5, 10_000: -2}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "no such file"),
        ("100,0\n10000,0", "no header row"),
        ("hz,db\n100,0\n5000,0", "from 200 to 8000 Hz"),
        ("hz,db\n100,0\n100,1\n10000,0", "line 3: 100 Hz comes twice"),
        ("hz,db\n100,x\n10000,0", "line 2: give a frequency"),
        ("hz,db\n100,-38\n10000,-38", "not the sensitivity"),
    ],
)
def test_a_bad_response_file_is_refused(tmp_path, text, words):
    if text:
        (tmp_path / "a.csv").write_text(text)
    with pytest.raises(HearingAidError, match=words):
        read_response(tmp_path / "a.csv", 3)


def test_senseless_settings_are_refused():
    with pytest.raises(ValidationError, match="The nearest is 320"):
        NominalFigures(response_db_spl={315: 80})
    with pytest.raises(ValidationError, match="must not be over"):
        BoxSettings(lowest_volume_db=5)
    speech, noise = {"audio": "audio/speech-john-1.flac"}, {"generate": {"kind": "noise"}, "duration_s": 3}
    for sound, procedure, words in [
        (speech, {"kind": "data-sheet"}, "for the group delay"),
        (noise, {"kind": "speech-map"}, "needs speech"),
        (speech | {"noise": "audio/babble.flac", "snr_db": 0}, {"kind": "speech-map"}, "plays no `noise`"),
        (speech, {"kind": "speech-map", "more_audio": "audio/CREDITS.md"}, "cannot be read as audio"),
    ]:
        with pytest.raises(HearingAidError, match=words):
            make_scenario({"name": "a", "repeats": 1, "procedure": procedure} | sound, BUILT_IN, "a.toml")
