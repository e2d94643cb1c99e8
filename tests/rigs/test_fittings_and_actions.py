"""What a rig asks of the aids between items, and in the middle of a take."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from hearing_aid.audio import rms
from hearing_aid.errors import HearingAidError
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.records.action import Action
from hearing_aid.records.movement import Movement
from hearing_aid.rigs.card import Card
from hearing_aid.rigs.drivers.links import CommandLink
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import open_rig
from support.rig_takes import N3, bursts

CONTROL = {
    "driver": "command",
    "settle_s": 0,
    "flash": ["flash"],
    "fit": ["fit {fitting}"],
    "change_earmould": ["earmould {earmould}"],
    "version": ["version"],
    "reset": ["reset"],
    "program": ["program {program}"],
    "volume": ["volume {volume_db}"],
    "mute": ["mute {ear}"],
    "unmute": ["unmute {ear}"],
}
MILD = replace(N3, name="mild", earmould="open", program=1, volume_db=-2)
SEVERE = replace(Fitting.of("N5"), name="severe", earmould="closed", program=1)
RIGHT_ONLY = Fitting({"right": N3.audiograms["right"]})
QUIETER, MUSIC, RESTART = (
    Action(at_s=0.2, volume_db=-6),
    Action(at_s=0.4, program=2),
    Action(at_s=0, restart=True),
)


class Tool:
    """It stands in for the lab's tool and the card's clock. Each request takes `slow_s`."""

    def __init__(self):
        self.asked, self.fails, self.slow_s, self.time_s = [], None, 0, 0

    def ask(self, request, **values):
        self.asked.append(request[0].format(**values))
        self.time_s += self.slow_s
        if self.asked[-1] == self.fails:
            raise RigError("driver-failed", "Refused.")
        return "2.0"

    def wait_until(self, time_s):
        self.time_s = max(self.time_s, time_s)
        return self.time_s

    def drain(self):
        asked, self.asked = self.asked, []
        return asked


@pytest.fixture
def tool(instant, monkeypatch):
    tool = Tool()

    def exchange(card, loudspeaker, loopback=None, alongside=()):
        tool.time_s = 0
        for job in alongside:
            job(tool.wait_until)
        return instant.exchange(card.settings, loudspeaker, loopback)

    monkeypatch.setattr(Card, "exchange", exchange)
    monkeypatch.setattr(CommandLink, "ask", tool.ask)
    return tool


@pytest.fixture
def opened(instant, tool, tmp_path):
    instant.write_calibration(tmp_path)
    movement = {"driver": "command", "move": ["move {ear}"]}
    with ExitStack() as rigs:

        def opened(fitting, ears=("left", "right"), **requests):
            card = instant.settings().card
            settings = RigSettings(ears=ears, card=card, aid_control=CONTROL | requests, movement=movement)
            return rigs.enter_context(
                open_rig("bench", settings, AidSetup(firmware="2.0"), fitting, tmp_path)
            )

        yield opened


def test_only_what_changes_is_loaded(opened, tool):
    rig, restart = opened(MILD), ["reset", "version", "program 1"]
    assert tool.drain() == ["flash", "earmould open", "fit mild", *restart, "volume -2"]
    rig.prepare(MILD)
    assert tool.drain() == []
    rig.prepare(SEVERE)
    assert tool.drain() == ["earmould closed", "fit severe", *restart, "volume 0"]
    rig.prepare(replace(SEVERE, name="other"))
    assert tool.drain() == ["fit other", *restart, "volume 0"]
    rig.restart_aids(reload=True)
    assert tool.drain()[:2] == ["flash", "fit other"], "flashing may wipe the fitting"


def test_an_aid_that_lists_no_fittings_is_not_fitted(opened, tool):
    opened(N3).prepare(N3)
    assert tool.drain() == ["flash", "reset", "version", "volume 0"]


def test_a_request_by_ear_gets_that_ears_audiogram(opened, tool):
    uneven = Fitting({"left": N3.audiograms["left"], "right": SEVERE.audiograms["right"]}, "uneven")
    opened(uneven, fit=["fit {ear} {audiogram}"])
    assert [line.split()[:3] for line in tool.drain()[1:3]] == [
        ["fit", "left", "250:35"],
        ["fit", "right", "250:65"],
    ]


@pytest.mark.parametrize("fails", ["earmould closed", "fit severe", "volume 0"])
def test_nothing_plays_in_a_fitting_that_failed_to_load(opened, tool, instant, fails):
    rig, tool.fails = opened(MILD), fails
    for attempt in (lambda: rig.prepare(SEVERE), lambda: rig.prepare(SEVERE), lambda: rig.play(bursts())):
        with pytest.raises(RigError, match="Refused"):
            attempt()
    assert (tool.drain().count(fails), instant.peaks) == (1, [])
    rig.prepare(MILD)
    assert tool.drain()[:2] == ["earmould open", "fit mild"]
    assert rig.play(bursts()).problems == ()


def test_nothing_plays_after_a_reload_that_lost_the_fitting(opened, tool):
    rig, tool.fails = opened(MILD), "fit mild"
    for attempt in (lambda: rig.restart_aids(reload=True), lambda: rig.prepare(MILD)):
        with pytest.raises(RigError, match="Refused"):
            attempt()


@pytest.mark.parametrize("key", ["earmould", "program"])
def test_a_fitting_does_not_inherit_from_the_one_before(opened, key):
    with pytest.raises(RigError, match=f"severe has no `{key}`"):
        opened(MILD).prepare(replace(SEVERE, **{key: None}))


def test_a_wearer_with_one_aid_uses_one_ear_of_two(opened, tool):
    rig = opened(RIGHT_ONLY)
    tool.drain()
    rig.aid.mute([])
    take = rig.play(bursts(), [Movement(ear="left", start_s=0), Movement(ear="both", start_s=0.1)])
    assert (take.ears, take.full_scale_pa, take.recording.channels) == (("right",), (160,), 1)
    assert [cue.movement.ear for cue in take.cues] == ["right"]
    assert tool.drain() == ["unmute right", "move right"]
    rig.play(bursts(), [Movement(ear="left", start_s=0)])
    assert tool.drain() == ["move right"], "a scenario keeps at least one movement"
    assert [one.code for one in opened(RIGHT_ONLY, ears=["left"]).record.problems] == ["no-ear"]


def test_actions_are_done_in_order_and_undone(opened, tool):
    rig, tool.slow_s = opened(MILD), 0.01
    rig.set_volume(1)
    tool.drain()
    take = rig.play(bursts(), actions=[MUSIC, QUIETER, RESTART])
    as_before = ["program 1", "volume -1"]
    assert tool.drain() == ["reset", *as_before, "volume -8", "program 2", *as_before]
    assert take.problems == ()
    assert [one.action.at_s for one in take.actions] == pytest.approx([0.5, 0.7, 0.9])
    assert [one.done_s for one in take.actions] == pytest.approx([0.5, 0.7, 0.9])
    assert [one.answered_s for one in take.actions] == pytest.approx([0.53, 0.71, 0.91])


def test_a_late_slow_or_failed_action_spoils_the_take(opened, tool):
    def problems(*actions):
        return [(one.code, one.proven_rig_fault) for one in rig.play(bursts(2), actions=actions).problems]

    rig, tool.slow_s = opened(MILD), 0.5
    assert problems(QUIETER, MUSIC) == [("late-cue", True)]
    tool.slow_s = 3
    assert problems(QUIETER) == [("late-cue", False)]
    tool.slow_s, tool.fails = 0, "program 2"
    assert problems(MUSIC) == [("driver-failed", False)]
    assert problems(QUIETER) == []
    tool.fails = "volume -2"
    assert problems(QUIETER) == [("driver-failed", False)]
    with pytest.raises(RigError, match="Refused"):
        rig.play(bursts())


def test_an_action_that_cannot_be_done_is_refused_before_any_sound(opened, instant):
    with pytest.raises(RigError, match="cannot restart"):
        opened(MILD, reset=None).play(bursts(), actions=[RESTART])
    with pytest.raises(HearingAidError, match="after the sound has ended"):
        opened(MILD).play(bursts(), actions=[Action(at_s=5, restart=True)])
    assert instant.peaks == []


@pytest.mark.parametrize(
    ("control", "fitting", "possible"),
    [
        (CONTROL, MILD, [True, True, True]),
        (CONTROL, N3, [True, False, True]),
        (CONTROL | {"volume": None, "reset": None}, MILD, [False, True, False]),
        ({"driver": "operator"}, MILD, [False, False, False]),
        ({"driver": "ours"}, MILD, [True, True, True]),
    ],
)
def test_the_settings_tell_which_actions_a_rig_can_do(control, fitting, possible):
    settings = RigSettings(card={"host_api": "ASIO", "name": "Card"}, aid_control=control)
    assert [settings.can_do(action, fitting) for action in (QUIETER, MUSIC, RESTART)] == possible


def test_simulated_aids_start_each_item_afresh():
    setup = AidSetup(simulated={"volume_learning": 0.5})
    with open_rig("sim", RigSettings(simulated=True), setup, N3, Path()) as rig:
        first = rig.play(bursts()).recording.sha256()
        rig.set_volume(-6)
        rig.play(bursts())
        rig.prepare(N3)
        assert rig.play(bursts()).recording.sha256() == first


def test_an_action_is_heard_on_the_virtual_card_when_the_take_says(card, card_rig):
    card.set()
    sound = bursts(2.5)
    steady, turned = card_rig.play(sound), card_rig.play(sound, actions=[Action(at_s=0.8, volume_db=-12)])
    (done,) = turned.actions

    def ratio(start_s, end_s):
        span = slice(round(start_s * 48_000), round(end_s * 48_000))
        return rms(turned.recording.samples[span]) / rms(steady.recording.samples[span])

    assert ratio(0.5, done.done_s) == pytest.approx(1, abs=0.2)
    assert ratio(done.answered_s + 0.2, 3.3) == pytest.approx(0.25, abs=0.1)
    assert card.state["volume_db"] == 0
