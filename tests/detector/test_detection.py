from dataclasses import replace

import numpy as np
import pytest
import soxr
import torch
from safetensors.torch import save_file
from scipy import signal

from hearing_aid.analysis.evaluation import evaluate
from hearing_aid.analysis.recordings import examine_recording
from hearing_aid.analysis.stretches import stretches
from hearing_aid.audio import Audio, read_audio, rms
from hearing_aid.audio.events import EARS, Event, frame_count, joined, to_mask
from hearing_aid.audio.spectra import power_spectrogram, smoothed
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings, metrics
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import synthetic_room
from hearing_aid.simulator.takes import simulate
from hearing_aid.simulator.truth import howl_mask
from hearing_aid_models.corpus import voices
from hearing_aid_models.corpus.look_alikes import laboratory_signal
from hearing_aid_models.corpus.loops import amplified
from hearing_aid_models.corpus.noises import pump
from hearing_aid_models.corpus.sounds import unit
from hearing_aid_models.detector.tones import steady_howls
from hearing_aid_models.detector.weights import load_networks, save_networks
from hearing_aid_models.loading import SHIPPED, load_detector
from hearing_aid_scenarios import BUILT_IN, FROZEN_SET
from support.needs import shared
from support.takes import FITTING, clean, disturbed, voice, with_tone

FRAMES = frame_count(6)
FOREIGN = ["speech-john-3", "speech-ljspeech-2", "babble", "traffic"]


@pytest.fixture(scope="module")
def detector():
    return load_detector()


def agreement(truth, found):
    return metrics.mcc(metrics.confusion(metrics.classes(truth, FRAMES), metrics.classes(found, FRAMES)))


@pytest.mark.parametrize(
    ("folder", "use_reference", "floor"),
    [
        ("third-party-aids", True, 0.88),
        ("second-simulator", True, 0.92),
        ("third-party-aids", False, 0.82),
        ("second-simulator", False, 0.85),
    ],
)
def test_it_holds_on_aids_that_it_never_saw(detector, folder, use_reference, floor):
    result = evaluate(find_recordings([shared(f"data/{folder}")]), [detector], use_reference=use_reference)
    assert result.models[0].merged.mcc >= floor


def test_events_name_their_ear_and_carry_confidence_range_and_level(detector):
    events = detector.detect(disturbed().recording, voice())
    assert agreement(disturbed().truth, events) > 0.8
    assert {(event.kind, event.ear) for event in events} == {("howl", "left"), ("alpha", "left")}
    for event in events:
        assert 0.5 < event.confidence <= 1
        assert 500 < event.low_hz < event.high_hz < 9000
        assert event.severity is not None


@pytest.mark.parametrize(
    "change",
    [
        lambda audio: audio.resampled(44_100),
        lambda audio: audio.resampled(96_000),
        lambda audio: Audio(audio.samples * -0.03, audio.rate_hz),
        lambda audio: Audio(soxr.resample(audio.samples, 20_000, 20_002), audio.rate_hz),
    ],
    ids=["44.1 kHz", "96 kHz", "lower and inverted", "drifting"],
)
def test_how_it_was_recorded_hardly_matters(detector, change):
    before = after = 0
    for one in find_recordings([FROZEN_SET]):
        recording, reference = read_audio(one.audio), read_audio(one.reference)
        truth, *found = (
            metrics.classes(events, one.frames)
            for events in (
                one.events(),
                *(detector.detect(it, reference) for it in (recording, change(recording))),
            )
        )
        before, after = (
            before + metrics.confusion(truth, found[0]),
            after + metrics.confusion(truth, found[1]),
        )
    assert metrics.mcc(after) == pytest.approx(metrics.mcc(before), abs=0.02)


@pytest.mark.parametrize("channels", [[0, 1], [0], [0, 0]], ids=["two ears", "mono", "one ear twice"])
def test_it_works_with_no_reference(detector, channels):
    scores = []
    for take in map(disturbed, range(8)):
        events = detector.detect(Audio(take.recording.samples[:, channels], 20_000), None)
        scores.append(agreement(take.truth, events))
        assert all((event.ear is None) == (len(channels) == 1) for event in events)
    assert np.mean(scores) > (0.8 if channels == [0, 1] else 0.6)


def test_dry_studio_speech_is_clean_with_no_reference(detector):
    assert detector.detect(voice(), None) == []


@pytest.mark.parametrize("name", ["kettle", "birdsong", "flute", "alarm"])
def test_look_alikes_in_the_reference_are_not_howl(detector, name):
    played = read_audio(BUILT_IN / f"audio/{name}.flac").at_level(65)
    take = simulate(played, AidDesign(canceller=Canceller(step=0)), FITTING, [], 0)
    assert detector.detect(take.recording, played) == take.truth == []


def with_foreign(name, movements=()):
    """The voice, with another sound 5 dB under it that the reference lacks."""
    other = read_audio(BUILT_IN / f"audio/{name}.flac").resampled(voice().rate_hz).at_level(60)
    sound = Audio(voice().samples + np.resize(other.samples, voice().samples.shape), voice().rate_hz)
    return simulate(sound, AidDesign(modulation=Modulation(enabled=False)), FITTING, movements, 0)


@pytest.mark.parametrize("channels", [[0, 1], [0]], ids=["two ears", "mono"])
@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_sound_is_not_an_artefact(detector, name, channels):
    take = with_foreign(name)
    events = detector.detect(Audio(take.recording.samples[:, channels], 20_000), voice())
    assert take.truth == []
    assert np.mean(metrics.classes(events, FRAMES) > 0) < 0.02


def test_a_talker_is_named_as_foreign_sound_and_howl_is_not(detector):
    other = read_audio(BUILT_IN / "audio/speech-john-3.flac").resampled(20_000).samples[:40_000]
    samples = clean().samples.copy()
    samples[60_000:100_000] += other * (4 * rms(samples) / rms(other))
    (note,) = examine_recording(Audio(samples, 20_000), voice(), detector).notes
    assert "sound that the reference lacks" in note
    for recording in (clean(), disturbed().recording):
        assert examine_recording(recording, voice(), detector).notes == []


def test_howl_is_found_under_foreign_sound(detector):
    takes = [with_foreign(name, [Movement(object="phone", start_s=1, hold_s=2)]) for name in FOREIGN]
    assert np.mean([agreement(take.truth, detector.detect(take.recording, voice())) for take in takes]) > 0.7


def test_a_sweep_from_a_poor_loudspeaker_in_a_room_is_hardly_marked(detector):
    rng = np.random.default_rng(0)
    sweep = signal.chirp(np.arange(120_000) / 20_000, 30, 6, 9500, "logarithmic")
    heard = signal.fftconvolve(np.tanh(sweep + 0.2), synthetic_room(0.7, 0, 20_000, rng))[:120_000]
    events = detector.detect(Audio(heard + rng.normal(0, 0.002, 120_000), 20_000), Audio(sweep, 20_000))
    assert np.mean(metrics.classes(events, FRAMES) > 0) < 0.05


@pytest.mark.parametrize(("make", "most_share"), [(laboratory_signal, 0.04), (pump, 0.1)])
def test_test_signals_and_pumps_are_mostly_clean_with_no_reference(detector, make, most_share):
    marked = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        heard, _ = amplified(unit(make(120_000, 20_000, rng)), 20_000, False, rng)
        marked.append(metrics.classes(detector.detect(Audio(heard.samples[:, 0], 20_000), None), FRAMES) > 0)
    # A few of these hold one steady tone, which nothing tells from a howl.
    assert np.count_nonzero(np.mean(marked, axis=1) < 0.05) >= 75
    assert np.mean(marked) < most_share


@pytest.mark.parametrize("reference", [voice(), None], ids=["guided", "blind"])
def test_a_loud_low_tone_is_howl(detector, reference):
    events = detector.detect(with_tone(clean(), 300, 20, 2, 4), reference)
    assert to_mask(events, FRAMES, "howl")[frame_count(2) : frame_count(4)].mean() > 0.8


@pytest.mark.parametrize("reference", [voice(), None], ids=["guided", "blind"])
def test_plain_loops_that_run_away_or_pulse_are_found_in_mono(detector, reference):
    matrix = 0
    for seed in range(48):
        heard, truth = amplified(
            voice().samples[:, 0] / rms(voice().samples), 20_000, True, np.random.default_rng(seed)
        )
        found = detector.detect(Audio(heard.samples[:, 0], 20_000), reference)
        matrix += metrics.confusion(metrics.classes(truth, FRAMES, "left"), metrics.classes(found, FRAMES))
    assert metrics.mcc(matrix) > 0.75


def test_a_howl_that_swells_and_fades_in_a_quiet_room_is_found_in_a_short_mono_clip(detector):
    shares = []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        heard, truth = amplified(rng.standard_normal(40_000, np.float32), 20_000, True, rng, swelling=True)
        howling = to_mask(truth, frame_count(2), "howl", "left")
        if howling.mean() > 0.5:
            events = detector.detect(Audio(heard.samples[:, 0], 20_000), None)
            shares.append(to_mask(events, frame_count(2), "howl")[howling].mean())
    assert len(shares) > 30 and np.mean(np.array(shares) > 0.7) > 0.85


@pytest.mark.parametrize("talker", ["recorded", "synthetic"])
def test_brief_pulses_that_build_up_in_a_noisy_hall_are_found_in_part_in_mono(detector, talker):
    time_s, found = np.arange(200_000) / 20_000, []
    for seed in range(48):
        rng = np.random.default_rng(seed)
        speech = voices.voice(200_000, 20_000, rng) if talker == "synthetic" else voice(10).samples[:, 0]
        # One round of the loop, which comes back 2.5 dB louder each second.
        pulse = signal.gausspulse(time_s % rng.uniform(0.08, 0.16) - 0.04, rng.uniform(1500, 4500), 0.015)
        twin = unit(speech) + rng.normal(0, 0.1, 200_000)
        both = np.c_[twin + unit(pulse) * 10 ** (2.5 * (time_s - 8) / 20), twin] / 100
        truth = howl_mask(*smoothed(power_spectrogram(Audio(both, 20_000))), 0)
        events = detector.detect(Audio(both[:, 0], 20_000), None)
        found += [*to_mask(events, len(truth), "howl")[truth]]
    assert np.mean(found) > 0.09


@pytest.mark.parametrize("reference", [voice(), None], ids=["guided", "blind"])
@pytest.mark.parametrize(("frequency_hz", "level_db"), [(1000, -10), (3300, -10), (8000, -10), (2000, 30)])
def test_a_tone_that_lasts_the_whole_take_is_howl(detector, reference, frequency_hz, level_db):
    events = detector.detect(with_tone(clean(), frequency_hz, level_db), reference)
    assert all(to_mask(events, FRAMES, "howl", ear).mean() > 0.95 for ear in EARS)


def test_a_tone_of_some_seconds_under_speech_is_found_in_mono(detector):
    recording = with_tone(clean(12), 700, -8, 6, 12).samples[:, 0]
    mask = to_mask(detector.detect(Audio(recording, 20_000), None), frame_count(12), "howl")
    assert mask[frame_count(6) :].mean() > 0.7 > 0.1 > mask[: frame_count(5)].mean()


@pytest.mark.parametrize("frequency_hz", [900, 1700, 2345, 3100, 4400])
def test_a_clipped_howl_in_mono_is_not_taken_for_a_chord(detector, frequency_hz):
    clipped = np.clip(with_tone(clean(), frequency_hz, 70).samples[:, 0], -1, 1)
    assert to_mask(detector.detect(Audio(clipped, 20_000), None), FRAMES, "howl").mean() > 0.95


@pytest.mark.parametrize("reference", [voice(), None], ids=["guided", "blind"])
@pytest.mark.parametrize("frequency_hz", [800, 2500, 7000])
def test_a_loud_tone_that_starts_at_once_is_howl_throughout(detector, reference, frequency_hz):
    events = detector.detect(with_tone(clean(), frequency_hz, 30, 2, 4, ears=(1, 0)), reference)
    assert to_mask(events, FRAMES, "howl", "left")[frame_count(2) : frame_count(4)].mean() > 0.98


@pytest.mark.parametrize("reference", [voice(), None], ids=["guided", "blind"])
def test_a_loop_that_runs_away_in_a_hall_is_howl_though_it_sounds_like_noise(detector, reference):
    hall, played = synthetic_room(0.4, -10, 20_000, np.random.default_rng(0)), np.zeros(120_000)
    for start in range(0, 120_000, 2000):
        fed_back = signal.fftconvolve(np.r_[np.zeros(2000), played[:start]], 3 * hall)[start : start + 2000]
        played[start : start + 2000] = np.clip(voice().samples[start : start + 2000, 0] + fed_back, -1, 1)
    assert to_mask(detector.detect(Audio(played, 20_000), reference), FRAMES, "howl")[frame_count(2) :].all()


def test_a_saturated_loop_is_howl_throughout(detector):
    aid = AidDesign(gain_db=25, canceller=Canceller(step=0, shift_hz=0), modulation=Modulation(enabled=False))
    events = detector.detect(simulate(voice(), aid, FITTING, [], 0, label=False).recording, voice())
    assert all(to_mask(events, FRAMES, "howl", ear).mean() > 0.95 for ear in EARS)


@pytest.mark.parametrize("reference", [voice(), None], ids=["guided", "blind"])
@pytest.mark.parametrize(
    ("frequency_hz", "start_s", "end_s"), [(10_200, 2, 2.5), (14_000, 2, 2.2), (19_000, 0, 6)]
)
def test_howl_above_the_networks_band_is_found(detector, reference, frequency_hz, start_s, end_s):
    recording = with_tone(clean().resampled(48_000), frequency_hz, 0, start_s, end_s, ears=(0, 1))
    (event,) = detector.detect(recording, reference)
    assert (event.kind, event.ear) == ("howl", "right")
    assert (event.start_s, event.end_s) == pytest.approx((start_s, end_s), abs=0.06)
    assert event.high_hz > 0.95 * frequency_hz


def test_a_high_tone_of_the_programme_is_not_howl(detector):
    recording, reference = (with_tone(one.resampled(48_000), 13_000, -5, 1, 3) for one in (clean(), voice()))
    assert not any(event.high_hz > 10_000 for event in detector.detect(recording, reference))


def test_with_no_reference_the_other_ear_explains_high_notes_but_not_a_lasting_whistle(detector):
    ears = clean().resampled(48_000)
    assert detector.detect(with_tone(ears, 13_000, -5, 1, 3), None) == []
    events = detector.detect(with_tone(ears, 13_000, -5), None)
    assert all(to_mask(events, FRAMES, "howl", ear).mean() > 0.95 for ear in EARS)


def partials(*levels_db):
    phases = 2 * np.pi * 535 * np.outer(np.arange(120_000) / 20_000, 1 + np.arange(len(levels_db)))
    return np.sin(phases) @ 10 ** (np.array(levels_db) / 20)


def stretch_of(heard, played):
    noise = np.random.default_rng(0).normal(0, 1e-4, len(heard))
    return next(stretches(Audio(heard + noise, 20_000), Audio(played, 20_000)))


def test_a_steady_stimulus_explains_its_tones_though_it_is_aligned_seconds_off():
    stretch = stretch_of(partials(0), partials(0))
    assert not steady_howls(replace(stretch, lags=[(-frame_count(2.5), 0.7)])).any()


def test_a_weak_partial_that_the_aid_lifts_is_not_a_steady_howl():
    heard, played = partials(0, 0), partials(0, -30)
    noise = np.random.default_rng(0).normal(0, 1, 120_000)
    band = signal.sosfilt(signal.butter(8, [1150, 1300], "bandpass", fs=20_000, output="sos"), noise)
    assert not steady_howls(stretch_of(heard, played + band)).any()
    assert steady_howls(stretch_of(heard, partials(0) + band)).mean() > 0.95


def test_range_and_level_are_the_tones(detector):
    (event,) = detector.detect(with_tone(clean(), 3000, 10, 2, 3, ears=(1, 0)), voice())
    assert 2700 < event.low_hz < 3000 < event.high_hz < 3300
    assert event.over_programme_db == pytest.approx(10, abs=3)


def test_a_change_of_volume_is_not_howl_and_hides_none(detector):
    louder = Audio(clean(12).samples * np.repeat([1, 8], [160_000, 80_000])[:, None], 20_000)
    assert detector.detect(louder, voice(12)) == []
    events = detector.detect(with_tone(louder, 3000, 10, 8, 12), voice(12))
    assert to_mask(events, frame_count(12), "howl")[frame_count(8) :].mean() > 0.9


def test_a_long_drifting_recording_has_no_seams(detector):
    late = np.r_[np.zeros((60_000, 2)), soxr.resample(clean(60).samples, 20_000, 20_010)]
    (event,) = detector.detect(with_tone(Audio(late, 20_000), 2500, 15, 19, 24, ears=(1, 0)), voice(60))
    assert (event.start_s, event.end_s) == pytest.approx((19, 24), abs=0.05)


def test_pieces_are_joined_per_ear_and_scraps_dropped():
    pieces = [("left", 1, 2), ("left", 2, 2.02), ("right", 2, 3), ("right", 2.2, 2.5), ("left", 5, 5.02)]
    events = joined(Event("howl", *piece) for piece in pieces)
    assert events == [Event("howl", "left", 1, 2.02), Event("howl", "right", 2, 3)]


def test_shipped_models_are_small_and_load():
    assert SHIPPED["default"].stat().st_size < 2e6
    assert SHIPPED["lauridsen"].stat().st_size < 10e6
    assert [load_detector(name).name for name in SHIPPED] == list(SHIPPED)


def test_bad_model_files_are_refused(tmp_path):
    torch.save({"weights": torch.zeros(1)}, tmp_path / "pickle")
    known = {"architecture": "excess", "format_version": "1", "widths": "{}"}
    save_file({"a": torch.zeros(1)}, tmp_path / "unfit", known)
    save_file({"a": torch.zeros(1)}, tmp_path / "newer", known | {"format_version": "6"})
    networks = load_networks(SHIPPED["default"])
    networks["guided"].head.bias.data[0] = np.nan
    save_networks(tmp_path / "nan", networks)
    causes = {
        "absent": "no model",
        "pickle": "pickled",
        "unfit": "not fit",
        "newer": "upgrade",
        "nan": "non-finite",
    }
    for name, cause in causes.items():
        with pytest.raises(HearingAidError, match=cause):
            load_detector(tmp_path / name)
