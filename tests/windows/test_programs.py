"""A lab's tool as a script: a batch file on Windows, as under .ci/wine, and a shell script elsewhere."""

import json
import os
import sys
import time
from contextlib import closing
from pathlib import Path, PureWindowsPath

import psutil
import pytest
import serial

from hearing_aid import programs
from hearing_aid.errors import HearingAidError
from hearing_aid.project.rigs import AidControlSettings, MoverSettings
from hearing_aid.records.movement import Movement
from hearing_aid.rigs.drivers.loading import open_aid_control, open_mover
from hearing_aid.rigs.faults import RigError
from hearing_aid.simulator.firmware import ending

TOOL = """
import json, os, sys, time
with open("asked", "w") as asked:
    json.dump({"arguments": sys.argv[1:], "pid": os.getpid()}, asked)
sys.stdout.buffer.write("2.0 für Prüfung".encode("cp1252"))
if sys.argv[1] == "hang":
    time.sleep(60)
"""


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "R&D (Prüflabor)"
    (root / "tools").mkdir(parents=True)
    (root / "tool.py").write_text(TOOL, encoding="utf-8")
    for script in (root / "aidtool", root / "tools" / "robot"):
        script.with_suffix(".cmd").write_text(f'@"{sys.executable}" -S tool.py %*\n')
        script.write_text(f'#!/bin/sh\n"{sys.executable}" -S tool.py "$@"\nexit $?\n')
        script.chmod(0o755)
    return root


def control(root, tool="aidtool", **keys):
    keys = {"version": [tool, "version"], "program": [tool, "program", "{program}", "last"]} | keys
    return open_aid_control(AidControlSettings(driver="command", **keys), root)


def asked(root):
    return json.loads((root / "asked").read_text())


@pytest.mark.parametrize("tool", ["aidtool", "tools/robot"])
def test_a_script_is_found_in_the_project_and_its_reply_is_read(root, tool):
    assert control(root, tool).identify().firmware == "2.0 für Prüfung"


@pytest.mark.parametrize(
    "text",
    ["Speech&Noise", "a|b", "loud>soft", "a^b", "(2), x=1; y", "!PATH!", "", "a b\\", '{"a": "b&c"}'],
)
def test_a_value_reaches_a_script_as_text(root, text):
    control(root).set_program(text)
    assert asked(root)["arguments"] == ["program", text, "last"]


@pytest.mark.parametrize(
    ("text", "folder", "words"),
    [
        ("%PATH%", "C:/lab", "percent"),
        ("a\nb", "C:/lab", "line break"),
        ("a", "//server/lab", "drive letter"),
    ],
)
def test_what_cmd_would_alter_is_refused(monkeypatch, text, folder, words):
    monkeypatch.setattr(programs, "WINDOWS", True)
    monkeypatch.setattr(PureWindowsPath, "absolute", lambda path: path, raising=False)
    with pytest.raises(HearingAidError, match=words):
        programs.command_line(Path("tool.cmd"), [text], PureWindowsPath(folder))


def test_a_timeout_also_ends_what_the_script_started(root):
    with pytest.raises(RigError, match="did not end"):
        control(root, version=["aidtool", "hang"], timeout_s=5 if os.name == "nt" else 1.5).identify()
    pid, deadline = asked(root)["pid"], time.monotonic() + 10
    while is_running(pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return psutil.pid_exists(pid) and (os.name == "nt" or psutil.Process(pid).status() != "zombie")
    except psutil.NoSuchProcess:
        return False


def test_aids_and_robot_share_one_port(tmp_path, monkeypatch):
    opened = []

    def open_port(name, baud, open_loop=serial.serial_for_url):
        opened.append(port := open_loop("loop://"))
        port.write = lambda line, write=port.write: write(b"2.0\n")
        return port

    monkeypatch.setattr(serial, "serial_for_url", open_port)
    with closing(
        open_aid_control(AidControlSettings(driver="serial", port="COM3", version="V"), tmp_path)
    ) as aids:
        with closing(
            open_mover(MoverSettings(driver="serial", port=r"\\.\com3", move="{ear}"), tmp_path)
        ) as robot:
            robot.move(Movement(start_s=0), lambda time_s: time_s)
        assert aids.identify().firmware == "2.0"
    assert [port.is_open for port in opened] == [False]


def test_a_build_that_ends_well_did_not_die_of_a_signal():
    assert ending(0) == "exited with status 0"
