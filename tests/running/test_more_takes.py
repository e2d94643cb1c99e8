"""Takes that doubt adds, and scenarios that adapt to the aid and the rig."""

import pytest

from hearing_aid.audio import write_audio
from hearing_aid.records.seeds import seating_of
from hearing_aid.runs.player import Player
from support.lab import Lab, noise

AIDS = """
[aids.pumping]
audiogram = "N3"
baseline = "good"
simulated = { faults.pump_db = 3 }

[aids.serving]
audiogram = "N3"
ears = ["left"]
build = { python = "plain:Aid", rate_hz = 20000, block = 500, settings = "yes", settle_s = 0 }

[aids.refusing]
audiogram = "N3"
baseline = "serving"
ears = ["left"]
build = { python = "plain:Aid", rate_hz = 20000, block = 500, settings = "no", settle_s = 0 }

[aids.good]"""
PLAIN = """
class Aid:
    def __init__(self, ear, settings):
        self.serves = settings == "yes"

    def process(self, microphone):
        return 3 * microphone

    def request(self, text):
        return self.serves
"""


@pytest.fixture
def own(tmp_path):
    lab = Lab.create(tmp_path)
    lab.edit("\n[aids.good]", AIDS)
    lab.write("plain.py", PLAIN)
    return lab


def test_doubt_adds_takes_and_a_replay_and_a_resume_agree(own, monkeypatch):
    own.accept(own.pytest("-k", "wind"))
    whole = own.pytest("-k", "wind", aid="pumping", seed=2)
    item = whole.items["wind"]
    assert ("sound" in item.message.partition(":")[0], len(item.takes)) == (True, 5), item.message
    replay = own.pytest("-k", "wind", f"--hearing-aid-replay={whole.folder}", aid="pumping", seed=None)
    assert (replay.items["wind"].verdict, len(replay.items["wind"].takes)) == ("failed", 5)

    def interrupted(player, request):
        if request.repeat == 4:
            raise KeyboardInterrupt
        return attempt(player, request)

    attempt = Player._attempt
    with monkeypatch.context() as patch:
        patch.setattr(Player, "_attempt", interrupted)
        broken = own.pytest("-k", "wind", aid="pumping", seed=2)
    assert own.pytest("-k", "wind", aid="pumping", seed=2, resume=broken.folder).findings == whole.findings

    own.edit("[detector]", "[limits]\nextra_takes = 0\n[detector]")
    bounded = own.pytest("-k", "wind", aid="pumping", seed=2).items["wind"]
    assert (bounded.verdict, len(bounded.takes)) == ("failed", 2)


def test_a_first_run_reseats_the_aids_and_a_later_run_says_that_it_did_not(own):
    write_audio(own.root / "scenarios/wind.flac", noise(1, seconds=3))
    own.write("scenarios/wind.toml", 'audio = "wind.flac"\nmovements = [{start_s = 1, hold_s = 0.6}]')
    first = own.pytest("-k", "wind")
    assert len({seating_of(take.seed) for take in first.items["wind"].takes}) == 7
    assert "MAY GO RED" not in own.accept(first)
    later = own.pytest("-k", "wind", seed=2)
    assert len({seating_of(take.seed) for take in later.items["wind"].takes}) == 1
    assert "MAY GO RED: wind" in own.accept(later)


def test_an_action_that_the_aid_refuses_is_named_and_fails_once_it_was_served(own):
    own.write(
        "scenarios/wind.toml", 'audio = "wind.flac"\nadapts = true\nactions = [{at_s = 0.5, program = 2}]'
    )
    own.edit("repeats = 2", "repeats = 1")
    own.accept(own.pytest("-k", "wind", aid="refusing"))
    without = own.pytest("-k", "wind", aid="refusing", seed=2)
    assert without.items["wind"].verdict == "passed", without.text
    assert "played without its actions" in without.text
    served = own.pytest("-k", "wind", aid="serving")
    assert served.items["wind"].status == "no baseline"
    own.accept(served)
    assert own.pytest("-k", "wind", aid="refusing").items["wind"].message.startswith("action: ")


def test_a_scenario_can_restart_the_aids_before_each_take(own, monkeypatch):
    def restarts():
        calls = []
        monkeypatch.setattr(Player, "restart_aids", lambda *arguments, **options: calls.append(options))
        own.pytest("-k", "wind")
        return len(calls)

    assert restarts() == 0
    own.write("scenarios/wind.toml", 'audio = "wind.flac"\nrestart_first = true')
    assert restarts() == 2


def test_only_a_scenario_that_adapts_is_turned_down_to_the_cap(own):
    own.edit("simulated = true", "simulated = true\nmax_level_db_spl = 85")
    own.write("scenarios/wind.toml", 'audio = "wind.flac"\nlevel_db_spl = 90\nadapts = true')
    own.write("scenarios/rush.toml", 'audio = "rush.flac"\nlevel_db_spl = 90')
    items = own.pytest("-k", "wind or rush").items
    assert (items["wind"].status, items["wind"].level_db_spl) == ("no baseline", 73)
    assert "too-loud" in items["rush"].message
