import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hearing_aid.analysis.aligned import align_take
from hearing_aid.analysis.disturbance import disturbances
from hearing_aid.audio import Audio, read_audio, rms, write_audio
from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.errors import HearingAidError
from hearing_aid.project.acoustics import Acoustics
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.records.action import Action
from hearing_aid.records.movement import Movement
from hearing_aid.rigs.rig import open_rig
from hearing_aid.rigs.simulated import Simulator
from hearing_aid.simulator.surroundings import Surroundings, acoustics_sha256
from hearing_aid_scenarios import SPEECH

N3 = Fitting.of("N3")
PLAIN = {"canceller": {"step": 0, "shift_hz": 0}, "modulation": {"enabled": False}}
NOISE = pink_noise(1, 60)


def simulated_rig(fitting=N3, **design):
    return open_rig("simulator", RigSettings(simulated=True), AidSetup(simulated=design), fitting, Path())


def peak_db(path):
    return 20 * np.log10(np.abs(np.fft.rfft(path, 4096)).max())


def level_db(take, start_s, end_s):
    start, stop = (round((take.programme_s[0] + at_s) * take.recording.rate_hz) for at_s in (start_s, end_s))
    return 20 * np.log10(rms(take.recording.samples[start:stop, 0]) * take.full_scale_pa[0])


@pytest.mark.parametrize(
    ("audiogram", "earmould", "howls"),
    [("N2", "vented", False), ("N4", "vented", True), ("N3", "closed", False), ("N3", "open", True)],
)
def test_with_a_named_earmould_more_gain_costs_margin(audiogram, earmould, howls):
    with closing(Simulator(replace(Fitting.of(audiogram), earmould=earmould))) as simulator:
        simulator.load(AidSetup(simulated=PLAIN))
        simulator.label = True
        assert bool(simulator.play(pink_noise(1, 40), 1, []).truth) == howls


@pytest.mark.parametrize("rate_hz", [16_000, 48_000])
def test_an_earmould_is_the_same_at_any_rate(rate_hz):
    surroundings = Surroundings(Acoustics(), Path())
    vented = surroundings.earmould("vented", "left", N3.audiograms["left"])
    assert peak_db(surroundings.nominal(vented, "left", rate_hz).rest_path) == pytest.approx(
        peak_db(vented.paths[0]), abs=0.05
    )


def test_nights_differ_more_than_takes_and_not_at_all_without_variation():
    def peaks_db(variation):
        surroundings = Surroundings(Acoustics(variation=variation), Path())
        earmould = surroundings.earmould(None, "left", N3.audiograms["left"])
        seeds = np.arange(10)[:, None] << 32 | np.arange(6)
        drawn = np.vectorize(
            lambda seed: peak_db(surroundings.for_take(earmould, "left", 20_000, seed).rest_path)
        )
        return drawn(seeds)

    varied = peaks_db(1)
    assert 0.05 < varied.std(axis=1).mean() < varied.mean(axis=1).std() / 2 < 0.4
    assert np.ptp(peaks_db(0)) == 0


def test_the_clocks_drift_as_the_night_has_it():
    clicks = np.zeros(21 * 20_000)
    clicks[[10_000, 410_000]] = 1
    with closing(Simulator(replace(N3, earmould="open"))) as simulator:
        simulator.mute(["left", "right"])
        first, last = np.array_split(
            simulator.play(Audio(clicks, 20_000), 1 << 32, []).recording.samples[:, 0], 2
        )
    measured_ppm = 1e6 * ((len(first) + last.argmax() - first.argmax()) / 400_000 - 1)
    drawn_ppm = Surroundings(Acoustics(), Path()).drift_ppm(None, 1 << 32 | 5)
    assert abs(drawn_ppm) > 5 and measured_ppm == pytest.approx(drawn_ppm, abs=2.5)


@pytest.mark.parametrize("ear", ["left", "right", "both"])
def test_the_ears_show_a_movement_even_with_an_aid_that_is_far_from_howling(ear, monkeypatch):
    speech = Audio(read_audio(SPEECH[0]).resampled(20_000).samples[:60_000], 20_000).at_level(65)
    hat = [Movement(object="hat", ear=ear, start_s=1, travel_s=0.15, hold_s=0.45)]
    with simulated_rig(gain_db=-20) as rig:
        moved = rig.play(speech, hat, 1)
        monkeypatch.setattr(rig.mover, "move", lambda movement, wait_until: movement.start_s)
        stuck = rig.play(speech, hat, 1)
    assert (
        disturbances(align_take(stuck, N3, None))[0] < 1.5 < 2 < disturbances(align_take(moved, N3, None))[0]
    )


@pytest.mark.parametrize(
    ("action", "just_after_db", "later_db"),
    [({"volume_db": -10}, (-11, -9), (-11, -9)), ({"program": 2}, (-9, -3), (-9, -3)),
     ({"restart": True}, (-40, -12), (-1, 1))],
)  # fmt: skip
def test_the_built_in_aid_acts_at_the_time_of_an_action(action, just_after_db, later_db):
    with simulated_rig() as rig:
        plain = rig.play(NOISE, seed=1)
        acted = rig.play(NOISE, seed=1, actions=[Action(at_s=0.4, **action)])
    before, just_after, later = (
        level_db(acted, *span) - level_db(plain, *span) for span in ((0.1, 0.39), (0.42, 0.48), (0.8, 1))
    )
    assert abs(before) < 0.01
    assert just_after_db[0] < just_after < just_after_db[1] and later_db[0] < later < later_db[1]


def test_a_take_of_the_built_in_aid_does_not_depend_on_earlier_ones():
    with simulated_rig() as rig:
        first = rig.play(NOISE, seed=1).recording.sha256()
        rig.play(pink_noise(1, 80), [Movement(start_s=0)], 7 << 32)
        assert first == rig.play(NOISE, seed=1).recording.sha256()


def test_a_labs_room_is_heard_at_the_right_level_and_without_its_latency(tmp_path):
    room = np.zeros(24_000)
    room[[4800, 4800 + 2400]] = 0.02, 0.01
    write_audio(tmp_path / "room.wav", Audio(room, 48_000))
    surroundings = Surroundings(Acoustics(room="room.wav"), tmp_path)
    response = surroundings.nominal(surroundings.earmould("open", "right", None), "right", 24_000).room
    assert sorted(np.argsort(-np.abs(response))[:2]) == [24, 24 + 1200]
    assert rms(np.convolve(pink_noise(2, 94, 24_000).samples[:, 0], response)) == pytest.approx(1, abs=0.15)


def test_acoustics_are_identified_by_content(tmp_path):
    def identity(name, gain=0.1, **keys):
        write_audio(tmp_path / name, Audio(np.r_[np.zeros(10), gain, np.zeros(20)], 16_000))
        return acoustics_sha256(Acoustics(earmoulds={"mine": {"rest": name}}, **keys), tmp_path)

    assert identity("a.wav") == identity("b.wav", variation=1.0)
    assert len({identity("a.wav"), identity("a.wav", 0.2), identity("a.wav", room="b.wav")}) == 3


@pytest.mark.parametrize(
    ("samples", "told"),
    [
        (np.zeros(100), "silent channel"),
        (np.ones((100, 3)), "3 channels"),
        (np.r_[np.zeros(2000), 1], "latency"),
        (np.r_[np.nan, 1], "non-finite"),
    ],
)
def test_a_file_that_is_no_feedback_path_is_refused(tmp_path, samples, told):
    write_audio(tmp_path / "path.wav", Audio(samples, 16_000))
    with pytest.raises(HearingAidError, match=f"path.wav: .*{told}"):
        acoustics_sha256(Acoustics(earmoulds={"mine": {"rest": "path.wav"}}), tmp_path)


def test_an_unknown_earmould_is_refused():
    with pytest.raises(HearingAidError, match="Did you mean `vented`"):
        Simulator(replace(N3, earmould="vent"))


def test_planning_and_running_a_build_do_not_import_numba_here():
    code = "import sys, hearing_aid.rigs.simulated; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
