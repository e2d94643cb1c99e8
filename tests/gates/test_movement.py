import pytest

from hearing_aid.alignment import Alignment
from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.disturbance import disturbances
from hearing_aid.audio.events import EARS
from hearing_aid.gates.movement import LEAST_DISTURBANCE, missed_movements, unreliable_movements
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Channel, Cue
from hearing_aid.records.take import Take
from hearing_aid.simulator.takes import simulate
from support.judged import alpha, howl, item, judged, moved, store_in, take, write
from support.takes import FITTING, voice

PROVOKED, STILL = moved(howl(1.2, 0.2), alpha(1.4, 0.6)), moved(disturbance=1.2)
HANDS = [Movement(ear="left", start_s=0.5, hold_s=0.5), Movement(ear="right", start_s=3.5, hold_s=0.5)]
FAST = AidDesign(canceller=Canceller(step=0.04, shift_hz=25), modulation=Modulation(enabled=False))


@pytest.mark.parametrize("takes", [[STILL] * 3, [STILL, PROVOKED, STILL], [STILL]])
def test_a_hand_that_never_came_is_not_better_firmware(judge, takes):
    result = judge([PROVOKED] * 3, takes)
    assert result.verdict == "invalid"
    assert result.message.startswith("movement: ") and "the hand came at 1 s" in result.message
    assert not any(gate.improved for gate in result.gates)


@pytest.mark.parametrize(
    "takes",
    [[moved(disturbance=3)] * 3, [moved(alpha(1.4, 0.4), disturbance=1.2)] * 3, [PROVOKED, STILL, PROVOKED]],
    ids=["felt", "provoked", "one take"],
)
def test_artefacts_may_vanish_where_nothing_speaks_against_the_hand(judge, takes):
    assert judge([PROVOKED] * 3, takes).verdict == "passed"


def test_a_restless_aid_can_hide_a_movement_in_a_first_run():
    def takes(departure_db):
        one = moved(disturbance=1.2)
        measures = {
            ear: {**readings, "added_sound_db": departure_db} for ear, readings in one.measures.items()
        }
        return [one.model_copy(update={"measures": measures})] * 3

    assert [one.outcome for one in missed_movements(takes(1.0), None)] == ["invalid"]
    assert [one.outcome for one in missed_movements(takes(9.0), None)] == ["not applicable"]
    assert unreliable_movements([moved()] * 9 + takes(9.0)) == (0,)
    assert unreliable_movements([moved()] * 9 + takes(1.0)) == ()


def test_a_robot_that_was_stuck_for_the_baseline_too_is_no_pass_unless_someone_vouched(judge, tmp_path):
    assert judge([STILL] * 3, [STILL] * 3).message.startswith("movement: ")
    write(store_in(tmp_path), [STILL] * 3, unseen_movements=(0,))
    assert judged(item([STILL] * 3), store_in(tmp_path)).verdict == "passed"


def test_lost_gain_does_not_hide_a_stuck_robot(judge):
    weak = STILL.model_copy(update={"measures": take(gain_db=5).measures})
    result = judge([PROVOKED] * 3, [weak] * 3)
    assert result.message.startswith("gain: ")
    assert [one.outcome for one in result.gates if one.gate == "movement"] == ["invalid"]


@pytest.mark.parametrize(("before", "outcome"), [(PROVOKED, "invalid"), (STILL, "not applicable")])
def test_with_no_disturbance_to_measure_only_artefacts_tell(judge, before, outcome):
    gates = judge([before] * 3, [STILL.model_copy(update={"disturbances": ()})] * 3).gates
    assert [one.outcome for one in gates if one.gate == "movement"] == [outcome]


def played(aid, movements, programme_s=(0, 6)):
    recording = simulate(voice(), aid, FITTING, movements, 0, label=False).recording
    cues = tuple(Cue(movement=one, given_s=one.start_s) for one in HANDS)
    take = Take(
        recording, dict.fromkeys(EARS, Channel(full_scale_pa=1, coupler="flat")), voice(), programme_s, cues
    )
    return AlignedTake(take, Fitting.of("N3"), dict.fromkeys(EARS, Alignment(0.007, 0, 1)))


@pytest.mark.parametrize("aid", [AidDesign(), FAST], ids=["v2", "a fast canceller"])
@pytest.mark.parametrize("came", [(True, True), (True, False), (False, False)])
def test_the_ears_show_which_hand_came(aid, came):
    found = disturbances(played(aid, [hand for hand, there in zip(HANDS, came, strict=True) if there]))
    assert tuple(one > LEAST_DISTURBANCE for one in found) == came


def test_with_too_little_rest_nothing_is_claimed():
    assert disturbances(played(AidDesign(), [], (0.5, 2.2))) == ()
