from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import welch

from hearing_aid.audio import Audio, pascal, read_audio, rms
from hearing_aid.audio.events import frame_count, to_mask
from hearing_aid.audio.spectra import power_spectrogram
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS, nal_rp_gain_db
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import EarAcoustics, standard_acoustics
from hearing_aid.simulator.loudspeaker import through_room
from hearing_aid.simulator.takes import RATE_HZ, built_in_loop, simulate
from hearing_aid.simulator.truth import howl_mask
from hearing_aid_scenarios import BUILT_IN, SPEECH
from support.needs import shared

FITTING = (STANDARD_AUDIOGRAMS["N3"],) * 2
PLAIN = AidDesign(canceller=Canceller(step=0, shift_hz=0), modulation=Modulation(enabled=False))
LINEAR = PLAIN.model_copy(update={"compression_ratio": 1})
VOICE = Audio(read_audio(SPEECH[0]).resampled(RATE_HZ).samples[: 4 * RATE_HZ], RATE_HZ).at_level(65)
HAND = [Movement(ear="left", start_s=1, hold_s=1)]


def open_loop():
    return [EarAcoustics(np.zeros(8), np.zeros((3, 8)), np.ones(1), leak_db=-100)] * 2


def left_loop(design, acoustics, rate_hz=RATE_HZ):
    return built_in_loop("left", design, FITTING[0], acoustics, rate_hz, 0)


def seconds(take, kind, ear=None):
    return sum(event.duration_s for event in take.truth if event.kind == kind and ear in (None, event.ear))


def nyquist_limit_db(path, rate_hz):
    """From the aid's measured open-loop response, and not from the simulator's own tables."""
    click = np.zeros((2, 1 << 14), np.float32)
    click[0, 0] = 0.01
    quiet = [replace(one, ambient_db_spl=-200, recorder_noise_db_spl=-200) for one in open_loop()]
    loop = left_loop(LINEAR.model_copy(update={"microphone_noise_db_spl": -200}), quiet[0], rate_hz)
    response = loop.process(click)[loop.aid.hop :] / click[0, 0]
    round_trip = np.fft.rfft(response, 1 << 16) * np.fft.rfft(path, 1 << 16)
    in_phase = (np.abs(np.angle(round_trip)) < 0.02) & (round_trip.real > 0)
    return -20 * np.log10(np.abs(round_trip[in_phase]).max())


def test_howl_starts_within_1_db_of_the_nyquist_limit_on_every_measured_path():
    files = sorted(shared("data/feedback-paths").glob("*.wav"))
    assert len(files) == 43
    for file in files:
        measured = read_audio(file)
        path, rate_hz = measured.samples[:, 0], measured.rate_hz
        limit_db = nyquist_limit_db(path, rate_hz)
        paths = [path * 10 ** ((limit_db + over_db) / 20) for over_db in (-0.5, 0.5)]
        ears = [EarAcoustics(one, np.tile(one, (3, 1)), np.ones(1)) for one in paths]
        loops = [left_loop(LINEAR, ear, rate_hz) for ear in ears]
        under, over = (
            loop.process(np.zeros((2, 2 * rate_hz), np.float32))[-rate_hz // 4 :] for loop in loops
        )
        assert rms(under) < pascal(70) and rms(over) > pascal(90), file.name
        assert loops[0].aid.stable_gain_db(paths[0]) == pytest.approx(0.5, abs=0.2), file.name


@pytest.mark.parametrize("name", ["N2", "N5", "S2"])
def test_the_gain_is_the_prescription(name):
    noise = Audio(np.random.default_rng(0).standard_normal(2 * RATE_HZ), RATE_HZ).at_level(60)
    audiogram = STANDARD_AUDIOGRAMS[name]
    take = simulate(noise, LINEAR, (audiogram, audiogram), [], 0, acoustics=open_loop(), label=False)
    (hz, played), (_, heard) = (
        welch(one.samples[:, 0], RATE_HZ, nperseg=200) for one in (noise, take.recording)
    )
    bins = [7, 10, 20, 40, 60]
    np.testing.assert_allclose(
        10 * np.log10(heard / played)[bins], nal_rp_gain_db(audiogram, hz[bins]), atol=1
    )


def test_compression_halves_a_change_of_level_at_ratio_2():
    aid = PLAIN.model_copy(update={"compression_ratio": 2, "knee_db_spl": 30})
    soft, loud = (
        rms(simulate(VOICE.at_level(db), aid, FITTING, [], 0, acoustics=open_loop()).recording.samples)
        for db in (55, 75)
    )
    assert 20 * np.log10(loud / soft) == pytest.approx(10, abs=1)


def test_a_hand_makes_howl_in_its_own_ear_while_it_is_near():
    take = simulate(VOICE, PLAIN, FITTING, HAND, 0)
    assert seconds(take, "howl", "left") > 0.7
    assert all(event.ear == "left" and 1 < event.start_s < event.end_s < 2.9 for event in take.truth)
    assert simulate(VOICE, PLAIN, FITTING, [], 0).truth == []


def test_the_canceller_shortens_howl_and_the_modulation_turns_it_into_alpha():
    cancelling = AidDesign(canceller=Canceller(step=0.03), modulation=Modulation(enabled=False))
    modulating = PLAIN.model_copy(update={"modulation": Modulation(trigger_db=0, wait_ms=10, period_ms=24)})
    plain, cancelled, modulated = (
        simulate(VOICE, aid, FITTING, HAND, 0) for aid in (PLAIN, cancelling, modulating)
    )
    assert seconds(cancelled, "howl") < 0.7 * seconds(plain, "howl")
    assert seconds(modulated, "howl") < 0.5 * seconds(plain, "howl")
    assert seconds(modulated, "alpha", "left") > 1
    assert seconds(modulated, "alpha", "right") == seconds(plain, "alpha") == 0


def test_a_fast_canceller_howls_more_with_the_least_restraint_and_stays_finite():
    alarm = read_audio(BUILT_IN / "audio/alarm.flac").at_level(65)
    restrained, loose = (
        simulate(alarm, PLAIN.model_copy(update={"canceller": one}), FITTING, [], 0)
        for one in (Canceller(step=0.5, shift_hz=0, restraint=restraint) for restraint in (1, 1e-5))
    )
    assert seconds(loose, "howl") > 2 * seconds(restrained, "howl")
    assert np.isfinite(loose.recording.samples).all()
    with pytest.raises(ValueError, match="restraint"):
        Canceller(restraint=0)


def gating_db(**pattern):
    """The gain of 1.6 to 6.3 kHz over time, with the pattern forced on, and the take's labels."""
    noise = Audio(np.random.default_rng(0).standard_normal(3 * RATE_HZ), RATE_HZ).at_level(60)
    forced = Modulation(trigger_db=-100, wait_ms=0, period_ms=64, band_hz=625, **pattern)
    ears = [replace(one, rest_path=np.full(8, 1e-4), near_paths=np.zeros((3, 8))) for one in open_loop()]
    on, off = (
        simulate(noise, LINEAR.model_copy(update={"modulation": one}), FITTING, [], 0, acoustics=ears)
        for one in (forced, Modulation(enabled=False))
    )
    gain = power_spectrogram(on.recording)[0] / power_spectrogram(off.recording)[0]
    return 10 * np.log10(gain[20:420, 20:84:8]), on.truth


@pytest.mark.parametrize(
    ("pattern", "like_next_band", "like_next_period"),
    [
        ("in-phase", 1, 1),
        ("checkerboard", -1, 1),
        ("stepped", 0, 1),
        ("scattered", 0, 1),
        ("random", 0, 0),
        ("jittered", 0, 0),
    ],
)
def test_each_pattern_has_its_own_order(pattern, like_next_band, like_next_period):
    gain_db, truth = gating_db(pattern=pattern)
    signs = np.sign(gain_db + 10)
    assert (signs[:, 1:] * signs[:, :-1]).mean() == pytest.approx(like_next_band, abs=0.4)
    assert (signs[10:] * signs[:-10]).mean() == pytest.approx(like_next_period, abs=0.25)
    assert {event.kind for event in truth} == {"alpha"}


def test_a_boost_raises_the_open_part_and_a_steady_cut_is_not_alpha():
    assert np.quantile(gating_db(pattern="in-phase", boost_db=4)[0], 0.8) == pytest.approx(4, abs=0.5)
    gain_db, truth = gating_db(duty=0, depth_db=12)
    assert np.quantile(gain_db, [0.1, 0.9]) == pytest.approx([-12, -12], abs=1)
    assert truth == []


def test_a_seed_fixes_a_take_and_other_seeds_differ_like_repeats():
    first, again, other = (simulate(VOICE, AidDesign(), FITTING, HAND, seed) for seed in (1, 1, 2))
    assert first.recording.sha256() == again.recording.sha256() != other.recording.sha256()
    assert seconds(other, "alpha") == pytest.approx(seconds(first, "alpha"), rel=0.4)


def test_block_size_does_not_change_the_sound():
    acoustics = standard_acoustics(FITTING[0], 0, RATE_HZ, np.random.default_rng(0))
    quiet = replace(acoustics, ambient_db_spl=-200, recorder_noise_db_spl=-200)
    whole, pieces = (left_loop(AidDesign(microphone_noise_db_spl=-200), quiet) for _ in range(2))
    sound = through_room(VOICE.samples[:RATE_HZ, 0], quiet, RATE_HZ)
    blocks = [pieces.process(block) for block in np.split(sound, [1, 50, 3000, 3007], axis=1)]
    np.testing.assert_allclose(np.concatenate(blocks), whole.process(sound), atol=1e-4)


def test_a_dead_ear_gives_only_leaked_sound():
    left, right = simulate(VOICE, AidDesign(dead_ears=("left",)), FITTING, HAND, 0).recording.samples.T
    assert rms(VOICE.samples) / 30 < rms(left) < rms(VOICE.samples) / 5 < rms(right) / 5


def test_a_whole_take_of_howl_is_labelled_throughout():
    rng = np.random.default_rng(0)
    ears = [standard_acoustics(FITTING[0], index, RATE_HZ, rng) for index in range(2)]
    take = simulate(VOICE, LINEAR.model_copy(update={"gain_db": 20}), FITTING, [], 0, acoustics=ears)
    assert to_mask(take.truth, frame_count(VOICE.duration_s), "howl", "right").mean() > 0.95


@pytest.mark.parametrize(("frames", "covered"), [(400, True), (140, False)])
def test_only_a_tone_of_over_a_second_counts_where_the_programme_covers_it(frames, covered):
    twin = np.ones((frames, 129))
    twin[60:90] = 1000
    power = twin.copy()
    power[:, 40] += 1000
    assert howl_mask(power, twin, 0.1)[60:90].all() == covered
