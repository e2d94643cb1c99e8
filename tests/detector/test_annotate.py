import json
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from hearing_aid.audio import Audio, write_audio
from hearing_aid.audio.events import EARS, Event, frame_count, to_mask
from hearing_aid.labels import read_labels
from hearing_aid_cli.main import app
from hearing_aid_models.annotation.labelling import CannotJudge, annotate
from hearing_aid_models.loading import load_detector
from support.takes import clean, disturbed, voice, with_tone

NOISE = np.random.default_rng(0).normal(0, 1e-3, 60 * 20_000)
CLICKING = NOISE + (np.arange(len(NOISE)) % 13_000 == 0)


@pytest.fixture
def takes(tmp_path):
    for name, recording in (("clean", clean()), ("day 2/høj", disturbed().recording)):
        write_audio(tmp_path / f"in/{name}.wav", recording)
        write_audio(tmp_path / f"in/{name}.ref.wav", voice())
    return tmp_path / "in"


def run(takes, *options):
    return CliRunner().invoke(
        app, ["annotate", str(takes), "--out", str(takes.parent / "out"), *map(str, options)]
    )


def with_right_ear(samples, duration_s=6, from_s=0):
    recording = clean(duration_s).samples.copy()
    recording[from_s * 20_000 :, 1] = samples[from_s * 20_000 : len(recording)]
    return Audio(recording, 20_000)


def test_labels_have_ears_and_ranges_and_a_clean_take_gets_an_empty_file(takes):
    assert run(takes).exit_code == 0
    out = takes.parent / "out"
    assert (out / "clean.txt").read_text() == ""
    labels = read_labels(out / "day 2/høj.txt")
    assert {(label.kind, label.ear) for label in labels} == {("howl", "left"), ("alpha", "left")}
    assert all(label.low_hz < label.high_hz for label in labels)
    details = json.loads((out / "day 2/høj.annotation.json").read_bytes())["events"]
    assert len(details) == len(labels)
    assert all(event["confidence"] > 0.5 and event["severity"] for event in details)


def test_two_jobs_give_the_same_labels(takes):
    run(takes)
    labels = takes.parent / "out/day 2/høj.txt"
    alone = labels.read_text()
    labels.unlink()
    assert run(takes, "--jobs", 2).exit_code == 0
    assert labels.read_text() == alone


def test_a_rerun_skips_only_what_had_the_same_audio_and_model(takes):
    run(takes)
    assert "2 up to date" in run(takes).output
    write_audio(takes / "clean.wav", disturbed().recording)
    assert "1 labelled, 1 up to date" in run(takes).output
    assert "2 labelled" in run(takes, "--no-reference").output
    assert "2 labelled" in run(takes, "--no-reference", "--model", "lauridsen").output


def test_labels_that_a_person_wrote_or_edited_are_kept(takes):
    run(takes)
    edited, foreign = (takes.parent / "out" / name for name in ("clean.txt", "day 2/høj.txt"))
    edited.write_text("1\t2\thowl\n")
    assert "kept as edited" in run(takes).output
    foreign.with_suffix(".annotation.json").unlink()
    theirs = foreign.read_text()
    result = run(takes, "--no-reference")
    assert result.exit_code == 1
    assert "was edited since" in result.output and "not written by annotate" in result.output
    assert (edited.read_text(), foreign.read_text()) == ("1\t2\thowl\n", theirs)


@pytest.mark.parametrize(("bad", "cause"), [(np.nan, "non-finite"), (0, "right ear has only silence")])
def test_a_bad_file_loses_its_old_labels_and_the_others_are_done(takes, bad, cause):
    run(takes)
    (takes.parent / "out/day 2/høj.txt").unlink()
    write_audio(takes / "clean.wav", with_right_ear(np.full(len(NOISE), bad)))
    result = run(takes)
    assert result.exit_code == 1
    assert cause in result.output and "clean.wav" in result.output
    assert [path.name for path in (takes.parent / "out").rglob("*.txt")] == ["høj.txt"]


def test_extra_channels_are_chosen_by_option(tmp_path):
    channels = np.hstack([voice().samples, disturbed().recording.samples[:, ::-1]])
    write_audio(tmp_path / "in/a.wav", Audio(channels, 20_000))
    assert "--channels" in run(tmp_path / "in").output
    assert run(tmp_path / "in", "--channels", "3,2", "--reference-channel", 1).exit_code == 0
    assert {label.ear for label in read_labels(tmp_path / "out/a.txt")} == {"left"}


def test_one_reference_serves_a_folder_and_is_no_recording_itself(takes):
    (takes / "clean.ref.wav").rename(takes / "played.wav")
    assert "2 labelled;" in run(takes, "--reference", takes / "played.wav").output
    assert run(takes / "played.wav", "--reference", takes / "played.wav").exit_code == 2


@pytest.mark.parametrize(
    "options",
    ["--channels=left", "--channels=1,1", "--reference-channel=3", "--no-reference --reference-channel=1"],
)
def test_options_that_make_no_sense_are_refused(takes, options):
    assert run(takes, *options.split()).exit_code == 2


@pytest.mark.parametrize(
    ("recording", "reference", "cause"),
    [
        (with_right_ear(NOISE), voice(), "right ear has only noise"),
        (with_right_ear(NOISE), None, "right ear has only noise"),
        (with_right_ear(np.cumsum(NOISE) / 30), None, "right ear has only noise"),
        (with_right_ear(NOISE + 0.01 * np.sin(np.arange(len(NOISE)) * np.pi / 200)), None, "only noise"),
        (with_right_ear(np.full(len(NOISE), 0.1)), None, "right ear has only"),
        (Audio(np.stack([NOISE[:99_000]] * 2, axis=1), 20_000), None, "recording has only noise"),
        (Audio(NOISE[:198_000].reshape(-1, 2), 20_000), None, "left ear has only noise"),
        (with_right_ear(NOISE, 12, from_s=6), voice(12), "right ear falls silent at about 6 s"),
        (with_right_ear(NOISE, 60, from_s=19), voice(60), "right ear falls silent"),
        (clean(), Audio(voice().samples[::-1], 20_000), "reference does not belong"),
        (with_right_ear(NOISE, 12, from_s=6), None, "right ear falls silent at about 6 s"),
        (with_right_ear(0 * NOISE, from_s=4), voice(), "right ear falls silent at about 4 s"),
        (with_right_ear(CLICKING), None, "right ear does not hold"),
        (with_right_ear(CLICKING), voice(), "right ear does not hold"),
        (with_right_ear(clean().samples[:, 0] / 1000), voice(), "right ear does not hold"),
        (clean(), Audio(np.zeros(100_000), 20_000), "reference does not belong"),
        (Audio(clean().samples[:5000], 20_000), voice(), "too short"),
    ],
)
def test_what_would_be_clean_for_the_wrong_reason_is_refused(recording, reference, cause):
    with pytest.raises(CannotJudge, match=cause):
        annotate(recording, reference, load_detector())


def test_a_howl_that_drowns_the_programme_is_labelled_and_not_refused():
    drowned = np.clip(
        with_tone(Audio(np.stack([NOISE[:120_000]] * 2, axis=1), 20_000), 2900, 70).samples, -1, 1
    )
    for reference in (voice(), None):
        events = annotate(Audio(drowned, 20_000), reference, load_detector())
        assert all(to_mask(events, frame_count(6), "howl", ear).mean() > 0.95 for ear in EARS)


def test_a_steady_tone_as_the_programme_is_clean():
    tone = np.sin(2 * np.pi * 1000 * np.arange(120_000) / 20_000)
    recording = Audio(0.1 * tone[:, None] + NOISE[:240_000].reshape(-1, 2), 20_000)
    assert annotate(recording, Audio(tone, 20_000), load_detector()) == []


def test_audio_is_found_under_any_suffix_and_what_cannot_be_read_is_named(takes):
    (takes / "clean.wav").rename(takes / "clean.bwf")
    soundfile.write(takes / "odd.take", clean().samples, 20_000, format="WAV")
    for name in ("phone.m4a", "clean.aac", "day 2/x.raw", "notes.pdf"):
        (takes / name).write_bytes(b"\0\0\0\x20ftypM4A " + bytes(999))
    result = run(takes)
    assert result.exit_code == 1
    assert "phone.m4a: .m4a is not a format that is read" in result.output and "x.raw" in result.output
    assert sorted(path.stem for path in (takes.parent / "out").rglob("*.txt")) == ["clean", "høj", "odd"]
    assert "2 refused" in result.output


def test_a_reference_that_cannot_be_read_is_not_passed_over(takes):
    (takes / "clean.ref.wav").unlink()
    (takes / "clean.ref.m4a").write_bytes(bytes(999))
    assert "clean.ref.m4a: .m4a is not a format" in run(takes).output


def test_one_ear_on_both_channels_is_mono_and_a_part_is_called_a_part(tmp_path):
    write_audio(tmp_path / "in/twice.wav", Audio(disturbed().recording.samples[:, :1] * [1, -0.5], 20_000))
    write_audio(tmp_path / "in/third.wav", Audio(clean().samples[:40_000], 20_000))
    write_audio(tmp_path / "in/whole.wav", clean())
    write_audio(tmp_path / "played.wav", voice())
    for _ in ("labelled", "up to date"):
        third, twice, whole, _ = run(
            tmp_path / "in", "--reference", tmp_path / "played.wav"
        ).output.splitlines()
        assert "covers only 33% of the reference" in third
        assert "both channels hold the same ear" in twice
        assert whole.endswith(("clean", "up to date"))
    assert {label.ear for label in read_labels(tmp_path / "out/twice.txt")} == {None}


def test_channels_that_differ_only_for_a_moment_are_two_ears():
    twice = Audio(clean().samples[:, [0, 0]], 20_000)
    events = annotate(with_tone(twice, 3000, 10, 4, 5, ears=(0, 1)), voice(), load_detector())
    assert [event.ear for event in events if event.kind == "howl"] == ["right"]


def test_a_runaway_loop_is_labelled_but_marks_alone_do_not_excuse_a_wrong_reference():
    marks_all = SimpleNamespace(detect=lambda *_: [Event("howl", None, 0.5, 6)])
    chaos = Audio(np.clip(NOISE[:120_000] * np.geomspace(1, 1e30, 120_000), -1, 1), 20_000)
    assert annotate(chaos, voice(), marks_all) == marks_all.detect()
    with pytest.raises(CannotJudge, match="reference does not belong"):
        annotate(clean(), Audio(voice().samples[::-1], 20_000), marks_all)
    with pytest.raises(CannotJudge):
        annotate(chaos, voice(), SimpleNamespace(detect=lambda *_: []))


@pytest.mark.parametrize("ears", [1, 2])
def test_steady_street_noise_is_judged_with_a_note(ears, caplog):
    gusts = 1 + 0.2 * np.sin(np.arange(200_000) / 7000)
    street = Audio(NOISE[: ears * 200_000].reshape(-1, ears) * gusts[:, None], 20_000)
    assert annotate(street, None, load_detector()) == []
    assert "only a steady sound" in caplog.text


def test_a_long_loop_is_followed_to_its_end(caplog):
    loop = np.tile(voice().samples[:60_000], (30, 1))
    recording = Audio(np.vstack([np.zeros((37_000, 1)), loop]), 20_000)
    recording.samples[:, 0] += np.resize(NOISE, recording.length) * loop.std() * 20
    assert annotate(recording, Audio(loop, 20_000), SimpleNamespace(detect=lambda *_: [])) == []
    assert not caplog.text
