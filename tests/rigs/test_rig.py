"""One contract for the simulated rig and the sound card, and what any rig refuses."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from hearing_aid.audio import Audio, pascal, rms
from hearing_aid.audio.stimulus import padded, pink_noise
from hearing_aid.errors import HearingAidError
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.records.movement import Movement
from hearing_aid.rigs.faults import REMEDIES, RigError
from hearing_aid.rigs.rig import open_rig
from support.needs import CHECKOUT
from support.rig_takes import N3, bursts, codes

CARD = {"host_api": "ASIO", "name": "Card"}
COMMAND = {"driver": "command", "version": ["v"]}


def simulator(aid=None, **keys):
    return open_rig("sim", RigSettings(simulated=True, **keys), aid or AidSetup(simulated={}), N3, Path())


@pytest.fixture
def simulated():
    with simulator() as rig:
        yield rig


def level_db_spl(take):
    return 20 * np.log10(rms(take.recording.samples[:, 0]) * take.full_scale_pa[0] / pascal(0))


@pytest.mark.parametrize("kind", ["simulated", "card_rig"])
def test_rig_contract(request, kind, simulated):
    rig = request.getfixturevalue(kind)
    assert (rig.record.problems, rig.record.simulated) == ((), kind == "simulated")
    movement = Movement(start_s=0.1, travel_s=0.1, hold_s=0.1)
    rig.set_volume(-15)
    take = rig.play(bursts(), [movement])
    assert codes(take) == []
    assert take.recording.channels == 2
    assert take.recording.duration_s >= take.stimulus.duration_s
    assert take.programme_s == pytest.approx((0.5, 1.3))
    (cue,) = take.cues
    assert cue.movement.start_s == pytest.approx(0.6)
    assert cue.given_s >= cue.movement.start_s
    assert level_db_spl(take) == pytest.approx(
        level_db_spl(simulated.play(bursts())) - (15 if kind == "card_rig" else 0), abs=2
    )


def test_a_seed_fixes_a_simulated_take(simulated):
    def played(seed):
        simulated.prepare(simulated.fitting)
        return simulated.play(bursts(), seed=seed).recording.sha256()

    assert played(1) == played(1) != played(2)


def test_the_simulated_rig_does_not_import_sounddevice():
    code = "import sys, hearing_aid.rigs.rig; sys.exit('sounddevice' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_aid_with_no_design_is_not_simulated_as_a_healthy_one():
    with simulator(AidSetup(firmware="2.0")) as rig:
        assert [one.code for one in rig.record.problems] == ["not-simulated"]


def test_a_howling_aid_passes_the_quick_check():
    design = {"gain_db": 40, "canceller": {"step": 0}, "modulation": {"enabled": False}}
    with simulator(AidSetup(simulated=design)) as rig:
        assert rig.record.problems == ()


def test_the_programme_is_ramped():
    stimulus, (start_s, end_s) = padded(Audio(np.ones(20_000), 20_000))
    programme = stimulus.samples[round(start_s * 20_000) - 1 : round(end_s * 20_000) + 1, 0]
    assert np.abs(np.diff(programme)).max() < 0.01
    assert programme[300:-300].min() == 1


def test_a_short_loud_sound_over_the_cap_is_refused():
    bang = Audio(np.pad(pink_noise(0.2, 88).samples[:, 0], 40_000), 20_000)
    with simulator(max_level_db_spl=85) as rig, pytest.raises(RigError, match="reaches 88 dB SPL"):
        rig.play(bang)


def test_a_movement_that_the_rig_cannot_make_is_refused(simulated):
    simulated.mover.objects = ["hand"]
    with pytest.raises(RigError, match="cannot move a hat"):
        simulated.play(bursts(), [Movement(object="hat", start_s=0)])
    simulated.mover = None
    with pytest.raises(RigError, match="cannot move a hand"):
        simulated.play(bursts(), [Movement(start_s=0)])


def test_the_padding_grows_for_a_countdown_and_for_a_movement_that_ends_late(simulated):
    simulated.mover.notice_s = 3
    take = simulated.play(bursts(), [Movement(start_s=0.5)])
    assert take.cues[0].movement.start_s == pytest.approx(3)
    assert take.stimulus.duration_s == pytest.approx(take.cues[0].movement.end_s)
    assert codes(take) == []


def test_a_late_or_failed_movement_spoils_the_take(simulated):
    def jam(movement, wait_until):
        raise RigError("driver-failed", "Jammed.")

    for move, code in [(lambda movement, _: movement.start_s + 0.3, "late-cue"), (jam, "driver-failed")]:
        simulated.mover.move = move
        assert codes(simulated.play(bursts(), [Movement(start_s=0)])) == [code]


@pytest.mark.parametrize(
    ("reported", "expected"), [("2.0", "2.0.1"), ("2.0.1", "2.0"), ("", "2.0"), ("2.0", None)]
)
def test_wrong_firmware_is_a_problem_of_the_run(instant, tmp_path, reported, expected):
    instant.write_calibration(tmp_path)
    control = {
        "driver": "command",
        "settle_s": 0,
        "version": [sys.executable, "-S", "-c", f"print({reported!r})"],
    }
    settings = RigSettings(card=instant.settings().card, aid_control=control)
    with open_rig("bench", settings, AidSetup(firmware=expected), N3, tmp_path) as rig:
        assert [one.code for one in rig.record.problems] == ["wrong-firmware"]
        assert rig.record.identity.source == "read back"


def test_real_aids_leave_their_program_only_if_they_can_be_brought_back(card_rig):
    with pytest.raises(HearingAidError, match="a `program` to return to"):
        card_rig.restart_aids("canceller-off")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({}, "give a `card`"),
        ({"simulated": True, "card": CARD}, "simulated rig has no"),
        ({"card": CARD | {"right": 1}}, "channel of its own"),
        ({"card": CARD | {"left": 0}}, "greater than or equal to 1"),
        ({"card": CARD, "max_level_db_spl": 130}, "less than or equal to 120"),
        ({"card": CARD, "aid_control": {"driver": "command"}}, "needs `version`"),
        ({"card": CARD, "aid_control": {"version": ["tool"]}}, "set `driver`"),
        ({"card": CARD, "aid_control": {"driver": "command", "version": "tool -v"}}, "argument list"),
        (
            {"card": CARD, "aid_control": {"driver": "command", "version": ["v"], "mute": ["m"]}},
            "both `mute`",
        ),
        ({"card": CARD, "movement": {"driver": "command", "move": ["r", "{side}"]}}, "{side}.*{ear}"),
        ({"card": CARD, "movement": {"driver": "command", "move": ["r"]}}, "must pass on {ear}"),
        (
            {"card": CARD, "movement": {"driver": "command", "move": ["{ear}"], "objects": ["hand", "hat"]}},
            "must pass on {object}",
        ),
        (
            {"card": CARD, "aid_control": {"driver": "command", "version": ["v"], "volume": ["volume", "0"]}},
            "must pass on {volume_db}",
        ),
        ({"card": CARD, "aid_control": COMMAND | {"fit": ["fit"]}}, "must pass on {fitting}"),
        ({"card": CARD, "aid_control": COMMAND | {"fit": ["{audiogram}"]}}, "must pass on {ear}"),
        (
            {"card": CARD, "aid_control": {"port": "COM3"}, "movement": {"port": "com3", "baud": 9600}},
            "the same `baud`",
        ),
        ({"card": CARD, "movement": {"driver": "serial", "move": "M"}}, "needs `port`"),
        ({"card": CARD, "movement": {"driver": "serial", "port": "COM3", "move": ["M"]}}, "one line"),
    ],
)
def test_a_table_that_cannot_work_is_refused(table, words):
    with pytest.raises(ValidationError, match=words):
        RigSettings(**table)


def test_the_guide_lists_every_fault():
    guide = (CHECKOUT / "docs" / "rig.md").read_text(encoding="utf-8")
    assert [code for code in REMEDIES if f"| `{code}` |" not in guide] == []
