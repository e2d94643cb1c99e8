"""`rig calibrate` and `rig check`, with a user who does each task on the bench."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from hearing_aid.audio import Audio, pascal, rms
from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.errors import HearingAidError
from hearing_aid.project.rigs import AidSetup
from hearing_aid.rigs.calibration import read_calibration
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import open_rig
from hearing_aid_cli.main import app
from support.rig_takes import N3
from support.virtual_card import FULL_SCALE_PA, OUTPUT_PA, VirtualCard


@pytest.fixture
def rig_command(tmp_path, monkeypatch):
    def run(card, *arguments, witnesses=True, forgets=None, keys=""):
        toml = card.rig_toml(witnesses=witnesses, keys=keys)
        if type(card) is not VirtualCard:  # No process serves its requests, so the user mutes the aids.
            toml = toml.split("[rigs.bench.aid_control]")[0]
            toml += '[rigs.bench.aid_control]\ndriver = "command"\nversion = ["unused"]'
        (tmp_path / "hearing-aid.toml").write_text(toml)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("HEARING_AID_LOCKS", str(tmp_path / "locks"))
        monkeypatch.setattr("builtins.input", lambda prompt: card.do_task(prompt, forgets))
        return CliRunner().invoke(app, ["rig", *arguments], catch_exceptions=False)

    return run


def stored(card, root, witnesses=True):
    return read_calibration(root / "calibration" / "bench.json", card.settings(witnesses).card)


def test_calibration_on_the_virtual_card_finds_its_true_scales(card, rig_command, tmp_path):
    card.set()
    assert "valid until" in rig_command(card, "calibrate").output
    calibration = stored(card, tmp_path)
    exact = card.write_calibration(tmp_path / "exact")
    assert calibration.full_scale_pa == pytest.approx(FULL_SCALE_PA, rel=0.01)
    assert calibration.output_pa == pytest.approx(OUTPUT_PA, rel=0.01)
    assert calibration.latency_s == pytest.approx(exact.latency_s, abs=0.002)
    for ear in ("left", "right"):
        assert calibration.unaided_db[ear][:7] == pytest.approx(exact.unaided_db[ear][:7], abs=3)
    assert (calibration.expires - calibration.made).days == 30


def test_with_no_reference_microphone_the_open_ears_give_the_level(instant, rig_command, tmp_path):
    rig_command(instant, "calibrate", witnesses=False)
    assert stored(instant, tmp_path, witnesses=False).output_pa == pytest.approx(OUTPUT_PA, rel=0.04)


@pytest.mark.parametrize("hz", [500, 4000])
def test_a_loudspeaker_that_is_not_flat_plays_any_sound_at_its_level(instant, rig_command, tmp_path, hz):
    instant.set(fault="dull-loudspeaker")
    rig_command(instant, "calibrate")
    with open_rig("bench", instant.settings(), None, N3, tmp_path) as rig:
        take = rig.play(Audio(np.sin(2 * np.pi * hz * np.arange(20_000) / 20_000), 20_000).at_level(70))
    assert rms(take.witnesses.microphone.samples[36_000:72_000]) == pytest.approx(pascal(70), rel=0.06)


@pytest.mark.parametrize(
    ("fault", "forgets", "words"),
    [
        ("swapped", None, "heard on input 2, not on the left ear"),
        ("duplicated", None, "as loud on input 2"),
        ("ears-muted", None, "No steady tone on the left ear"),
        ("ear-gain", None, "clips the left ear"),
        (None, "on the left ear", "No steady tone on the left ear"),
        (None, "switched off", "sounds the same with the aid as without"),
    ],
)
def test_a_mistake_in_calibration_is_named_and_stores_nothing(
    instant, rig_command, tmp_path, fault, forgets, words
):
    instant.set(fault=fault, muted=["left", "right"])
    with pytest.raises(HearingAidError, match=words):
        rig_command(instant, "calibrate", witnesses=False, forgets=forgets)
    assert not (tmp_path / "calibration").exists()


def test_aids_left_on_are_noticed(instant, rig_command):
    with pytest.raises(HearingAidError, match="left ear amplifies"):
        rig_command(instant, "calibrate", forgets="switched off")


def test_a_loopback_that_is_not_wired_is_noticed(instant, rig_command):
    instant.set(fault="loopback-unplugged")
    with pytest.raises(HearingAidError, match="Wire output 2 to input 4"):
        rig_command(instant, "calibrate")


def test_a_latency_that_the_padding_cannot_hold_is_refused(instant, rig_command, monkeypatch):
    monkeypatch.setattr("hearing_aid.rigs.calibrating.LONGEST_LATENCY_S", 0.05)
    with pytest.raises(HearingAidError, match="smaller `buffer_ms`"):
        rig_command(instant, "calibrate")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[rigs.a]\nsimulated = true", "needs no calibration"),
        ("".join(f'[rigs.{name}]\nsimulated = true\ngroup = "g"\n' for name in "ab"), "Name the rig: a, b"),
        (VirtualCard("none").rig_toml(), "needs a person"),
    ],
    ids=["simulated", "two rigs", "no input"],
)
def test_calibrate_refuses_what_it_cannot_do(instant, tmp_path, monkeypatch, config, words):
    (tmp_path / "hearing-aid.toml").write_text(config)
    monkeypatch.chdir(tmp_path)
    assert words in str(CliRunner().invoke(app, ["rig", "calibrate"]).exception)


def test_one_noise_does_not_fail_the_quick_check(instant, rig_command, tmp_path):
    instant.set(fault="room-noise", at_s=0.5, for_s=0.2)
    instant.write_calibration(tmp_path)
    assert rig_command(instant, "check", "--quick").exit_code == 0
    assert len(instant.peaks) == 2


def test_the_quick_check_is_not_ok_with_the_aids_off(instant, rig_command, tmp_path):
    instant.set(muted=["left", "right"])
    instant.write_calibration(tmp_path)
    result = rig_command(instant, "check", "--quick")
    assert (result.exit_code, "not-amplified" in result.output) == (1, True)


def test_a_loudspeaker_that_is_not_heard_is_never_driven_hard(instant, rig_command):
    instant.set(fault="loudspeaker-off")
    with pytest.raises(HearingAidError, match="does not hear the loudspeaker"):
        rig_command(instant, "calibrate")
    assert 0 < max(instant.peaks) < 0.05


@pytest.mark.parametrize(
    ("edit", "code", "words"),
    [
        (None, "uncalibrated", "no calibration"),
        (lambda file: file | {"expires": "2020-01-31T00:00:00Z"}, "calibration-expired", "2020-01-31"),
        (lambda file: file | {"format_version": 3}, "uncalibrated", "format version 3"),
        (lambda file: file | {"unaided_db": {}}, "uncalibrated", "no figures for the input `left`"),
        (lambda file: file | {"full_scale_pa": {}}, "uncalibrated", "no figures for the input"),
        (lambda file: file | {"output_pa": 0}, "uncalibrated", "damaged"),
        (lambda file: file | {"card": file["card"] | {"left": 5}}, "uncalibrated", "left changed"),
        (lambda file: file | {"card": file["card"] | {"name": "other"}}, "uncalibrated", "name changed"),
    ],
)
def test_without_a_good_calibration_nothing_is_played(instant, tmp_path, edit, code, words):
    if edit:
        instant.write_calibration(tmp_path)
        path = tmp_path / "calibration" / "bench.json"
        path.write_text(json.dumps(edit(json.loads(path.read_text()))))
    with open_rig("bench", instant.settings(), AidSetup(), N3, tmp_path) as rig:
        assert [one.code for one in rig.record.problems] == [code]
        with pytest.raises(RigError, match=words):
            rig.play(pink_noise(1, 65))
    assert instant.peaks == []


def test_a_calibration_outlasts_another_usb_port(instant, tmp_path):
    calibration = instant.write_calibration(tmp_path)
    then, now = (calibration.card.model_copy(update={"name": f"Line ({port}USB)"}) for port in ("", "4- "))
    (path := tmp_path / "then.json").write_text(
        calibration.model_copy(update={"card": then}).model_dump_json()
    )
    assert read_calibration(path, now).card == then


def test_a_level_that_would_clip_the_output_is_refused(instant, tmp_path):
    instant.write_calibration(tmp_path)
    with (
        open_rig("bench", instant.settings(keys="max_level_db_spl = 120"), None, N3, tmp_path) as rig,
        pytest.raises(RigError, match="over the card's full scale"),
    ):
        rig.play(pink_noise(1, 105))
    assert instant.peaks == []


@pytest.mark.parametrize(
    ("fault", "failing"),
    [
        (None, []),
        ("swapped", ["ears"]),
        ("duplicated", ["routing"]),
        ("crosstalk", ["crosstalk"]),
        ("limiter", ["linearity"]),
        ("ear-hum", ["noise"]),
    ],
)
def test_rig_check_says_what_to_fix(instant, rig_command, tmp_path, fault, failing):
    instant.set(fault=fault)
    instant.write_calibration(tmp_path, witnesses=False)
    result = rig_command(instant, "check", witnesses=False)
    lines = result.output.splitlines()
    assert [line.split()[1] for line in lines if line.startswith("FAIL")] == failing
    assert result.exit_code == len(failing)
    assert fault == "duplicated" or instant.state["muted"] == []


def test_rig_check_notices_grown_latency(instant, rig_command, tmp_path):
    calibration = instant.write_calibration(tmp_path, witnesses=False).model_copy(update={"latency_s": -0.03})
    (tmp_path / "calibration" / "bench.json").write_text(calibration.model_dump_json())
    assert "FAIL latency" in rig_command(instant, "check", witnesses=False).output


def test_the_quick_check_finds_a_turned_amplifier(instant, rig_command, tmp_path):
    instant.set(fault="stimulus-low")
    instant.write_calibration(tmp_path)
    result = rig_command(instant, "check", "--quick")
    assert (result.exit_code, "-10.0 dB" in result.output) == (1, True)


def test_a_calibration_of_version_1_opens_whole(instant):
    path = Path(__file__).with_name("calibration-version-1.json")
    old, calibration = json.loads(path.read_text()), read_calibration(path, instant.settings().card)
    new = calibration.model_dump(mode="json")
    assert (old.pop("format_version"), new["format_version"]) == (1, 2)
    assert new["unaided_db"] == dict(zip(("left", "right"), old.pop("unaided_db"), strict=True))
    assert old.pop("card").items() <= new["card"].items()
    assert old.items() <= new.items()


@pytest.mark.parametrize(("ear", "witnesses"), [("left", True), ("right", False)])
def test_a_rig_with_one_ear_calibrates_checks_and_plays(instant, rig_command, tmp_path, ear, witnesses):
    keys = f'ears = ["{ear}"]\ncoupler = "flat"'
    calibrating = rig_command(instant, "calibrate", witnesses=witnesses, keys=keys).output
    assert re.findall(r"(\w+) ear clips", calibrating) == [ear]
    instant.change(muted=[])
    check = rig_command(instant, "check", witnesses=witnesses, keys=keys)
    assert check.exit_code == 0, check.output
    assert re.findall(r"- +(\w+) +not applicable", check.output) == ["ears", "crosstalk"]
    with open_rig("bench", instant.settings(witnesses, keys), None, N3, tmp_path) as rig:
        take = rig.play(pink_noise(1, 65))
    assert (take.ears, take.recording.channels, take.channels[ear].coupler) == ((ear,), 1, "flat")
    assert take.full_scale_pa == pytest.approx([FULL_SCALE_PA[ear]], rel=0.01)

    instant.change(muted=[ear])
    assert "not-amplified" in rig_command(instant, "check", witnesses=witnesses, keys=keys).output
    with open_rig("bench", instant.settings(witnesses), None, N3, tmp_path) as both:
        assert [one.code for one in both.record.problems] == ["uncalibrated"]


def test_crosstalk_that_leaked_sound_would_hide_is_not_called_ok(instant, rig_command, tmp_path):
    instant.write_calibration(tmp_path, witnesses=False)
    clear = rig_command(instant, "check", witnesses=False).output
    assert int(re.search(r"ok +crosstalk +none above (-\d+) dB", clear)[1]) <= -30
    instant.set(audiograms=["N2", "N2"], design={"gain_db": -20})
    hidden = rig_command(instant, "check", witnesses=False).output
    assert re.search(r"- +crosstalk +not measured to its limit of -30 dB", hidden), hidden
