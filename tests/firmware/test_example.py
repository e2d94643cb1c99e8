"""The example firmware by itself, with no acoustic loop."""

import ctypes
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from hearing_aid.audio import pascal
from hearing_aid.project.config import load_project
from support.firmware import AUDIBLE, BLOCK, NARROW, RATE_HZ, example_library
from support.lab import Lab
from support.needs import need


@pytest.fixture
def open_aid(tmp_path):
    def opened(settings="", ear="left", status=0):
        # Each copy of the file has globals of its own.
        copy = shutil.copy(example_library(), tmp_path / f"{len(list(tmp_path.iterdir()))}.so")
        aid = ctypes.CDLL(str(copy))
        assert aid.hearing_aid_open(ear.encode(), settings.encode()) == status
        return aid

    return opened


def through(aid, sound_pa):
    heard, played = (sound_pa / 20).astype(np.float32), np.zeros(len(sound_pa), np.float32)
    microphone, receiver = heard.ctypes.data, played.ctypes.data
    for at in range(0, heard.nbytes, 4 * BLOCK):
        aid.hearing_aid_process(ctypes.c_void_p(microphone + at), ctypes.c_void_p(receiver + at), BLOCK)
    return played * 20


def tone(hz, db_spl, seconds=1):
    return np.sqrt(2) * pascal(db_spl) * np.sin(2 * np.pi * hz * np.arange(seconds * RATE_HZ) / RATE_HZ)


def hiss(db_spl, seconds=1):
    return pascal(db_spl) * np.random.default_rng(0).standard_normal(seconds * RATE_HZ)


def final_db_spl(sound_pa):
    return 20 * np.log10(sound_pa[-RATE_HZ // 4 :].std() / pascal(0) + 1e-9)


def test_it_compresses_and_limits(open_aid):
    soft, middle, loud = (final_db_spl(through(open_aid(), tone(2500, db))) for db in (50, 66, 110))
    assert middle - soft == pytest.approx(16 / 1.6, abs=1)
    assert loud == pytest.approx(100, abs=0.5)


def test_it_shifts_high_tones_and_leaves_low_ones(open_aid):
    for hz, heard_hz in [(400, 400), (2500, 2520)]:
        assert np.abs(np.fft.rfft(through(open_aid(), tone(hz, 60)))).argmax() == heard_hz


@pytest.mark.parametrize(
    ("asked", "change_db"),
    [
        ("volume -6", -6),
        ("program 3", 4),  # It has no noise reduction.
        ("fitting mild 500:20 1000:25 2000:35 4000:45", -6.9),
        ("fitting severe 250:55 1000:55 2000:65 4000:75", 7.1),
    ],
)
def test_requests_change_the_gain(open_aid, asked, change_db):
    aid, sound = open_aid(), tone(2500, 60, 8)
    before = final_db_spl(through(aid, sound))
    assert aid.hearing_aid_request(asked.encode()) == 0
    assert final_db_spl(through(aid, sound)) - before == pytest.approx(change_db, abs=0.3)


@pytest.mark.parametrize("asked", ["", "program 9", "volume", "fitting other", "fitting a 500:20 x"])
def test_it_refuses_other_requests(open_aid, asked):
    assert open_aid().hearing_aid_request(asked.encode()) == 1


@pytest.mark.parametrize("settings", ["clack_db_spl=1", "gain_db", "gain_db=1,5", "ear=middle"])
def test_it_refuses_other_settings(open_aid, settings, capfd):
    open_aid(settings, status=1)
    assert settings in capfd.readouterr().err


def test_each_fault_changes_the_sound_of_its_ear_in_a_way_of_its_own(open_aid):
    first, second = np.r_[hiss(65), hiss(25), hiss(48), hiss(100)], np.r_[tone(700, 70, 2), hiss(65, 2)]

    def played(settings, ear):
        aid = open_aid(settings, ear)
        before = through(aid, first)
        aid.hearing_aid_request(b"volume 0")
        return np.r_[before, through(aid, second)]

    healthy, seen = {ear: played("", ear) for ear in ("left", "right")}, set()
    for name, (settings, _) in AUDIBLE.items():
        ear, other = ("right", "left") if "ear=right" in settings else ("left", "right")
        faulty = played(settings, ear)
        assert np.abs(faulty - healthy[ear]).max() > pascal(60), name
        seen.add(faulty.tobytes())
        if "ear=" in settings:
            assert np.array_equal(played(settings, other), healthy[other]), name
    assert len(seen) == len(AUDIBLE)


def pulses(hz):
    return hiss(65, 2) * (np.arange(2 * RATE_HZ) * hz / RATE_HZ % 1 < 0.5)


@pytest.mark.parametrize(
    ("name", "trigger", "near_miss"),
    [
        ("diverges-on-a-loud-tone", tone(1400, 80, 2), tone(1400, 70, 2)),
        ("aliases-a-loud-high-tone", tone(5200, 80, 2), tone(4000, 80, 2)),
        ("hole-in-the-gain-table", hiss(73, 2), hiss(77, 2)),
        ("stalls-on-a-rhythm", pulses(9), pulses(6)),
    ],
)
def test_a_narrow_fault_needs_its_own_sound(open_aid, name, trigger, near_miss):
    for sound, shows in [(trigger, True), (near_miss, False)]:
        assert np.array_equal(through(open_aid(NARROW[name]), sound), through(open_aid(), sound)) != shows


def test_the_source_is_clean_c99():
    assert example_library("-std=c99", "-O1", "-pedantic", "-Wall", "-Wextra", "-Werror").is_file()


def test_it_builds_as_a_windows_library_that_exports_the_three_functions(tmp_path):
    need(shutil.which("x86_64-w64-mingw32-gcc"), "MinGW")
    assert Lab(tmp_path).command("init", "--firmware").exit_code == 0
    build(tmp_path, "x86_64-w64-mingw32-gcc", "-O0").check_returncode()
    listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", tmp_path / "build" / "aid.so"])
    exported = listing.split(b"[Ordinal/Name Pointer] Table")[1].split(b"\n\n")[0].decode().splitlines()[1:]
    assert [line.split()[-1] for line in exported] == [
        f"hearing_aid_{name}" for name in ("open", "process", "request")
    ]


def build(folder, compiler, *options):
    command = [sys.executable, folder / "firmware" / "build.py", *options]
    return subprocess.run(command, env=os.environ | {"CC": compiler}, capture_output=True, text=True)


def test_a_failed_build_says_why_and_leaves_no_old_library(tmp_path):
    lab = Lab(tmp_path)
    assert "python firmware/build.py" in lab.command("init", "--firmware").output
    library = load_project(tmp_path / "hearing-aid.toml").settings.aids["mine"].build.library
    lab.write(library, "old")
    result = build(tmp_path, "no-such-compiler")
    assert result.returncode == 1 and "no compiler `no-such-compiler`" in result.stderr
    assert not (tmp_path / library).exists()


def test_init_leaves_a_teams_own_source_alone(tmp_path):
    lab = Lab(tmp_path)
    lab.write("firmware/aid.c", "mine")
    assert "overwrites nothing" in str(lab.command("init", "--firmware").exception)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]
