"""The listening review: its questions, its file, its figures and its export."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from hearing_aid.alignment import align
from hearing_aid.audio import Audio, open_audio, write_audio
from hearing_aid.audio.events import Event
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings
from hearing_aid.records.folder import read_run
from hearing_aid.review import excerpts
from hearing_aid.review.answers import Answer, Mark, ReviewFile, excerpt_of, read_review
from hearing_aid.review.export import clips, export
from hearing_aid.review.questions import questions
from hearing_aid.review.subject import Marked, folder_subject, run_subject
from hearing_aid.review.summary import precision, summary
from hearing_aid.sign_off.bundle import verify_bundle
from hearing_aid_models.annotation.labelling import Job
from support import stored_runs as made
from support.lab import noise

LAG_S = 0.4


def folder_with(home, events, seconds=12):
    """One recording, whose right ear is its reference 0.4 s later."""
    played = noise(1, seconds).samples[:, 0]
    ears = np.column_stack([noise(2, seconds).samples[:, 0], np.roll(played, round(LAG_S * 20_000))])
    write_audio(home / "one.flac", Audio(ears, 20_000))
    write_audio(home / "one.ref.flac", Audio(played, 20_000))
    return folder_subject("the folder", find_recordings([home]), lambda _: Marked(events))


def saved(path, subject, answers):
    """`answers` has a question, what was heard and any missed marks."""
    file = ReviewFile(
        reviewer="Listener",
        saved=datetime(2026, 3, 2, 9, tzinfo=UTC),
        subject=subject.name,
        subject_sha256=subject.sha256,
        answers=[Answer(excerpt=excerpt_of(one), heard=heard, missed=rest) for one, heard, *rest in answers],
    )
    path.write_text(file.model_dump_json())
    return path


def reviewed(home, events, heard):
    subject = folder_with(home / "in", events)
    by_event = {question.event: question for question in questions(subject)}
    answers = [(by_event[event], answer) for event, answer in zip(events, heard, strict=True) if answer]
    return read_review(saved(home / "review.json", subject, answers), subject)


def failed_run(folder):
    return made.store(folder, made.scenario(folder, "calm"), made.scenario(folder, "loud", 9))


def test_decisive_and_doubtful_events_come_first_and_unmarked_stretches_follow(tmp_path):
    sure, doubtful = (Event("alpha", "left", 1, 1.4, confidence) for confidence in (0.99, 0.6))
    items = [
        made.scenario(tmp_path, name, takes=(made.take(tmp_path, name, events=(event,)),))
        for name, event in {"sure": sure, "doubtful": doubtful}.items()
    ]
    loud = made.take(tmp_path, "x", events=(made.HOWL,))
    made.store(tmp_path, *items, made.scenario(tmp_path, "loud", 9, takes=(loud,)))
    asked = questions(run_subject(read_run(tmp_path), tmp_path))
    assert [one.event for one in asked] == [made.HOWL, doubtful, sure, None, None, None]
    assert all(not one.track.events for one in asked[3:])


@pytest.mark.parametrize("seed", range(10))
def test_no_exported_time_is_unreviewed_and_no_answer_is_bent(tmp_path, seed):
    chance = np.random.default_rng(seed)
    events = [
        Event(str(chance.choice(["howl", "alpha"])), "right", start_s, start_s + chance.uniform(0.05, 0.6))
        for start_s in chance.uniform(0, 11.3, 5).tolist()
    ]
    heard = chance.choice(["howl", "alpha", "nothing", "unsure", ""], 5).tolist()
    review = reviewed(tmp_path, events, heard)
    for clip in clips(review):
        assert clip.track.ear == "right"
        for at_s in np.linspace(clip.start_s, clip.end_s, 200)[1:-1]:
            assert any(one.start_s <= at_s <= one.end_s for one, _ in review.answered)
            said = {
                one for event, one in zip(events, heard, strict=True) if event.start_s < at_s < event.end_s
            }
            labelled = {one.kind for one in clip.labels if one.start_s < at_s - clip.start_s < one.end_s}
            assert said - {"nothing"} == labelled


def test_the_export_is_a_labelled_folder_with_its_references_lined_up(tmp_path):
    events = [Event("howl", "right", 2, 2.5), Event("howl", "right", 9, 9.5), Event("howl", "left", 2, 3)]
    export(reviewed(tmp_path, events, ["alpha", "nothing", ""]), tmp_path / "out")
    first, second = sorted(find_recordings([tmp_path / "out"]), key=lambda one: not one.events())
    [label] = first.events()
    assert (label.kind, label.start_s, label.end_s) == (
        "alpha",
        pytest.approx(1.5, 0.01),
        pytest.approx(2, 0.01),
    )
    assert second.events() == []
    assert first.source == second.source
    [found] = align(second.sound, open_audio(second.reference))
    assert found.found
    assert found.lag_s == pytest.approx(0, abs=0.01)


def test_an_artefact_in_an_unmarked_stretch_is_exported_only_with_its_place(tmp_path):
    subject = folder_with(tmp_path / "in", [])
    placed, vague, *_ = sorted(questions(subject), key=lambda one: one.start_s)
    mark = Mark(kind="howl", start_s=1, end_s=1.5)
    review = read_review(saved(tmp_path / "r", subject, [(placed, "howl", mark), (vague, "howl")]), subject)
    [clip] = clips(review)
    assert (clip.track, clip.labels) == (placed.track, [Event("howl", None, 1, 1.5)])
    assert "Unmarked stretches: 2 reviewed, 2 with an artefact." in summary(review)


def test_precision_is_clopper_and_pearson_s_for_a_plain_sample():
    found = precision({"other": 20}, [("other", passage, passage < 17) for passage in range(20)])
    assert (found.estimate, found.low, found.high) == pytest.approx((0.85, 0.6211, 0.9679), abs=1e-4)


def test_a_group_with_no_answer_may_be_anything():
    found = precision({"doubtful": 50, "other": 50}, [("doubtful", passage, False) for passage in range(50)])
    assert (found.low, found.high) == pytest.approx((0, 0.5355), abs=1e-3)


def test_the_interval_holds_though_doubtful_events_come_first_and_passages_err_as_one():
    chance = np.random.default_rng(0)
    found = [
        precision(
            {"doubtful": 100, "other": 900},
            [
                (group, (group, passage), right)
                for group, passages, share in (("doubtful", 20, 0.3), ("other", 8, 0.9))
                for passage, right in enumerate(chance.random(passages) < share)
                for _ in range(chance.integers(1, 5))
            ],
        )
        for _ in range(300)
    ]
    assert np.mean([one.estimate for one in found]) == pytest.approx(0.84, abs=0.02)
    assert np.mean([one.low <= 0.84 <= one.high for one in found]) >= 0.95


def test_the_sign_off_shows_a_review_beside_a_verdict_that_it_does_not_change(command, tmp_path):
    folder = failed_run(tmp_path / "run")
    subject = run_subject(read_run(folder), folder)
    file = saved(tmp_path / "review.json", subject, [(questions(subject)[0], "nothing")])
    assert "no waiver" in command("sign-off", folder, "--review", file)[1]
    assert command("sign-off", folder, "--review", file, "--draft", "--out", tmp_path / "bundle")[0] == 0
    page = (tmp_path / "bundle/sign-off.html").read_text(encoding="utf-8")
    assert "By Listener, 2026-03-02 09:00:00 UTC" in page
    assert "Events behind a failed gate: 1 of 1 reviewed, 1 rejected." in page
    assert (tmp_path / "bundle/evidence/review-1.json").read_bytes() == file.read_bytes()
    assert not verify_bundle(tmp_path / "bundle").faults
    assert "differ from" in command("sign-off", made.store(tmp_path / "other"), "--review", file)[1]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: file["answers"].append(file["answers"][0]), "answer 2 is repeated"),
        (lambda file: file["answers"][0]["excerpt"].update(ear="left"), "does not fit"),
        (lambda file: file["answers"][0].update(missed=[{"kind": "howl", "start_s": 0, "end_s": 9}]), "fit"),
        (lambda file: file.update(reviewer=" "), "reviewer"),
        (lambda file: file.update(format_version=7), "version 7"),
        (lambda file: file.update(answers=[]), "Answer more questions"),
    ],
)
def test_a_spoiled_review_is_refused(command, tmp_path, spoil, said):
    folder = failed_run(tmp_path / "run")
    subject = run_subject(read_run(folder), folder)
    path = saved(tmp_path / "review.json", subject, [(questions(subject)[0], "howl")])
    spoil(file := json.loads(path.read_text()))
    path.write_text(json.dumps(file))
    code, text = command("review", folder, "--answers", path, "--export", tmp_path / "out")
    assert (code, said in text, (tmp_path / "out").exists()) == (1, True, False)


def test_the_command_changes_no_evidence_and_overwrites_no_export(command, tmp_path):
    folder = failed_run(tmp_path / "run")
    subject = run_subject(read_run(folder), folder)
    file = saved(tmp_path / "review.json", subject, [(questions(subject)[0], "howl")])
    assert "must not change" in command("review", folder, "--out", folder / "page")[1]
    assert "must not change" in command("review", folder, "--answers", file, "--export", folder / "x")[1]
    assert "overwrites nothing" in command("review", folder, "--answers", file, "--export", tmp_path)[1]
    assert command("review", folder, "--export", tmp_path / "out")[0] == 2
    assert "nothing to review" in command("review", made.store(tmp_path / "pruned", made.scenario()))[1]


def test_the_ears_are_the_channels_that_annotate_was_given(command, tmp_path):
    channels = [noise(seed, 4).samples[:, 0] * gain for seed, gain in enumerate((1, 0.1, 0.5))]
    write_audio(tmp_path / "in/one.wav", Audio(np.column_stack(channels), 20_000))
    job = Job("one", tmp_path / "in/one.wav", None, tmp_path / "labels", channels=(2, 0))
    assert job.run(SimpleNamespace(name="deaf", sha256="", detect=lambda *_: [])).status == "labelled"
    assert command("review", tmp_path / "in", "--labels", tmp_path / "labels")[0] == 0
    subject = folder_subject("", find_recordings([tmp_path / "in"]), lambda _: Marked([], (2, 0)))
    assert subject.sha256 in (tmp_path / "in-review/index.html").read_text(encoding="utf-8")
    assert excerpts.heard(subject.tracks[0], 0, 4).samples[:, 0] == pytest.approx(channels[2])


def test_events_of_another_recording_are_refused(tmp_path):
    with pytest.raises(HearingAidError, match="Annotate it again"):
        folder_with(tmp_path, [Event("howl", "left", 20, 21)])
