"""The figures of aids that are known on paper, in the simulator and through a sound card."""

import json
import shutil

import numpy as np
import pytest

from hearing_aid.records.folder import read_take_records, write_take_record
from hearing_aid.rigs.card import Card
from hearing_aid_scenarios import BUILT_IN
from support import known_box
from support.box_runs import BLOCK_MS, REAL_AID, SIMULATOR, allowed_error, found, on_paper, play
from support.instant_card import InstantCard
from support.known_aid import aid_table

COMPRESSOR = {"gain_db": 22, "ratio": 3, "attack_ms": 8, "release_ms": 120, "square_percent": 1}
SPEECH = 'audio = "speech.flac"\nrepeats = 1\n[procedure]\nkind = "speech-map"\nanalysed_s = 5\n'


def assert_as_on_paper(readings, expected):
    assert {id: readings[id] for id in expected} == {
        id: pytest.approx(value, abs=allowed_error(id, value)) for id, value in expected.items()
    }


def notes(item):
    return " ".join(item.notes)


def test_a_build_with_no_requests_is_measured_as_it_is_in_a_sealed_box(tmp_path):
    design = {"gain_db": 40, "limit_db_spl": 112, "square_percent": 3, "noise_db_spl": 15}
    item = play(tmp_path, aid_table("new", 'earmould = "open"', **design))
    assert_as_on_paper(found(item), on_paper(BLOCK_MS, **design))
    assert item.status == "no baseline"
    assert found(item).delay_ms == pytest.approx(BLOCK_MS + 2, abs=0.05)
    assert "could not be set to the reference test setting" in item.message
    assert found(item).attack_ms is None and found(item).bound_of_attack_ms == 1


def test_the_volume_is_turned_to_the_reference_test_setting(tmp_path):
    # This build also crashes when it is asked for a test program, which nobody has promised.
    design = {"gain_db": 45, "limit_db_spl": 110, "volume": "serves"}
    aid = aid_table("new", "test_box.full_on_volume_db = 3", **design)
    item = play(tmp_path, aid)
    readings = found(item)
    assert readings.hfa_full_on_gain_db == pytest.approx(48, abs=0.1)
    assert readings.reference_test_gain_db == pytest.approx(readings.hfa_ospl90_db_spl - 77, abs=1)
    assert (readings.reference_volume_db, item.notes) == (-9, ())
    probe_s = item.takes[2].duration_s
    assert sum(take.duration_s for take in item.takes) + 2 * probe_s < 60
    assert found(play(tmp_path, aid)) == readings  # This time all takes are stored.


def test_a_volume_that_does_nothing_is_named(tmp_path):
    item = play(tmp_path, aid_table("new", gain_db=45, limit_db_spl=110, volume="ignores"))
    assert found(item).reference_volume_db == 0
    assert "could not be set" in notes(item)


def test_a_frequency_shift_is_named_and_changes_no_figure(tmp_path):
    design = COMPRESSOR | {"shift_hz": 20}
    item = play(tmp_path, aid_table("new", **design))
    paper = on_paper(BLOCK_MS + 5, **design)
    # Its shifter delays the sound by 5 ms, but not the compressor's gain.
    assert_as_on_paper(found(item), paper | {id: paper[id] - 5 for id in ("attack_ms", "release_ms")})
    assert "frequency shift of 20 Hz" in notes(item)


def test_response_range_and_group_delay_follow_a_filter(tmp_path):
    pole = 0.95
    readings = found(play(tmp_path, aid_table("new", pole=pole, gain_db=35, noise_db_spl=-20)))

    def response(hz):
        return (1 - pole) / (1 - pole * np.exp(-2j * np.pi * np.asarray(hz) / 24_000))

    for hz, level_db_spl in readings.response_db_spl.items():
        assert level_db_spl == pytest.approx(95 + 20 * np.log10(abs(response(hz))), abs=0.1)
    for hz, delay_ms in readings.group_delay_ms.items():
        own_ms = 1000 * np.angle(response(hz - 0.5) / response(hz + 0.5)) / (2 * np.pi)
        assert delay_ms == pytest.approx(BLOCK_MS + 2 + own_ms, abs=0.05)
    assert (len(readings.response_db_spl), len(readings.group_delay_ms)) == (33, 15)
    assert (readings.bound_of_range_from_hz, readings.bound_of_range_to_hz) == (200, 8000)
    assert readings.equivalent_input_noise_db_spl is None  # The simulator's own noise is the greater.


@pytest.mark.parametrize("step", [0.01, 1])
def test_a_canceller_that_fights_tones_is_named_and_gives_no_figure(tmp_path, step):
    item = play(tmp_path, aid_table("new", "data_sheet.hfa_full_on_gain_db = 30", canceller_step=step))
    assert item.status == "invalid" and "feedback canceller" in item.message
    assert {gate.gate for gate in item.gates if gate.value is not None} <= {"delay", "group-delay"}


def test_in_its_test_program_the_aid_meets_its_data_sheet_with_no_baseline(tmp_path):
    more = 'test_box.program = "test"\ndata_sheet = {hfa_full_on_gain_db = 34.5, response_db_spl.3150 = 95.5}'
    assert play(tmp_path, aid_table("new", more, canceller_step=1)).verdict == "passed"
    item = play(tmp_path, aid_table("new", more.replace(".3150", ".1000"), canceller_step=1))
    assert item.message.startswith("data-sheet: test-box-data-sheet failed.")
    assert "at 1000 Hz is 90 dB SPL (limit: at least 91.5 dB SPL; the data sheet gives 95.5)" in item.message


def test_a_release_that_outlasts_the_step_has_no_value_until_the_tones_are_longer(tmp_path):
    design = {"gain_db": 20, "ratio": 2, "release_ms": 1500}
    item = play(tmp_path, aid_table("new", **design))
    assert found(item).release_ms is None and "raise `slowness`" in notes(item)
    shutil.rmtree(tmp_path / "run")
    item = play(tmp_path, aid_table("new", "test_box.slowness = 2", **design))
    assert_as_on_paper(found(item), on_paper(BLOCK_MS, **design))


def test_the_rigs_cap_holds(tmp_path):
    item = play(tmp_path, aid_table("new"), SIMULATOR + "max_level_db_spl = 85\n")
    assert item.verdict == "invalid" and "[too-loud]" in item.message


def test_speech_mapping_gives_a_compressor_more_gain_for_the_soft_parts(tmp_path):
    shutil.copy(BUILT_IN / "audio" / "speech-john-1.flac", tmp_path / "speech.flac")
    (tmp_path / "map.toml").write_text(SPEECH)
    readings = found(play(tmp_path, aid_table("new", **COMPRESSOR), scenario="map.toml"))
    assert readings.speech_p30_gain_db[500] > readings.speech_p99_gain_db[500] + 3
    assert readings.speech_p30_level_db_spl[500] < readings.speech_p99_level_db_spl[500]
    shutil.rmtree(tmp_path / "run")
    readings = found(play(tmp_path, aid_table("new", gain_db=20, noise_db_spl=0), scenario="map.toml"))
    for stem in ("speech", "speech_p30", "speech_p65", "speech_p99"):
        assert list(readings[f"{stem}_gain_db"].values()) == pytest.approx([20] * 15, abs=0.3)
    # At 1000 Hz, N3 has 40 dB HL and NAL-RP prescribes 19.65 dB.
    assert readings.threshold_db_spl[1000] == pytest.approx(40 - 12.5 + 23.6, abs=0.1)
    assert readings.speech_level_db_spl[1000] - readings.prescribed_level_db_spl[1000] == pytest.approx(
        0.35, abs=0.1
    )


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        card = InstantCard(known_box.KnownBox).plugged_in(patch)
        return known_box.calibrated(card, tmp_path_factory.mktemp("box"))


@pytest.fixture
def box(calibration, tmp_path, monkeypatch):
    shutil.copytree(calibration.parent, tmp_path / "calibration")
    monkeypatch.setenv("HEARING_AID_LOCKS", str(tmp_path / "locks"))
    return InstantCard(known_box.KnownBox).plugged_in(monkeypatch)


def test_an_uneven_loudspeaker_the_air_and_the_card_are_taken_out(box, tmp_path, monkeypatch):
    design = COMPRESSOR | {"noise_db_spl": 28}
    box.set(design=design, fault="turned")
    item = play(tmp_path, REAL_AID, known_box.rig_table(box))
    assert_as_on_paper(found(item), on_paper(**design))
    assert list(found(item).full_on_gain_db.values()) == pytest.approx([22] * 33, abs=0.3)
    # As in a replay, the takes are analysed again from their files.
    for take in read_take_records(tmp_path / "run", item.name):
        write_take_record(tmp_path / "run", item.name, take.model_copy(update={"measures": {}}))
    monkeypatch.delattr(Card, "exchange")
    again = found(play(tmp_path, REAL_AID, known_box.rig_table(box)))
    assert again.group_delay_ms == pytest.approx(found(item).group_delay_ms, abs=0.002)


@pytest.mark.parametrize(
    ("fault", "id", "nominal"),
    [("distorting", "thd_1600_percent", 0.5), ("noisy", "equivalent_input_noise_db_spl", 28)],
)
def test_what_the_rig_limits_is_a_bound_that_cannot_pass(box, tmp_path, fault, id, nominal):
    box.set(design={"gain_db": 20, "noise_db_spl": 28}, fault=fault)
    item = play(tmp_path, f"{REAL_AID}data_sheet.{id} = {nominal}\n", known_box.rig_table(box))
    assert found(item)[id] is None and found(item)[f"bound_of_{id}"] > nominal + 3
    assert item.status == "invalid" and "the measurement can show no more" in item.message


def test_response_files_are_taken_out_and_an_older_calibration_gives_a_bound(box, tmp_path):
    (tmp_path / "coupler.csv").write_text("hz,db\n100,4\n10000,4\n")
    (tmp_path / "microphone.csv").write_text("hz,db\n100,0\n3000,0\n4000,2\n10000,2\n")
    path = tmp_path / "calibration" / "bench.json"
    path.write_text(
        json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "noise_db_spl"})
    )
    box.set(design={"gain_db": 20})
    keys = 'responses = { left = "coupler.csv", reference_microphone = "microphone.csv" }'
    readings = found(play(tmp_path, REAL_AID, known_box.rig_table(box, keys)))
    assert [readings.full_on_gain_db[hz] for hz in (1000, 5000)] == pytest.approx([16, 18], abs=0.2)
    assert readings.equivalent_input_noise_db_spl is None


def test_a_real_rig_needs_a_reference_microphone(box, tmp_path, monkeypatch):
    box.write_calibration(tmp_path, witnesses=False)
    monkeypatch.setattr("hearing_aid.runs.rig_session.check_before_run", lambda rig: None)
    assert "[no-microphone]" in play(tmp_path, REAL_AID, known_box.rig_table(box, witnesses=False)).message
