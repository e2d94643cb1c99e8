import pytest

from hearing_aid.alignment import Alignment
from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.disturbance import disturbances
from hearing_aid.audio.events import EARS
from hearing_aid.gates.movement import LEAST_DISTURBANCE
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Channel, Cue
from hearing_aid.records.take import Take
from hearing_aid.simulator.bench import simulate
from support.judged import alpha, howl, moved, take
from support.takes import FITTING, voice

PROVOKED, STILL = moved(howl(1.2, 0.2), alpha(1.4, 0.6)), moved(disturbance=1.2)
HANDS = [Movement(ear="left", start_s=0.5, hold_s=0.5), Movement(ear="right", start_s=3.5, hold_s=0.5)]
FAST = AidDesign(canceller=Canceller(step=0.04, shift_hz=25), modulation=Modulation(enabled=False))


@pytest.mark.parametrize("takes", [[STILL] * 3, [STILL, PROVOKED, STILL], [STILL]])
def test_a_hand_that_never_came_is_not_better_firmware(judge, takes):
    judged = judge([PROVOKED] * 3, takes)
    assert judged.verdict == "invalid"
    assert judged.message.startswith("movement: ") and "the hand came at 1 s" in judged.message
    assert not any(gate.improved for gate in judged.gates)


@pytest.mark.parametrize(
    ("baseline", "takes"),
    [
        ([PROVOKED] * 3, [moved(disturbance=3)] * 3),
        ([PROVOKED] * 3, [moved(alpha(1.4, 0.4), disturbance=1.2)] * 3),
        ([PROVOKED] * 3, [PROVOKED, STILL, PROVOKED]),
        ([PROVOKED, PROVOKED, STILL], [STILL] * 3),
        ([moved(alpha(0, 4))] * 3, [STILL] * 3),
        ([moved(alpha(1.4, 0.6, "right"))] * 3, [STILL] * 3),
        ([take(alpha(1.4, 0.6))] * 3, [STILL] * 3),
    ],
    ids=["felt", "provoked", "one take", "erratic", "always there", "other ear", "no cues"],
)
def test_artefacts_may_vanish_where_nothing_speaks_against_the_hand(judge, baseline, takes):
    assert judge(baseline, takes).verdict == "passed"


def test_lost_gain_is_not_blamed_on_the_robot(judge):
    weak = STILL.model_copy(update={"measures": take(gain_db=5).measures})
    assert {gate.gate for gate in judge([PROVOKED] * 3, [weak] * 3).gates if gate.cause == "rig"} == set()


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
