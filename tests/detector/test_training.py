import shutil

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from hearing_aid.audio import Audio, write_audio
from hearing_aid.audio.events import Event
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings
from hearing_aid.labels import format_labels, format_unknown
from hearing_aid_cli.main import app
from hearing_aid_models.detector.blending import blend
from hearing_aid_models.detector.examples import ABSENT, IN_SOME_EAR, PRESENT, UNKNOWN, Excerpts, targets_of
from hearing_aid_models.detector.fitting import loss_of
from hearing_aid_models.detector.training import Training
from hearing_aid_models.loading import load_detector
from support.takes import disturbed


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus") / "takes"
    assert "SIMULATED" in command("simulate", "--out", folder, "--takes", 8, "--seconds", 3).output
    return folder


@pytest.fixture
def takes(simulated, tmp_path):
    return shutil.copytree(simulated, tmp_path / "takes")


def test_simulate_writes_labelled_takes_that_a_seed_fixes(simulated, tmp_path):
    recordings = find_recordings([simulated])
    assert len(recordings) == 8
    assert all(one.reference and one.events() is not None for one in recordings)
    assert any(one.events() for one in recordings)
    command("simulate", "--out", tmp_path, "--takes", 1, "--seconds", 3, "--seed", 5)
    (again,) = tmp_path.glob("*.txt")
    assert again.read_text() == (simulated / again.name).read_text()
    with pytest.raises(HearingAidError, match="not empty"):
        command("simulate", "--out", tmp_path)


@pytest.mark.parametrize(("value", "cause"), [(0, "only silence"), (np.nan, "non-finite")])
def test_simulate_refuses_a_source_with_no_sound(tmp_path, value, cause):
    write_audio(tmp_path / "a.wav", Audio(np.full(20_000, value), 20_000))
    with pytest.raises(HearingAidError, match=cause):
        command("simulate", tmp_path / "a.wav", "--out", tmp_path / "takes")


def test_fine_tuning_writes_a_model_and_a_card_and_leaves_out_the_unreviewed(takes, tmp_path):
    unreviewed, second, *_ = sorted(takes.glob("*.txt"))
    unreviewed.unlink()
    second.with_suffix(".anna.txt").write_text("0,5\t1,5\tSevere howl\n")
    output = command("train", takes, "--out", tmp_path / "lab", "--steps", 3, "--batch", 2).output
    assert f"unreviewed, with no label file: {unreviewed.stem}" in output
    assert "Agreement of (unnamed) and anna" in output
    tuned, card = load_detector(tmp_path / "lab.safetensors"), (tmp_path / "lab.md").read_text()
    assert tuned.sha256 != load_detector().sha256
    assert tuned.sha256 in card and load_detector().sha256 in card
    with pytest.raises(HearingAidError, match="exists"):
        command("train", takes, "--out", tmp_path / "lab")


def test_training_from_scratch_learns_and_resumes_after_an_interruption(simulated, tmp_path):
    lines = []

    def progress(line):
        lines.append(line)
        if len(lines) == 12:
            raise KeyboardInterrupt

    job = Training(
        find_recordings([simulated]), tmp_path / "new.safetensors", steps=20, batch=2, progress=progress
    )
    recordings = job.split()[0]
    with pytest.raises(KeyboardInterrupt):
        job.train_network("guided", recordings)
    job.train_network("guided", recordings)
    assert lines[12] == "guided: resuming at step 11"
    losses = [float(line.split()[-1]) for line in lines if "loss" in line]
    assert np.mean(losses[-5:]) < 0.85 * np.mean(losses[:3])
    assert job.checkpoint("guided", recordings[1:]) != job.checkpoint("guided", recordings)


def test_one_network_can_be_tuned_alone(takes, tmp_path):
    options = ["--steps", 2, "--batch", 2, "--only", "blind", "--no-rehearse", "--freeze", 4]
    command("train", takes, "--out", tmp_path / "lab", *options)
    before, after = load_detector().networks, load_detector(tmp_path / "lab.safetensors").networks
    assert torch.equal(before["guided"].head.weight, after["guided"].head.weight)
    assert not torch.equal(before["blind"].head.weight, after["blind"].head.weight)
    pairs = zip(before["blind"].spectral, after["blind"].spectral, strict=True)
    kept = [torch.equal(old.convolution.weight, new.convolution.weight) for old, new in pairs]
    assert kept == [True] * 4 + [False] * 2
    with pytest.raises(HearingAidError, match="both networks"):
        command("train", takes, "--out", tmp_path / "new", "--from", "scratch", *options)


def test_unknown_alpha_is_not_trained_as_absent(tmp_path):
    write_audio(tmp_path / "a.wav", disturbed().recording)
    howls = format_labels(event for event in disturbed().truth if event.kind == "howl")
    (tmp_path / "a.txt").write_text(format_unknown("alpha", 6) + howls)
    recordings = find_recordings([tmp_path])
    *_, targets = Excerpts(recordings, guided=False, seed=0)[0]
    assert targets[..., 0].unique().tolist() == [ABSENT, PRESENT]
    assert targets[..., 1].unique().tolist() == [UNKNOWN]
    with pytest.raises(HearingAidError, match="labels of both"):
        command("train", tmp_path, "--out", tmp_path / "his", "--rival", "lauridsen")


def test_blending_averages_the_weights_and_moves_each_kinds_threshold():
    start, tuned, shipped = (load_detector().networks["guided"] for _ in range(3))
    tuned.head.weight.data *= 3
    blend(start, tuned, 0.5, (1, -2))
    torch.testing.assert_close(tuned.head.weight, 2 * shipped.head.weight)
    assert (tuned.head.bias - shipped.head.bias).tolist() == pytest.approx([1, -2] * 4, abs=1e-5)


def test_no_source_is_on_both_sides_of_the_split(simulated, tmp_path):
    trained_on, held_out = Training(find_recordings([simulated]), tmp_path / "a").split()
    assert held_out and not {one.source for one in trained_on} & {one.source for one in held_out}


def test_faults_in_the_data_are_raised_before_training(takes, tmp_path):
    for reference in takes.glob("*.ref.wav"):
        reference.unlink()
    with pytest.raises(HearingAidError, match="has a reference"):
        command("train", takes, "--out", tmp_path / "a", "--from", "scratch")
    with pytest.raises(HearingAidError, match="not a detector"):
        command("train", takes, "--out", tmp_path / "a", "--from", "lauridsen")
    with pytest.raises(HearingAidError, match="not a safetensors"):
        command("train", takes, "--out", tmp_path / "a", "--from", "ninos")
    write_audio(next(takes.glob("*.wav")), Audio(np.ones((60_000, 3)), 20_000))
    with pytest.raises(HearingAidError, match="has 3 channels"):
        command("train", takes, "--out", tmp_path / "a")


def test_a_label_with_no_ear_is_met_by_either_ear():
    events = [Event("howl", None, 0, 0.06), Event("alpha", "right", 0, 0.06)]
    assert targets_of(events, 2, 0, 20)[:, 0].tolist() == [[IN_SOME_EAR, ABSENT], [IN_SOME_EAR, PRESENT]]
    assert targets_of(events, 1, 0, 20)[:, 0].tolist() == [[PRESENT, PRESENT]]
    logits = torch.tensor([9.0, -9.0]).view(1, 2, 1, 1)
    losses = {
        mark: loss_of(logits, torch.full(logits.shape, mark)) for mark in (IN_SOME_EAR, UNKNOWN, PRESENT)
    }
    assert losses[IN_SOME_EAR] < 0.01 and losses[UNKNOWN] == 0 and losses[PRESENT] > 4


def test_a_model_from_scratch_and_a_published_detector_are_written_and_load(simulated, tmp_path):
    command("train", simulated, "--out", tmp_path / "new", "--from", "scratch", "--steps", 1, "--batch", 2)
    command("train", simulated, "--out", tmp_path / "tuned", "--rival", "ninos")
    assert [load_detector(tmp_path / name).name for name in ("new.safetensors", "tuned.json")] == [
        "new",
        "ninos",
    ]
