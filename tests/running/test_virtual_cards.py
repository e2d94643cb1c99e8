"""Whole runs through sounddevice, on sound cards with a simulated bench behind them."""

import pytest

from support.lab import SIMULATOR, Lab
from support.needs import shared
from support.virtual_card import VirtualCard

HOWLING = {"gain_db": 25, "canceller": {"step": 0, "shift_hz": 0}, "modulation": {"enabled": False}}
SOUNDS = {
    "speech": "speech/en-f-librispeech-1970.ogg",
    "music": "music/jazz-vibe-ace-1.ogg",
    "daily": "daily/keys-coins-berklee.ogg",
}
MEETING = """
"However slow one worker is to open its rig, the other waits for it."
import pathlib, time
from hearing_aid.runs.rig_session import RigSession

def play(self, *arguments, play=RigSession.play):
    pathlib.Path(f"ready-{self.name}").touch()
    deadline = time.time() + 60
    while len(list(pathlib.Path().glob("ready-*"))) < 2 and time.time() < deadline:
        time.sleep(0.02)
    return play(self, *arguments)

RigSession.play = play
"""


@pytest.fixture(scope="module")
def cards():
    with VirtualCard("rig2") as first, VirtualCard("rig3") as second:
        yield {"a": first, "b": second}


def test_real_sounds_pass_through_a_good_aid_and_a_howling_one_fails(cards, tmp_path):
    """With the shipped detector, and nothing replaced."""
    lab, card = Lab(tmp_path), cards["a"]
    aid = 'aids.good = { audiogram = "N3", firmware = "2.0" }'
    lab.write("hearing-aid.toml", f'scenarios = "s"\n{aid}\n{card.rig_toml()}')
    for name, path in SOUNDS.items():
        audio = shared(f"data/audio/dev/{path}").resolve()
        lab.write(f"s/{name}.toml", f'audio = "{audio}"\nstart_s = 1\nduration_s = 2\ntags = "{name}"')
    card.write_calibration(lab.root)
    card.set()
    lab.accept(lab.pytest())

    good = lab.pytest()
    assert (good.code, good.run.verdict, good.run.simulated) == (0, "passed", False), good.text
    assert "SIMULATED" not in good.text
    assert all(name in (good.folder / "index.html").read_text(encoding="utf-8") for name in SOUNDS)
    assert lab.command("sign-off", good.folder).exit_code == 0
    assert lab.command("verify", f"{good.folder}-sign-off").exit_code == 0

    card.set(design=HOWLING)
    howling = lab.pytest("-k", "not detector")
    assert howling.outcomes == dict.fromkeys([*SOUNDS, "pooled"], "failure"), howling.text
    assert all(item.message.startswith("howl") for item in howling.run.items)
    assert lab.command("sign-off", howling.folder).exit_code == 1


def test_a_rig_with_one_ear_goes_from_calibration_to_a_sign_off(cards, tmp_path, monkeypatch):
    """The ear is the right one, and the scenario's hand is meant for the left."""

    def command(*arguments):
        result = lab.command(*arguments)
        assert result.exit_code == 0, (result.output, result.exception)
        return result.output

    lab, card = Lab.create(tmp_path), cards["a"]
    for name in ("rush", "wind"):
        (tmp_path / "scenarios" / f"{name}.flac").unlink()
    hand = '{ ear = "left", start_s = 0.2, travel_s = 0.1, hold_s = 0.2 }'
    lab.edit("tags", f"movements = [{hand}]\ntags", "scenarios/hiss.toml")
    lab.edit(SIMULATOR, card.rig_toml(keys='ears = ["right"]'))
    lab.edit("[aids.good]", '[aids.good]\nfirmware = "2.0"')
    monkeypatch.setattr("builtins.input", card.do_task)
    card.set(fault="left-unplugged")
    command("rig", "calibrate")
    card.change(muted=[])
    assert command("rig", "check").count("not applicable") == 2
    lab.accept(lab.pytest())

    good = lab.pytest()
    assert (good.code, good.run.verdict, good.run.simulated) == (0, "passed", False), good.text
    assert {tuple(take.measures) for take in good.items["hiss"].judged_takes} == {("right",)}
    assert {movement["ear"] for movement in card.state["movements"]} == {"right"}
    command("sign-off", good.folder)
    assert "DRAFT" not in command("verify", f"{good.folder}-sign-off")


def play_at_once(lab, cards, rooms):
    """Whether the takes of the two rigs played at the same time."""
    lab.write("conftest.py", MEETING)
    lab.edit("repeats = 2", "repeats = 1")
    tables = []
    for (name, card), room in zip(cards.items(), rooms, strict=True):
        card.set()
        card.write_calibration(lab.root, name)
        tables.append(card.rig_toml(name, keys=f'group = "twins"\nroom = "{room}"'))
    lab.edit(SIMULATOR, SIMULATOR + "".join(tables))
    lab.edit("[aids.good]", '[aids.good]\nfirmware = "2.0"')
    result = lab.start("-n", "3", "-k", "hiss or rush").finish()
    assert "1 of the workers are not started" in result.text
    takes = [take for item in result.run.items for take in item.takes if take.measures]
    assert sorted(take.rig for take in takes) == ["a", "b"], result.text
    first, second = sorted(takes, key=lambda take: take.started)
    return (second.started - first.started).total_seconds() < first.duration_s


def test_two_cards_in_rooms_of_their_own_play_at_once(lab, cards):
    assert play_at_once(lab, cards, ("booth", "cellar"))


def test_two_cards_in_one_room_take_turns(lab, cards):
    assert not play_at_once(lab, cards, ("booth", "Booth"))


def test_a_missing_card_errors_each_scenario_and_collecting_does_not_notice(lab, cards):
    cards["a"].write_calibration(lab.root)
    lab.edit(SIMULATOR, SIMULATOR + cards["a"].rig_toml())
    lab.edit("[aids.good]", '[aids.good]\nfirmware = "2.0"')
    lab.edit('JACK_DEFAULT_SERVER = "rig2"', 'JACK_DEFAULT_SERVER = "unplugged"')
    assert lab.pytest("--collect-only").code == 0
    result = lab.pytest("-k", "hiss or rush")
    assert (result.code, result.outcomes, result.run.simulated) == (
        1,
        {"hiss": "error", "rush": "error"},
        False,
    )
    assert "[card-missing]" in result.items["rush"].message
