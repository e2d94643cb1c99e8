"""Procedures on the simulated rig. The detector is a stand-in, so that nothing rests on its weights."""

import shutil
from itertools import pairwise
from unittest.mock import Mock

import pytest

from hearing_aid.analysis.measures.recovery import RECOVERY
from hearing_aid.audio.events import EARS, Event
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.procedures.volume import Listening
from hearing_aid.project.config import load_project
from hearing_aid.project.design import AidDesign
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.movement import Movement
from hearing_aid.records.quantities import Readings
from hearing_aid.records.run import Channel, Cue
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.simulated import Simulator
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import Runner
from hearing_aid.simulator.takes import analytic_stable_gain_db
from hearing_aid_models.volume.learner import load_learner
from hearing_aid_scenarios import BUILT_IN

SPEECH = 'audio = "speech.flac"\nduration_s = 1.2\nlevel_db_spl = 55\ntags = "speech"\n'
STABLE_GAIN = SPEECH + '[procedure]\nkind = "stable-gain"\nstart_db = -2\nmost_db = 10\n'
BOTH_PROGRAMS = STABLE_GAIN + 'canceller_off_program = "canceller-off"'
VOLUME = SPEECH + '[procedure]\nkind = "volume"\nnoises = "babble.flac"\nlevels_db_spl = [55, 85]\n'
LEARNING = VOLUME.replace('"volume"', '"self-learning"') + "days = 3\n"
ENTRAINMENT = 'audio = "flute.flac"\nlevel_db_spl = 70\n[procedure]\nkind = "entrainment"'


@pytest.fixture
def run(tmp_path):
    for name, source in (("speech", "speech-cori-3"), ("babble", "babble"), ("flute", "flute")):
        shutil.copy(BUILT_IN / "audio" / f"{source}.flac", tmp_path / f"{name}.flac")

    def run(scenario, design="", *, audiogram="N3", events=(), rigs=("bench",), folder="run"):
        (tmp_path / "test.toml").write_text(scenario)
        (tmp_path / "hearing-aid.toml").write_text(
            'scenarios = ["test.toml"]\nrepeats = 1\nrigs.bench.simulated = true\n'
            f'[aids.new]\naudiogram = "{audiogram}"\nsimulated = {{ {design} }}'
        )
        project = load_project(tmp_path / "hearing-aid.toml")
        scenarios = load_scenarios(project, BUILT_IN)
        replayed = (
            None
            if rigs
            else Mock(simulated=True, rig_group="bench", rig_ears=EARS, coupler="flat", acoustics="")
        )
        plan = Plan(project, project.aid("new"), scenarios, rigs, 0, replayed)
        detector = Mock(["sha256", "detect"], sha256="stand-in", detect=lambda *_: list(events))
        journal = Mock(folder=tmp_path / folder, run_folder=tmp_path / folder)
        runner = Runner(plan, detector, journal, load_learner)
        try:
            return runner.run_case(plan.cases[0])
        finally:
            runner.close()

    return run


def found(item, ear="left"):
    (take,) = item.judged_takes
    return take.measures[ear]


def failed(item):
    return {gate.gate for gate in item.gates if gate.outcome == "failed"}


@pytest.mark.parametrize(("audiogram", "gain_db"), [("N3", 0), ("S2", 2.3)])
def test_stable_gain_is_within_a_decibel_of_the_analytic_value(run, audiogram, gain_db):
    item = run(BOTH_PROGRAMS, f"gain_db = {gain_db}", audiogram=audiogram)
    design, seed = AidDesign(gain_db=gain_db), item.takes[0].seed
    for ear in EARS:
        analytic_db = analytic_stable_gain_db(design, STANDARD_AUDIOGRAMS[audiogram], ear, seed)
        gains = found(item, ear)
        assert gains.maximum_stable_gain_db == 10
        assert gains.stable_gain_without_canceller_db == pytest.approx(analytic_db, abs=1)
        assert gains.added_stable_gain_db == pytest.approx(10 - analytic_db, abs=1)


def test_the_volume_comes_down_after_every_step_and_a_replay_needs_no_rig(run, monkeypatch):
    volumes_db, set_volume = [], Simulator.set_volume
    monkeypatch.setattr(Simulator, "set_volume", lambda aid, db: (volumes_db.append(db), set_volume(aid, db)))
    item = run(BOTH_PROGRAMS, "canceller.step = 0, canceller.shift_hz = 0, modulation.enabled = false")
    assert all(after == -2 for before, after in pairwise(volumes_db) if before > 0)
    assert volumes_db[-1] == 0
    assert failed(item) == {"stable gain"} and "added stable gain" in item.message
    assert found(run(BOTH_PROGRAMS, rigs=())) == found(item)


def test_an_aid_that_ignores_the_volume_earns_no_stable_gain(run, monkeypatch):
    monkeypatch.setattr(Simulator, "set_volume", lambda aid, db: None)
    assert failed(run(STABLE_GAIN)) == {"stable gain"}


def test_an_aid_that_is_not_stable_at_the_start_has_no_stable_gain(run):
    heard = run(STABLE_GAIN, events=[Event("alpha", "right", 0.5, 1.3)])
    unheard = run(BOTH_PROGRAMS.replace("most_db = 10", "most_db = 1"), "gain_db = 10", folder="other")
    for item in (heard, unheard):
        assert item.verdict == "invalid" and "Lower `start_db`" in item.message


def test_the_search_is_left_out_of_the_terminals_figures(run):
    item = run(BOTH_PROGRAMS)
    assert [take.leading for take in item.takes] == [True] * (len(item.takes) - 1) + [False]
    assert item.judged_takes == [item.takes[-1]]


def test_an_error_does_not_leave_the_canceller_off(run, monkeypatch):
    aids, play = [], Simulator.play

    def play_until_canceller_is_off(aid, *arguments):
        aids.append(aid)
        if aid._program:
            raise RigError("card-stalled", "Planted.")
        return play(aid, *arguments)

    monkeypatch.setattr(Simulator, "play", play_until_canceller_is_off)
    assert run(BOTH_PROGRAMS).verdict == "invalid"
    assert (aids[-1]._program, aids[-1].volume_db) == (None, 0)


def test_entrainment_shows_without_a_frequency_shift(run):
    assert found(run(ENTRAINMENT)).entrainment_db == -30
    assert "entrainment" in failed(
        run(ENTRAINMENT, "canceller = { shift_hz = 0, step = 0.1 }", folder="other")
    )


def test_recovery_time_is_the_howl_that_follows_each_movement():
    cues = [Cue(movement=Movement(start_s=at, ear=ear), given_s=at) for at, ear in ((1, "both"), (4, "left"))]
    spans = [("howl", "left", 0.1, 0.3), ("howl", "left", 3.1, 3.3), ("howl", "left", 4.5, 4.6)]
    spans += [("alpha", "left", 3.3, 4.4), ("howl", None, 6.0, 6.5)]
    take = Mock(take=Mock(cues=cues), lag_s=lambda ear: 2, events=[Event(*span) for span in spans])
    times = {ear: list(RECOVERY.read(take, ear)["recovery_time_s"].values()) for ear in EARS}
    assert times == {"left": [0.3, 0.5], "right": [0.5]}


def test_a_howl_that_lasts_as_long_as_the_hand_fails_on_recovery(run):
    scenario = 'audio = "flute.flac"\nmovements = [{ start_s = 0.5 }]\nprocedure.kind = "recovery"'
    assert "recovery" in failed(run(scenario, events=[Event("howl", "left", 1.2, 2.15)]))


def test_less_gain_is_further_from_the_preference_for_soft_speech(run):
    fitted, quiet = found(run(VOLUME)), found(run(VOLUME, "gain_db = -5", folder="other"))
    soft = "55 dB SPL in babble"
    assert len(fitted.volume_error_db) == 2
    assert quiet.volume_error_db[soft] - fitted.volume_error_db[soft] == pytest.approx(5, abs=0.5)
    assert quiet.sii_lost[soft] > fitted.sii_lost[soft] + 0.05


def test_an_ear_simulator_s_resonance_is_no_gain_of_the_aid():
    take = Mock(
        channels={"left": Channel(full_scale_pa=1, coupler="ear-simulator")},
        measures={"left": Readings(band_gain_db={500: 21.8, 2000: 32, 4000: 34.3})},
    )
    assert Listening("", Mock(), Mock()).applied_gain_db(take) == pytest.approx({"left": 20})


@pytest.mark.parametrize(("rate", "percent"), [(0.5, 25), (0, 100), (-0.2, 144)])
def test_corrections_shrink_only_for_an_aid_that_learns(run, rate, percent):
    item = run(LEARNING, f"volume_learning = {rate}")
    assert found(item).correction_left_percent == pytest.approx(percent, abs=6)
    assert ("learning" in failed(item)) == (rate <= 0)
    # The closing take shows that what was learned does not reach later scenarios.
    untaught = run(SPEECH, folder="other").takes[0]
    assert item.takes[-1].measures["left"].level_db_spl == pytest.approx(
        untaught.measures["left"].level_db_spl, abs=0.3
    )


def test_an_aid_with_nothing_to_learn_does_not_pass(run):
    loud = LEARNING.replace("[55, 85]", "[85]")
    wish_db = run(loud.replace("days = 3", "days = 2\nreach_db = 20")).takes[1].volume_db
    item = run(loud, f"gain_db = {wish_db}", folder="other")
    assert item.verdict == "invalid" and "nothing to learn" in item.message


def test_learning_cannot_be_resumed_halfway(run, tmp_path):
    run(LEARNING)
    for path in tmp_path.glob("run/takes/test/*-step-1[0-9]*"):
        path.unlink()
    assert "lost in the interruption" in run(LEARNING).message


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (STABLE_GAIN + "strat_db = 0", "Did you mean `start_db`"),
        (SPEECH + 'procedure.kind = "recovery"', "needs movements"),
        (
            'audio = "flute.flac"\nmovements = [{ start_s = 0 }]\nprocedure.kind = "entrainment"',
            "still feedback",
        ),
        (VOLUME.replace('tags = "speech"', ""), "the tag `speech`"),
        (VOLUME.replace("babble", "gone"), "there is no file"),
        (VOLUME.replace('"babble.flac"', '["babble.flac", "babble.flac"]'), "the same name"),
    ],
)
def test_a_scenario_must_suit_its_procedure(run, scenario, message):
    with pytest.raises(HearingAidError, match=message):
        run(scenario)
