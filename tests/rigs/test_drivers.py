"""One contract for every aid-control and movement driver, then each driver's own failures."""

import json
import os
import sys
import threading
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from hearing_aid.project.rigs import AidControlSettings, AidSetup, MoverSettings
from hearing_aid.records.movement import Movement
from hearing_aid.rigs.drivers import operator
from hearing_aid.rigs.drivers.loading import open_aid_control, open_mover
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.simulated import Simulator
from support.needs import need
from support.rig_takes import N3

SETUP = AidSetup(firmware="2.0", image="fw/v2 final.bin", simulated={})
REQUESTS = {
    "flash": ["flash", "{image}"],
    "version": ["version"],
    "serial_numbers": ["serials"],
    "program": ["program", "{program}"],
    "volume": ["volume", "{volume_db}"],
    "reset": ["reset"],
    "mute": ["mute", "{ear}"],
    "unmute": ["unmute", "{ear}"],
}
MOVE = ["move", "{object}", "{ear}", "{hold_s}"]
TOOL = """
import json, sys
print(" ".join(sys.argv[1:]), file=open("log", "a"))
print({"version": "2.0\\r\\n2.0", "serials": "L1, R2"}.get(sys.argv[1], ""))
"""
LAB = """
import time
from hearing_aid.records.run import Identity
class Driver:
    objects, notice_s = ("phone",), 0.0
    def __init__(self, settings, root):
        self.path, self.options = root / "log", settings.options
    def __getattr__(self, verb):
        return lambda *arguments: print(verb, *arguments, file=self.path.open("a"))
    def identify(self):
        time.sleep(self.options.get("sleep_s", 0))
        return Identity(firmware=self.options["version"], serial_numbers=("L1", "R2"), source="read back")
    def mute(self, ears):
        return False
    def move(self, movement, wait_until):
        self.moved(movement.object, movement.ear)
        return wait_until(movement.start_s)
"""


class Pty:
    """The other end of a serial line or a terminal. `answer` gives the reply to what has arrived, if any."""

    def __init__(self, answer):
        need(hasattr(os, "openpty"), "a pty")
        import tty

        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.name, self.heard = os.ttyname(self.slave), ""
        self.thread = threading.Thread(target=self.serve, args=[answer], daemon=True)
        self.thread.start()

    def serve(self, answer):
        pending = ""
        with suppress(OSError):
            while text := os.read(self.master, 1000).decode():
                self.heard, pending = self.heard + text, pending + text
                if (reply := answer(pending)) is not None:
                    os.write(self.master, reply.encode())
                    pending = ""

    def close(self):
        """Returns all that arrived."""
        os.close(self.slave)
        self.thread.join(5)
        os.close(self.master)
        return self.heard


def device(line):
    if line.endswith("\n"):
        return line + {"version\n": "2.0", "serials\n": "L1 R2"}.get(line, "OK") + "\r\n"  # It echoes.
    return None


def person(screen):
    answers = {"show: ": "2.0\n", "right: ": "L1 R2\n", "Enter. ": "\n"}
    return next((answer for end, answer in answers.items() if screen.endswith(end)), None)


@pytest.fixture
def attended(monkeypatch):
    def attend(answer):
        pty = Pty(answer)
        for name in operator.JOB_VARIABLES:
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr(operator, "KEYBOARD", pty.name)
        monkeypatch.setattr(operator, "SCREEN", pty.name)
        return pty

    return attend


@pytest.fixture
def lab_package(tmp_path, monkeypatch):
    (tmp_path / "lab_driver.py").write_text(LAB)
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1")
    groups = ("hearing_aid.aid_control", "hearing_aid.movement")
    (info / "entry_points.txt").write_text("".join(f"[{one}]\nlab = lab_driver:Driver\n" for one in groups))
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture(params=["command", "serial", "operator", "lab", "simulator"])
def drivers(request, tmp_path, attended, lab_package):
    """Openers for both drivers, and what reached the far side, to be read after closing."""
    kind, control, mover = request.param, {}, {}
    log = (tmp_path / "log").read_text
    if kind == "simulator":
        bench = Simulator(N3)
        return kind, lambda: bench, lambda: bench, lambda: json.dumps(vars(bench), default=str)
    if kind == "command":
        (tmp_path / "tool.py").write_text(TOOL)
        tool = [sys.executable, "-S", "tool.py"]
        control, mover = {key: tool + words for key, words in REQUESTS.items()}, {"move": tool + MOVE}
    elif kind == "serial":
        pty = Pty(device)
        control = {key: " ".join(words) for key, words in REQUESTS.items()} | {"port": pty.name}
        mover, log = {"move": " ".join(MOVE), "port": pty.name}, pty.close
    elif kind == "operator":
        log = attended(person).close
    else:
        control = {"options": {"version": "2.0"}}
    return (
        kind,
        lambda: open_aid_control(AidControlSettings(driver=kind, settle_s=0, **control), tmp_path),
        lambda: open_mover(MoverSettings(driver=kind, objects=["phone"], **mover), tmp_path),
        log,
    )


def test_aid_control_contract(drivers):
    kind, open_control, _, log = drivers
    with closing(open_control()) as control:
        control.load(SETUP)
        control.reset()
        identity = control.identify()
        control.set_program("music")
        control.set_volume(-3.5)
        assert control.mute(["right"]) is (kind in ("command", "serial", "simulator"))
    source = {"operator": "typed by operator", "simulator": "simulated"}.get(kind, "read back")
    assert (identity.firmware, identity.source) == ("simulated" if kind == "simulator" else "2.0", source)
    told = log()
    assert "music" in told
    assert "-3.5" in told
    if kind != "simulator":
        assert identity.serial_numbers == ("L1", "R2")
        assert SETUP.image in told


def test_mover_contract(drivers):
    kind, _, open_moving, log = drivers
    waits = []
    with closing(open_moving()) as mover:
        assert "phone" in mover.objects
        given_s = mover.move(
            Movement(object="phone", ear="left", start_s=5), lambda at: waits.append(at) or at + 0.01
        )
        assert min(waits) >= 5 - mover.notice_s - 0.2
    assert given_s == 5.01
    told = log()
    assert "phone" in told
    assert "left" in told
    if kind == "operator":
        assert waits == [2, 3, 4, 5, 5, 6.3]
        assert told.index("in 3") < told.index("in 1") < told.index("NOW") < told.index("AWAY")


def test_an_operator_gets_one_countdown_at_a_time(tmp_path, attended):
    screen = attended(person)
    mover = open_mover(MoverSettings(), tmp_path)

    def second_cue_begins(time_s):
        if time_s == 3:
            mover.move(Movement(ear="right", start_s=6), lambda time_s: time_s)
        return time_s

    mover.move(Movement(ear="left", start_s=5), second_cue_begins)
    told = screen.close()
    assert "right after that, hand to the right ear" in told
    assert "right ear in" not in told


def fails(code, words, root, verb=lambda control: control.identify(), **keys):
    with pytest.raises(RigError, match=words) as raised:
        verb(open_aid_control(AidControlSettings(**keys), root))
    assert (raised.value.problem.code, raised.value.problem.proven_rig_fault) == (code, False)


def python(code):
    return [sys.executable, "-S", "-c", code]


def test_a_command_that_fails_hangs_or_is_missing(tmp_path):
    fails(
        "driver-failed",
        "status 1.*no probe",
        tmp_path,
        driver="command",
        version=python("import sys; sys.exit('no probe')"),
    )
    fails("driver-hung", "0.2 s", tmp_path, driver="command", version=python("while 1: pass"), timeout_s=0.2)
    fails("driver-failed", "could not start", tmp_path, driver="command", version=["tools/no-such-tool"])


@pytest.mark.parametrize(
    ("verb", "name"),
    [
        (lambda aid: aid.load(SETUP), "flash"),
        (lambda aid: aid.set_volume(3), "volume"),
        (lambda aid: aid.set_program(2), "program"),
    ],
)
def test_a_setting_that_the_driver_cannot_make_is_not_skipped(tmp_path, verb, name):
    fails("driver-failed", f"`{name}`", tmp_path, verb, driver="command", version=["unused"])


def test_two_aids_with_different_firmware(tmp_path):
    fails("wrong-firmware", "1.9.*2.0", tmp_path, driver="command", version=python("print('2.0\\n1.9')"))


def test_an_image_that_the_request_would_not_pass_on_is_refused(tmp_path):
    keys = {"driver": "command", "version": ["unused"], "flash": python("")}
    fails(
        "driver-failed", "not load v3.bin", tmp_path, lambda aid: aid.load(AidSetup(image="v3.bin")), **keys
    )


def test_a_cue_that_waits_for_the_serial_line_is_timed_when_it_is_sent(tmp_path):
    busy, may_answer, given_s = threading.Event(), threading.Event(), {}

    def robot(line):
        busy.set()
        may_answer.wait(5)
        return "OK\n" if line.endswith("\n") else None

    def move(ear):
        given_s[ear] = mover.move(Movement(ear=ear, start_s=1), lambda _: 3 if may_answer.is_set() else 1)

    mover = open_mover(MoverSettings(driver="serial", port=Pty(robot).name, move="M {ear}"), tmp_path)
    (first := threading.Thread(target=move, args=["left"])).start()
    busy.wait(5)
    threading.Timer(0.1, may_answer.set).start()
    move("right")
    first.join()
    mover.close()
    assert given_s == {"left": 1, "right": 3}


def test_values_reach_a_command_as_one_argument_and_no_shell(tmp_path):
    flash = [*python("import sys; open('got', 'w').write(sys.argv[1])"), '{"file": "{image}"}']
    control = open_aid_control(
        AidControlSettings(driver="command", version=["unused"], flash=flash), tmp_path
    )
    control.load(AidSetup(image="a b; $HOME {firmware}"))
    assert (tmp_path / "got").read_text() == '{"file": "a b; $HOME {firmware}"}'


@pytest.mark.parametrize(
    ("reply", "code"),
    [("ERR no aid\n", "driver-failed"), ("Error 7\n", "driver-failed"), ("half a li", "driver-hung")],
)
def test_a_serial_device_that_refuses_or_stays_silent(tmp_path, reply, code):
    pty = Pty(lambda line: reply)
    fails(
        code,
        "`V`",
        tmp_path,
        driver="serial",
        port=pty.name,
        version="V",
        timeout_s=5 if code == "driver-failed" else 0.2,
    )


def test_a_missing_serial_port_and_a_value_with_a_line_break(tmp_path):
    fails(
        "driver-failed",
        "no-such-port",
        tmp_path,
        driver="serial",
        port=str(tmp_path / "no-such-port"),
        version="V",
    )
    keys = {"driver": "serial", "port": "loop://", "version": "V", "program": "P {program}"}
    fails("driver-failed", "not one line", tmp_path, lambda aid: aid.set_program("1\nERASE"), **keys)


def test_a_labs_driver_that_raises_hangs_or_is_unknown(tmp_path, lab_package):
    fails("driver-failed", "identify: KeyError", tmp_path, driver="lab")
    fails("driver-hung", "identify", tmp_path, driver="lab", options={"sleep_s": 5}, timeout_s=0.5)
    fails("driver-failed", "command, serial, operator, lab", tmp_path, driver="labb")


def test_an_operator_driver_stops_in_an_unattended_job(tmp_path, attended, monkeypatch):
    attended(lambda screen: None)
    monkeypatch.setattr(operator, "PATIENCE_S", 0.1)
    fails("unattended", "Nobody answered", tmp_path)
    monkeypatch.setenv("JENKINS_URL", "set")
    fails("unattended", "JENKINS_URL", tmp_path, lambda control: None)
    monkeypatch.delenv("JENKINS_URL")
    monkeypatch.setattr(operator, "SCREEN", str(tmp_path / "no-terminal"))
    with pytest.raises(RigError, match="no terminal"):
        open_mover(MoverSettings(), tmp_path)


def test_an_operator_loads_a_fitting_where_the_driver_cannot(tmp_path, attended, lab_package, monkeypatch):
    fitting = replace(N3, name="N3-open", earmould="open")
    (tmp_path / "lab_driver.py").write_text("class Driver:\n    def __init__(self, settings, root): pass")
    monkeypatch.delitem(sys.modules, "lab_driver", raising=False)
    screen = attended(person)
    drivers = [{"driver": "lab"}, {"driver": "command", "version": ["unused"]}, {"driver": "operator"}]
    for keys in drivers:
        control = open_aid_control(AidControlSettings(**keys), tmp_path)
        control.change_earmould(fitting)
        control.fit(fitting)
    told = screen.close()
    assert told.count("Put the earmould open on both aids") == told.count("Load the fitting N3-open") == 3
    monkeypatch.setenv("CI", "true")
    for keys in drivers[:2]:
        fails("unattended", "N3-open.*no `fit`", tmp_path, lambda aid: aid.fit(fitting), **keys)
    del sys.modules["lab_driver"]
