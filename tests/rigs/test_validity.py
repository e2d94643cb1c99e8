"""Validity on simulated takes: what must stay valid, and faults that are planted in the samples."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from hearing_aid.analysis.aligned import align_take
from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import Event
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.project.scenario_files import read_scenarios
from hearing_aid.records.run import Channel
from hearing_aid_scenarios import BUILT_IN
from support.rig_takes import N3, bursts, codes, problems, simulated_take

RATE_HZ = 20_000
UNTAMED = {"canceller": {"step": 0, "shift_hz": 0}, "modulation": {"enabled": False}}
SCENARIOS = sorted(BUILT_IN.glob("*-still.toml"))


def tone(hz):
    return Audio(np.sin(2 * np.pi * hz * np.arange(3 * RATE_HZ) / RATE_HZ), RATE_HZ).at_level(70)


def with_samples(take, samples):
    return replace(take, recording=Audio(samples, RATE_HZ))


def witnessed(take, **witnesses):
    sounds = {name: Audio(value, RATE_HZ) if np.ndim(value) else value for name, value in witnesses.items()}
    return replace(take, witnesses=replace(take.witnesses, **sounds))


@pytest.fixture(scope="module")
def take():
    return simulated_take()


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_each_built_in_sound_is_valid_with_a_working_aid_and_not_with_a_dead_one(path):
    audio = read_scenarios(path)[0].programme().audio
    programme = Audio(audio.samples[: 3 * audio.rate_hz], audio.rate_hz)
    fitting = (f"N{1 + SCENARIOS.index(path) % 7}",) * 2
    assert codes(simulated_take(programme, fitting)) == []
    (problem,) = problems(simulated_take(programme, fitting, dead_ears=["right"]))
    assert (problem.code, problem.ear, problem.proven_rig_fault) == ("not-amplified", "right", False)


@pytest.mark.parametrize(
    "design",
    [
        {"gain_db": -10},
        {"high_gain_db": -10},
        {"canceller": {"shift_hz": 60, "shift_above_hz": 0}},
        {"distortion": 0.8},
        {"noise_reduction_db": 20},
        {"gain_db": 40, **UNTAMED},
    ],
    ids=str,
)
@pytest.mark.parametrize("programme", [bursts(2), tone(250)], ids=["noise", "tone"])
def test_bad_firmware_is_a_valid_measurement_even_on_the_mildest_fitting(programme, design):
    assert codes(simulated_take(programme, ("N1", "N1"), **design)) == []


@pytest.mark.parametrize("end_s", [0.4, 4])
def test_a_false_alarm_does_not_bring_a_dead_aid_to_life(end_s):
    assert codes(simulated_take(dead_ears=["left"]), [Event("howl", "left", 0, end_s)]) == ["not-amplified"]


def test_an_aid_that_starts_late_is_invalid(take):
    dead = simulated_take(dead_ears=["left"])
    scale = dead.full_scale_pa[0] / take.full_scale_pa[0]
    samples = np.vstack([dead.recording.samples[:9000] * scale, take.recording.samples[9000:]])
    assert [one.message for one in problems(with_samples(take, samples))] == [
        "The left aid was not amplifying at 0.0 s."
    ]


@pytest.mark.parametrize("programme", [bursts(3, seed=5), tone(2000)], ids=["noise", "tone"])
def test_another_programme_between_the_same_markers_is_invalid(take, programme):
    assert codes(replace(simulated_take(programme), stimulus=take.stimulus)) != []


@settings(derandomize=True, max_examples=15, deadline=None)
@given(at=st.integers(9000, 70_000), count=st.integers(50, 2500), put_in=st.booleans())
def test_any_slip_is_found(take, at, count, put_in):
    samples = take.recording.samples
    rest = 0.999 * samples[at - count if put_in else at + count :]
    assert codes(with_samples(take, np.vstack([samples[:at], rest]))) == ["dropout"]


def test_two_slips_that_cancel_are_found_and_the_cards_flag_makes_them_its_fault(take):
    samples = take.recording.samples
    slipped = with_samples(
        take, np.vstack([samples[:20_000], samples[20_300:50_300], 0.999 * samples[50_000:]])
    )
    assert [(one.code, one.proven_rig_fault) for one in problems(slipped)] == [("dropout", False)] * 2
    assert [(one.code, one.proven_rig_fault) for one in problems(witnessed(slipped, flagged=True))] == [
        ("dropout", True)
    ]
    assert codes(witnessed(take, flagged=True)) == []


@pytest.mark.parametrize(("drift_ppm", "expected"), [(-200, []), (100, []), (900, ["drift"])])
def test_clock_drift_is_measured(take, drift_ppm, expected):
    drifting = with_samples(take, soxr.resample(take.recording.samples, 1, 1 + drift_ppm * 1e-6))
    assert [one.drift_ppm for one in align_take(drifting, N3).alignments.values()] == pytest.approx(
        [drift_ppm] * 2, abs=15
    )
    assert codes(drifting) == expected


def test_a_blank_is_found_at_any_gain_and_a_coarse_converter_is_no_blank(take):
    wide = Channel(full_scale_pa=100 * take.full_scale_pa[0], coupler="flat")
    low, samples = replace(take, channels=dict.fromkeys(take.ears, wide)), take.recording.samples / 100
    assert codes(with_samples(low, np.round(samples * 2**15) / 2**15)) == []
    samples[30_000:30_040] = 0
    assert codes(with_samples(low, samples)) == ["dropout"]


def test_different_audiograms_show_swapped_ears():
    audiograms = (STANDARD_AUDIOGRAMS["N2"], STANDARD_AUDIOGRAMS["N4"])
    take = simulated_take(fitting=("N2", "N4"))
    assert codes(take, audiograms=audiograms) == []
    assert codes(with_samples(take, take.recording.samples[:, ::-1]), audiograms=audiograms) == [
        "swapped-ears"
    ]


def test_clipping_is_excused_by_a_howl_at_that_time_only(take):
    samples = take.recording.samples.copy()
    samples[40_000:41_000, 0] = np.clip(100 * samples[40_000:41_000, 0], -1, 1)
    clipped = with_samples(take, samples)
    assert codes(clipped, [Event("howl", "left", 1.95, 2.1)]) == []
    assert codes(clipped, [Event("howl", "left", 1, 1.2), Event("howl", "right", 1.95, 2.1)]) == ["clipped"]


def test_a_howl_that_reaches_the_reference_microphone_is_no_reason_to_try_again(take):
    heard = take.stimulus.samples[:, 0].copy()
    heard[30_000:40_000] += tone(3000).samples[:10_000, 0]
    noisy = witnessed(take, microphone=heard)
    assert codes(noisy, []) == ["room-noise"]
    assert codes(noisy, [Event("howl", "left", 1.5, 2)]) == []


def test_room_noise_does_not_hide_a_dead_aid():
    dead = simulated_take(dead_ears=["left"])
    noise = np.random.default_rng(0).normal(0, pascal(100), dead.stimulus.length)
    found = problems(witnessed(dead, microphone=dead.stimulus.samples[:, 0] + noise))
    assert [(one.code, one.proven_rig_fault) for one in found] == [
        ("room-noise", True),
        ("not-amplified", False),
    ]


def test_a_reboot_does_not_hide_behind_a_dropout(take):
    samples = take.recording.samples.copy()
    samples[30_000:45_000, 0] *= 0.001
    loopback = take.stimulus.samples[:, 0].copy()
    loopback[60_000:60_500] = 0
    found = problems(witnessed(with_samples(take, samples), loopback=loopback))
    assert [(one.code, one.proven_rig_fault) for one in found] == [("dropout", True), ("aid-stopped", False)]


def test_a_long_howl_does_not_excuse_an_aid_that_stops(take):
    samples = take.recording.samples.copy()
    samples[60_000:, 0] *= 0.001
    assert codes(with_samples(take, samples), [Event("howl", "left", 0, 4)]) == ["aid-stopped"]


def test_a_loopback_shows_a_gap_in_the_output_and_a_changed_level(take):
    played = take.stimulus.samples[:, 0]
    noise = np.random.default_rng(0).normal(0, pascal(0), len(played))
    gap = np.where(abs(np.arange(len(played)) - 30_000) < 300, 0, played)
    assert codes(witnessed(take, loopback=played + noise)) == []
    assert codes(witnessed(take, loopback=gap + noise)) == ["dropout"]
    assert codes(witnessed(take, loopback=played / 2 + noise)) == ["wrong-level"]
