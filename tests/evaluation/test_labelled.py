import numpy as np
import pytest
import soundfile

from hearing_aid.audio.events import Event
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import agreement, find_recordings, folds, reviewed


def make(folder, *names, seed=0):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".txt":
            path.touch()
        else:
            soundfile.write(path, np.random.default_rng(seed).uniform(-1, 1, (32_000, 1)), 8000)


def test_files_pair_up_in_any_format_case_and_folder(tmp_path):
    make(tmp_path, "a.WAV", "A.Ref.flac", "a.TXT", "a.anna.txt", "a.ref.txt", "a.1.ogg", "a.1.txt")
    make(tmp_path, "deep/er/b.flac", ".hidden/c.wav", "._a.wav")
    found = {recording.name: recording for recording in find_recordings([tmp_path])}
    assert set(found) == {"a", "a.1", "deep/er/b"}
    assert found["a"].reference == tmp_path / "A.Ref.flac"
    assert set(found["a"].annotations) == {"", "anna"}
    assert found["a.1"].reference is None and found["a.1"].events() == []


def test_files_named_by_a_shell_pattern_count_once(tmp_path):
    make(tmp_path, "a.wav", "a.ref.wav", "a.txt")
    assert find_recordings([*tmp_path.iterdir(), tmp_path]) == find_recordings([tmp_path])


def test_no_label_file_means_unreviewed(tmp_path, caplog):
    make(tmp_path, "a.wav", "a_anna.txt")
    recordings = find_recordings([tmp_path])
    assert recordings[0].events() is None
    assert "a_anna.txt" in caplog.text
    with pytest.raises(HearingAidError, match="has a label file"):
        reviewed(recordings)


def test_equal_names_in_two_folders_are_told_apart(tmp_path):
    make(tmp_path, "monday/a.wav", "tuesday/a.wav")
    assert [r.name for r in find_recordings(sorted(tmp_path.iterdir()))] == ["monday/a", "tuesday/a"]


@pytest.mark.parametrize(
    ("names", "given", "cause"),
    [
        (["a.wav", "A.flac"], ".", "same name"),
        (["a.wav", "a.ref.wav", "a.ref.flac"], ".", "references of one recording"),
        (["a.ref.wav", "a.txt"], ".", "no recordings"),
        ([], "missing", "no such file"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, names, given, cause):
    make(tmp_path, *names)
    with pytest.raises(HearingAidError, match=cause):
        find_recordings([tmp_path / given])


def test_annotators_are_merged_by_union_and_compared(tmp_path):
    make(tmp_path, "a.wav")
    (tmp_path / "a.anna.txt").write_text("1\t2\thowl left\n3\t3\talpha\n")
    (tmp_path / "a.bo.txt").write_text("1.5\t2.5\thowl left\n")
    recordings = find_recordings([tmp_path])
    assert recordings[0].events() == [Event("howl", "left", 1, 2.5), Event("alpha", None, 3, 3.05)]
    [pair] = agreement(recordings)
    assert pair.annotators == ("anna", "bo")
    assert pair.shared == pytest.approx(0.5 / 1.55, abs=0.01)


@pytest.mark.parametrize("label", ["1500\t2500\thowl", "3\t5\thowl", "4.1\t4.2\thowl", "-2\t-1\thowl"])
def test_labels_outside_the_audio_are_refused(tmp_path, label):
    make(tmp_path, "a.wav")
    (tmp_path / "a.txt").write_text(label)
    with pytest.raises(HearingAidError, match=r"outside a\.wav, which lasts 4\.00 s"):
        find_recordings([tmp_path])[0].events()


def test_a_file_that_is_not_audio_fails_only_when_used(tmp_path):
    (tmp_path / "a.wav").write_text("no sound")
    [recording] = find_recordings([tmp_path])
    with pytest.raises(HearingAidError, match="cannot be read as audio"):
        _ = recording.frames


def test_a_source_stays_in_one_fold(tmp_path):
    make(tmp_path, "piano__1.wav", "v2/Piano__2.wav", "x.wav", "x.ref.wav", "y.wav", "y.ref.wav")
    make(tmp_path, "z.wav", "z.ref.wav", seed=1)
    recordings = find_recordings([tmp_path])
    parts = {frozenset(recording.name for recording in part) for part in folds(recordings, 3)}
    assert parts == {frozenset(names) for names in (["piano__1", "v2/Piano__2"], "xy", "z")}
    with pytest.raises(HearingAidError, match="at least 4 different sources"):
        folds(recordings, 4)


def test_a_recording_with_extra_channels_is_refused(tmp_path):
    soundfile.write(tmp_path / "take.wav", np.zeros((8000, 3)), 8000)
    (tmp_path / "take.txt").write_text("0.1\t0.2\thowl")
    with pytest.raises(HearingAidError, match="has 3 channels"):
        find_recordings([tmp_path])[0].events()
