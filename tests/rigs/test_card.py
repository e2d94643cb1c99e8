"""Choosing and opening a card. A stand-in for sounddevice gives what JACK cannot: the devices of Windows."""

import json
import subprocess
import sys
import time
import tomllib
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from hearing_aid.project.rigs import CardSettings, RigSettings
from hearing_aid.rigs import card as card_module
from hearing_aid.rigs import card_process
from hearing_aid.rigs.card import Card
from hearing_aid.rigs.card_process import Duplex, Exchange
from hearing_aid.rigs.devices import Device, find_device, suggest_card
from hearing_aid.rigs.faults import REMEDIES, RigError
from hearing_aid_cli.main import app
from support.virtual_card import PERIOD, RATE_HZ

WINDOWS = [
    Device(0, "MME", "Microphone (4- Scarlett 4i4 USB", 2, 0, 44_100),
    Device(1, "MME", "Speakers (4- Scarlett 4i4 USB)", 0, 2, 44_100),
    Device(2, "Windows WASAPI", "Speakers (Realtek Audio)", 0, 2, 48_000),
    Device(3, "Windows WASAPI", "Speakers (4- Scarlett 4i4 USB)", 0, 2, 48_000),
    Device(4, "Windows WASAPI", "Microphone (4- Scarlett 4i4 USB)", 2, 0, 48_000),
    Device(5, "Windows WASAPI", "Microphone (Webcam)", 1, 0, 48_000),
]
ASIO = Device(6, "ASIO", "Focusrite USB ASIO", 6, 4, 48_000)
SOUNDDEVICE = """
import json, os, pathlib, time
if os.environ["OUTCOME"] == "no library":
    raise OSError("PortAudio library not found")
if os.environ["OUTCOME"] == "no start":
    raise Exception("Error initializing PortAudio")
if os.environ["OUTCOME"] == "hangs":
    time.sleep(60)
if os.environ["OUTCOME"] == "crashes":
    os._exit(1)
print("noise on standard output")
class PortAudioError(Exception): pass
def query_hostapis(): return [{"name": "Windows WASAPI"}, {"name": "ASIO"}]
def query_devices():
    return [dict(index=api, hostapi=api, name="Card", max_input_channels=4, max_output_channels=4,
                 default_samplerate=48000.0) for api in range(1 + ("SD_ENABLE_ASIO" in os.environ))]
def get_portaudio_version(): return 0, "PortAudio"
def WasapiSettings(**settings): return settings
def Stream(callback, **arguments):
    pathlib.Path(__file__).with_name("opened").write_text(json.dumps(arguments))
    raise PortAudioError("Error opening Stream", int(os.environ["OUTCOME"]))
"""


def failure(tmp_path, outcome, **keys):
    (tmp_path / "sounddevice.py").write_text(SOUNDDEVICE)
    environment = {"PYTHONPATH": str(tmp_path), "OUTCOME": str(outcome)}
    with pytest.raises(RigError) as raised:
        Card(CardSettings(name="Card", environment=environment, **{"host_api": "WASAPI"} | keys)).exchange(
            np.zeros(9)
        )
    return raised.value.problem


@pytest.mark.parametrize(
    ("outcome", "code", "words"),
    [
        (-9985, "card-busy", "Close programs"),
        (-9999, "card-busy", "privacy"),
        (-9997, "exclusive-refused", 'take exclusive control of this device", and check `rate_hz`'),
        ("no library", "card-missing", "libportaudio2"),
        ("no start", "card-missing", "initializing"),
        ("crashes", "card-stalled", "died"),
    ],
)
def test_a_card_that_does_not_open_is_named(tmp_path, outcome, code, words):
    problem = failure(tmp_path, outcome)
    assert problem.code == code
    assert words in problem.message + problem.remedy


def test_an_import_that_hangs_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(card_module, "START_S", 0.3)
    assert failure(tmp_path, "hangs").code == "card-stalled"


def test_wasapi_is_exclusive_and_opened_with_all_its_channels(tmp_path):
    failure(tmp_path, -9985, reference_microphone=3)
    opened = json.loads((tmp_path / "opened").read_text())
    assert (opened["extra_settings"], opened["channels"]) == ({"exclusive": True}, [4, 4])


def test_a_rate_that_shared_mode_refuses_is_not_blamed_on_exclusive_mode(tmp_path):
    assert failure(tmp_path, -9997, exclusive=False).code == "card-unsuitable"


@pytest.mark.parametrize(
    ("keys", "latency"), [({}, 0.04), ({"buffer_ms": 100}, 0.1), ({"host_api": "ASIO"}, "high")]
)
def test_the_buffer_that_the_advice_names_can_be_set(tmp_path, keys, latency):
    failure(tmp_path, -9985, **keys)
    assert json.loads((tmp_path / "opened").read_text())["latency"] == latency
    assert "`buffer_ms`" in REMEDIES["dropout"]


@pytest.mark.parametrize(
    ("time_callbacks", "gap_s", "flagged"), [(True, 0.045, False), (True, 0.06, True), (False, 0.06, False)]
)
def test_a_callback_later_than_the_buffer_lasts_is_flagged(monkeypatch, time_callbacks, gap_s, flagged):
    stream = SimpleNamespace(latency=(0.04, 0.05), start=lambda: None)
    request = {"device": (0, 0), "channels": (1, 1), "rate_hz": 48_000, "exclusive": False, "latency": 0.04}
    duplex = Duplex(SimpleNamespace(Stream=lambda **_: stream), request | {"time_callbacks": time_callbacks})
    duplex.exchange = Exchange(np.zeros((4800, 1)), 1)
    for now in (100, 100.01, 100.01 + gap_s):
        monkeypatch.setattr(
            card_process, "time", SimpleNamespace(perf_counter=lambda at=now: at, time=time.time)
        )
        duplex._callback(np.zeros((480, 1)), np.zeros((480, 1)), 480, None, 0)
    assert duplex.exchange.flagged is flagged


def test_asio_is_turned_on_by_the_rig_alone(tmp_path, monkeypatch):
    failure(tmp_path, -9985, host_api="ASIO")
    opened = json.loads((tmp_path / "opened").read_text())
    assert (opened["device"], opened["extra_settings"]) == ([1, 1], None)
    assert opened["channels"] == [2, 2], "one loudspeaker gets two outputs"
    monkeypatch.setenv("SD_ENABLE_ASIO", "0")
    assert "ASIO" not in failure(tmp_path, -9985, host_api="MME").message


@pytest.mark.parametrize(
    ("host_api", "name", "channels", "code"),
    [
        ("WASAPI", "Scarlett", 2, "card-missing"),
        ("ASIO", "Microphone (4- Scarlett 4i4 USB)", 2, "card-missing"),
        ("Windows", "Microphone (4- Scarlett 4i4 USB)", 2, "card-missing"),
        ("WASAPI", "Microphone (*)", 2, "card-ambiguous"),
        ("wasapi", "microphone (*scarlett*", 3, "card-unsuitable"),
    ],
)
def test_a_name_must_match_one_suitable_device(host_api, name, channels, code):
    with pytest.raises(RigError) as raised:
        find_device(WINDOWS, CardSettings(host_api=host_api, name=name), "inputs", channels)
    assert raised.value.problem.code == code
    assert "Scarlett 4i4" in raised.value.problem.message


def test_the_suggested_card_is_the_most_direct_and_survives_another_usb_port():
    card = suggest_card(WINDOWS)
    replugged = [Device(**vars(one) | {"name": one.name.replace("4- ", "")}) for one in WINDOWS]
    for devices in (WINDOWS, replugged):
        assert [find_device(devices, card, side, 2).index for side in ("inputs", "outputs")] == [4, 3]
    assert suggest_card([*WINDOWS, ASIO]).name == ASIO.name
    with pytest.raises(RigError, match="an input and an output"):
        suggest_card(WINDOWS[5:])


def test_a_card_with_one_input_is_listed_as_a_rig_with_one_ear(monkeypatch):
    devices = [Device(0, "ASIO", "Test box", 1, 1, 48_000)]
    monkeypatch.setattr(card_module, "list_devices", lambda: (devices, "PortAudio"))
    table = tomllib.loads(CliRunner().invoke(app, ["rig", "list"]).output)["rigs"]["bench"]
    assert RigSettings(**table).card.inputs == {"left": 1}
    lone_right = RigSettings(ears="Right", card=table["card"] | {"right": 1})
    assert lone_right.card.inputs == {"right": 1}


def test_rig_list_prints_a_table_that_can_be_pasted(card, monkeypatch):
    for name, value in card.environment.items():
        monkeypatch.setenv(name, value)
    result = CliRunner().invoke(app, ["rig", "list"])
    assert "'card': 4 in, 2 out, 48000 Hz" in result.output
    settings = RigSettings(**tomllib.loads(result.output)["rigs"]["bench"])
    assert settings.card.name == "card"


PLAYER = """
import sys, numpy as np
from hearing_aid.rigs.card import Card
from hearing_aid.project.rigs import CardSettings
card = Card(CardSettings.model_validate_json(sys.argv[1]))

def tell(wait_until):
    wait_until(0.3)
    print("sounddevice" in sys.modules, flush=True)
card.exchange(np.full(48_000 * 30, 0.001), None, [tell])
"""


def test_the_card_falls_silent_when_its_owner_is_killed(card):

    card.set()
    settings = card.settings().card.model_dump_json()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PLAYER, settings], **pipes) as player:
        assert player.stdout.readline() == b"False\n"
        before = card.blocks_sounded
        player.kill()

    heard = -1
    while heard != card.blocks_sounded and card.blocks_sounded - before < 100:
        heard = card.blocks_sounded
        time.sleep(0.3)
    assert before > 0
    assert (card.blocks_sounded - before) * PERIOD < RATE_HZ
