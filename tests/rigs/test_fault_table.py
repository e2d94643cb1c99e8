"""Faults made on the virtual card, in real time, through sounddevice."""

from dataclasses import replace

import pytest

from hearing_aid.audio import Audio
from hearing_aid.audio.events import Event
from hearing_aid.procedures.rig_check import check_before_run
from hearing_aid.project.rigs import AidSetup
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import open_rig
from support.rig_takes import N3, bursts, codes, ears_alone, problems

MID_TAKE = {"at_s": 0.6}
HOWLING = {"gain_db": 25, "canceller": {"step": 0}, "modulation": {"enabled": False}}
VALID, UNSURE = None, "depends on how much of the programme it covers"
# The state of the bench; the cause named with a reference microphone and loopback, and from the ears alone.
FAULTS = {
    "one ear silent": ({"fault": "left-unplugged"}, "silent", "silent"),
    "both ears silent": ({"fault": "ears-muted"}, "silent", "silent"),
    "unpowered aid": ({"design": {"dead_ears": ["right"]}}, "not-amplified", "not-amplified"),
    "aid dies": ({"fault": "aid-dies", **MID_TAKE}, "aid-stopped", "aid-stopped"),
    "aid reboots": ({"fault": "aid-dies", "at_s": 0.45, "for_s": 0.5}, "aid-stopped", "aid-stopped"),
    "wired through": ({"fault": "wired-through"}, "wired-through", "wired-through"),
    "one ear on both channels": ({"fault": "duplicated"}, "duplicated-ears", "duplicated-ears"),
    "wrong stimulus": ({"fault": "wrong-stimulus", "at_s": 0}, "wrong-stimulus", "wrong-stimulus"),
    "loudspeaker off": ({"fault": "loudspeaker-off"}, "wrong-level", "silent"),
    "stimulus 10 dB low": ({"fault": "stimulus-low"}, "wrong-level", VALID),
    "block dropped": ({"fault": "block-dropped", **MID_TAKE}, "dropout", "dropout"),
    "256 samples dropped": ({"fault": "block-partly-dropped", **MID_TAKE}, "dropout", "dropout"),
    "block repeated": ({"fault": "block-repeated", **MID_TAKE}, "dropout", "dropout"),
    "block overwritten": ({"fault": "block-stale", **MID_TAKE}, "dropout", "dropout"),
    "block blank": ({"fault": "block-blank", **MID_TAKE}, "dropout", "dropout"),
    "NaN": ({"fault": "block-nan", **MID_TAKE}, "non-finite", "non-finite"),
    "clipped": ({"fault": "ear-gain"}, "clipped", "clipped"),
    "room noise": ({"fault": "room-noise", "at_s": 0.4, "for_s": 0.2}, "room-noise", UNSURE),
}
PROVEN = {"wrong-stimulus", "wrong-level", "dropout", "non-finite", "room-noise"}


@pytest.mark.parametrize(("state", "witnessed", "unwitnessed"), FAULTS.values(), ids=FAULTS)
def test_each_fault_is_named_and_only_a_proven_one_is_retried(card, card_rig, state, witnessed, unwitnessed):
    card.set(**state)
    take = card_rig.play(bursts())
    assert {(one.code, one.proven_rig_fault) for one in problems(take)} == {(witnessed, witnessed in PROVEN)}
    if unwitnessed is not UNSURE:
        assert {(one.code, one.proven_rig_fault) for one in problems(ears_alone(take))} == (
            {(unwitnessed, unwitnessed == "non-finite")} if unwitnessed else set()
        )


def test_a_healthy_take_is_valid_until_it_is_cut(card, card_rig):
    card.set()
    take = card_rig.play(bursts())
    assert codes(take) == codes(ears_alone(take)) == []
    for kept_s in (0, 1, 1.6):
        cut = Audio(take.recording.samples[: round(kept_s * 48_000)], 48_000)
        assert codes(replace(ears_alone(take), recording=cut)) == ["cut"]


def test_a_howl_that_clips_the_input_throughout_is_left_to_the_gates(card, card_rig):
    card.set(design=HOWLING, fault="ear-gain")
    take = card_rig.play(bursts())
    assert (abs(take.recording.samples) >= 1).mean() > 0.5
    assert codes(take, [Event("howl", None, 0.2, take.recording.duration_s)]) == []


def test_swapped_ears_fail_the_quick_check(card, card_rig, tmp_path):
    card_rig.audio.close()
    card.set(fault="swapped")
    card.write_calibration(tmp_path)
    with open_rig("bench", card.settings(), AidSetup(firmware="2.0"), N3, tmp_path) as rig:
        check_before_run(rig)
        assert [one.code for one in rig.record.problems] == ["swapped-ears"]
        assert "JACK" in rig.record.card
        with pytest.raises(RigError, match="Muting the right aid"):
            rig.play(bursts())
    assert card.state["muted"] == []


def test_a_killed_server_is_a_proven_fault_and_the_rig_recovers_when_it_is_back(card, card_rig):
    def kill(wait_until):
        wait_until(0.2)
        card.jackd.kill()

    card.set()
    with pytest.raises(RigError) as stalled:
        card_rig.audio.play(bursts(3), 0, [kill])
    with pytest.raises(RigError) as missing:
        card_rig.play(bursts())
    assert (stalled.value.problem.code, stalled.value.problem.proven_rig_fault) == ("card-stalled", True)
    assert missing.value.problem.code == "card-missing"
    card.stop()
    card.start()
    assert codes(card_rig.play(bursts())) == []
