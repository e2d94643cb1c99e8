import os
import re
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import correlate

from hearing_aid.audio import Audio, pascal, read_audio, rms
from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.acoustics import Acoustics
from hearing_aid.project.build import Build
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.simulated import Simulator
from hearing_aid.simulator import build_process
from hearing_aid.simulator.builds import build_sha256, check_build
from support.needs import shared

KINDS = {"library": {"library": "aid.so"}, "command": {"command": ["aid"]}, "python": {"python": "plain:Aid"}}
SEALED = replace(Fitting.of("N3"), earmould="sealed")
LEFT = replace(SEALED, audiograms={"left": SEALED.audiograms["left"]})
NOISE = pink_noise(1, 70, 24_000)


def build(kind="library", settings="10 48", **keys):
    return Build(**KINDS[kind] | {"rate_hz": 24_000, "block": 32, "settle_s": 0, "settings": settings} | keys)


def opened(root, build, fitting=LEFT, acoustics=None):
    simulator = Simulator(fitting, acoustics, root)
    simulator.load(AidSetup(build=build))
    return closing(simulator)


def pressure(take):
    return take.recording.samples[:, 0] * take.full_scale_pa[0]


def gain_db(take, start_s=0.1, end_s=0.9):
    heard, played = (
        rms(samples[round(start_s * rate_hz) : round(end_s * rate_hz)])
        for samples, rate_hz in ((pressure(take), take.recording.rate_hz), (NOISE.samples, NOISE.rate_hz))
    )
    return 20 * np.log10(heard / played)


def at(time_s, act):
    return lambda wait_until: (wait_until(time_s), act())


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_runs_with_its_own_gain_and_one_block_of_delay_and_serves_requests(root, kind):
    with opened(root, build(kind), SEALED) as simulator:
        take = simulator.play(NOISE, 1, [at(0.5, lambda: simulator.set_volume(-6))])
        assert take.ears == ("left", "right") and not take.problems
        assert correlate(pressure(take), NOISE.samples[:, 0]).argmax() - (NOISE.length - 1) == 48 + 32
        assert [gain_db(take, 0.1, 0.49), gain_db(take, 0.51, 0.9)] == pytest.approx([20, 14], abs=0.1)
        simulator.set_program(2)
        with pytest.raises(RigError, match="cannot serve the request `program 2`"):
            simulator.play(NOISE, 1, [])


@pytest.mark.parametrize(("rate_hz", "block"), [(8000, 1), (96_000, 4099)])
def test_any_rate_and_block_work_over_a_long_take(root, rate_hz, block):
    time_s = np.arange(3 * 20_000) / 20_000
    chirp = Audio(np.sin(2 * np.pi * (300 + 400 * time_s) * time_s), 20_000).at_level(80)
    with opened(root, build(settings="2 1", rate_hz=rate_hz, block=block)) as simulator:
        take = simulator.play(chirp, 1, [])
    late_s = np.arange(take.recording.length) / take.recording.rate_hz - (block + 1) / rate_hz
    expected = 2 * np.sqrt(2) * pascal(80) * np.sin(2 * np.pi * (300 + 400 * late_s) * late_s)
    assert rms((pressure(take) - expected)[(late_s > 0.05) & (late_s < 2.9)]) < pascal(45)


def test_a_build_with_no_requests_serves_its_only_fitting_and_refuses_the_rest(root):
    with opened(root, build(library="deaf.so")) as simulator:
        simulator.set_volume(0)
        assert gain_db(simulator.play(NOISE, 1, [])) == pytest.approx(20, abs=0.1)
        simulator.mute(["left"])
        assert gain_db(simulator.play(NOISE, 1, [])) < -30
        simulator.set_volume(-6)
        with pytest.raises(RigError, match="`volume -6`"):
            simulator.play(NOISE, 1, [])


def test_a_named_fitting_is_requested_with_its_audiogram(root):
    mild = Fitting({"left": Audiogram((250, 4000), (20, 40))}, "mild", earmould="sealed")
    with opened(root, build(), mild) as simulator:
        assert gain_db(simulator.play(NOISE, 1, [])) == pytest.approx(0, abs=0.1)
        simulator.fit(replace(mild, name="other"))
        with pytest.raises(RigError, match="`fitting other 250:20 4000:40`"):
            simulator.play(NOISE, 1, [])


@pytest.mark.parametrize("forks", [build_process.FORKS, False])
def test_state_lasts_from_take_to_take_and_a_crash_or_a_restart_ends_it(root, forks, monkeypatch):
    monkeypatch.setattr(build_process, "FORKS", forks)
    with opened(root, build(settings="10 48 abort 36000")) as simulator:
        first, crashed, after = (simulator.play(NOISE, 1, []) for _ in range(3))
        restarted = simulator.play(NOISE, 1, [at(0.4, simulator.reset)])
        simulator.fit(LEFT)
        next_item = simulator.play(NOISE, 1, [])
    assert not first.problems + after.problems + restarted.problems
    assert first.recording.sha256() == after.recording.sha256() == next_item.recording.sha256()
    (crash,) = crashed.problems
    assert (crash.code, crash.gate, crash.cause, crash.ear) == ("crash", "crash", "firmware", "left")
    assert re.search(r"SIGABRT.* at 0\.50 s.*last words", crash.message, re.DOTALL)
    assert gain_db(crashed, 0.1, 0.49) == pytest.approx(20, abs=0.1) and gain_db(crashed, 0.51, 1) < -30


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"settings": "1 1 hang 6000", "timeout_s": 1}, r"hung .* at 0\.25 s.*last words"),
        ({"settings": "1 1 nan 6000"}, r"non-finite .* at 0\.25 s"),
        ({"settings": "1 1 exit 6000", "settle_s": 1}, "exited with status 0, before the take"),
        ({"settings": "1 1 abort 0"}, "SIGABRT.* in hearing_aid_open, before the take"),
        ({"kind": "command", "settings": "1 1 abort 6000"}, r"SIGABRT.* at 0\.25 s.*last words"),
        ({"kind": "python", "settings": "1 1 raise"}, "raised ZeroDivisionError.*plain.py"),
        ({"kind": "python", "settings": "1 1 short"}, "returned 31 samples, not 32"),
    ],
)
def test_each_way_to_fail_is_a_crash(root, keys, told):
    with opened(root, build(**keys)) as simulator:
        for _ in range(2):
            take = simulator.play(NOISE, 1, [])
            assert [one.gate for one in take.problems] == ["crash"]
            assert re.search(told, take.problems[0].message, re.DOTALL)
            assert np.isfinite(take.recording.samples).all()


def test_a_slow_build_that_makes_progress_has_not_hung(tmp_path):
    slow = "import time\nclass Aid:\n def __init__(*_): pass\n def process(_, x): return time.sleep(0.2) or x"
    (tmp_path / "plain.py").write_text(slow)
    with opened(tmp_path, build("python", block=2400, timeout_s=1.5)) as simulator:
        assert not simulator.play(NOISE, 1, []).problems


def test_a_build_that_does_not_open_is_an_error(root):
    with opened(root, build(settings="")) as simulator, pytest.raises(RigError, match="returned 3"):
        simulator.play(NOISE, 1, [])


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"library": "gone.so"}, "gone.so: no such file"),
        ({"library": "misnamed.so"}, "lacks the symbol `hearing_aid_process`"),
        ({"library": "foreign"}, "cannot be loaded.*architecture"),
        ({"kind": "command", "command": ["foreign"]}, "cannot be started.*architecture"),
        ({"kind": "command", "command": "aid --fast"}, "no program `aid --fast`"),
        ({"kind": "python", "python": "gone:Aid"}, "no Python module `gone`"),
        ({"kind": "python", "python": "plain:Other"}, "needs a class `Other`"),
    ],
)
def test_what_cannot_run_is_refused_beforehand(root, keys, told):
    elf = (root / "aid.so").read_bytes()
    (root / "foreign").write_bytes(elf[:18] + b"\x5e\0" + elf[20:])  # for an Xtensa signal processor
    os.chmod(root / "foreign", 0o755)  # noqa: PTH101
    with pytest.raises(HearingAidError, match=told):
        check_build(build(**keys), root)


def test_the_record_names_what_ran_and_a_rebuild_in_mid_run_is_refused(root, tmp_path):
    shutil.copy(root / "aid.so", tmp_path)
    with opened(tmp_path, build()) as simulator:
        identity = simulator.identify()
        assert (identity.stand_in, identity.build_sha256) == (
            "the build aid.so",
            file_sha256(root / "aid.so"),
        )
        shutil.copy(root / "deaf.so", tmp_path / "aid.so")
        with pytest.raises(RigError, match="changed during the run"):
            simulator.play(NOISE, 1, [])
        simulator.load(AidSetup(firmware="3.0", image="broken.so", simulated={}))
        identity = simulator.identify()
    assert (identity.firmware, identity.build_sha256) == ("simulated", "")
    assert identity.stand_in == "the built-in model, not the firmware broken.so"


def test_the_hash_covers_a_commands_files_and_a_whole_package(root, tmp_path):
    (tmp_path / "dsp").mkdir()
    builds = (
        build("command", command=[str(root / "aid"), "dsp/gain.py"]),
        build("python", python="dsp.aid:Aid"),
    )
    hashes = set()
    for gain in "12":
        (tmp_path / "dsp" / "gain.py").write_text(gain)
        hashes |= {build_sha256(one, tmp_path) for one in builds}
    assert len(hashes) == 4


def test_a_build_howls_within_1_db_of_the_nyquist_limit_on_every_measured_path(root):
    files = sorted(shared("data/feedback-paths").glob("*.wav"))
    assert len(files) == 43
    acoustics = Acoustics(variation=0, earmoulds={file.stem: {"rest": str(file)} for file in files})
    rate_hz, size, silence = 24_000, 1 << 17, Audio(np.zeros(3 * 24_000), 24_000)
    hz = np.fft.rfftfreq(size, 1 / rate_hz)
    with opened(root, build(settings="1 48"), acoustics=acoustics) as simulator:
        for file in files:
            path = read_audio(file)
            response = np.fft.rfft(path.samples[:, 0], size)
            response = np.interp(hz, np.fft.rfftfreq(size, 1 / path.rate_hz), response, right=0)
            round_trip = response * np.exp(-2j * np.pi * hz * (48 + 32) / rate_hz)
            in_phase = np.diff(round_trip.imag > 0, append=False) & (round_trip.real > 0)
            limit_db = -20 * np.log10(np.abs(round_trip[in_phase]).max())
            simulator.fit(replace(LEFT, earmould=file.stem))
            for over_db in (-0.25, 0.25):
                simulator.set_volume(limit_db + over_db)
                howls = rms(pressure(simulator.play(silence, 1, []))[-rate_hz // 4 :]) > pascal(110)
                assert howls == (over_db > 0), file.name
