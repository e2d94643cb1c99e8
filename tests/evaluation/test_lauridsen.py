import numpy as np
import pytest
import torch

from hearing_aid.audio import Audio, write_audio
from hearing_aid.audio.events import frame_count
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import find_recordings, metrics
from hearing_aid_models.lauridsen import detector as detectors
from hearing_aid_models.lauridsen import network
from hearing_aid_models.lauridsen.detector import Lauridsen, load_lauridsen, median_filter
from hearing_aid_models.lauridsen.examples import as_inputs, sample_examples
from hearing_aid_models.lauridsen.training import train_lauridsen
from support.labelled import planted, write_folder


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return find_recordings([write_folder(tmp_path_factory.mktemp("takes"), 6)])


@pytest.fixture(scope="module")
def weights(recordings, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "mine.safetensors"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "EPOCHS", 15)
        train_lauridsen(recordings, path)
    return path


def test_the_trained_system_labels_a_new_recording(weights):
    detector = load_lauridsen(weights)
    audio, truth = planted(99)
    found = detector.detect(audio.resampled(48_000), None)
    frames = frame_count(audio.duration_s)
    assert (
        metrics.mcc(metrics.confusion(metrics.classes(truth, frames), metrics.classes(found, frames))) > 0.85
    )
    assert all(event.ear is None and event.confidence > 0.3 for event in found)
    assert detector.tensors["hidden_weight"].shape == (1024, 387)
    assert weights.stat().st_size < 10**7
    assert detector.sha256 in weights.with_suffix(".md").read_text(encoding="utf-8")


def test_chunked_inference_equals_the_network_on_stacked_windows(weights, recordings, monkeypatch):
    monkeypatch.setattr(detectors, "CHUNK_FRAMES", 100)
    detector = load_lauridsen(weights)
    mean, basis, w1, b1, w2, b2 = (torch.tensor(detector.tensors[name]) for name in detectors.TENSORS)
    inputs = sample_examples(recordings[:1], 10**6, stretch=1, reference=False).windows(15).flatten(1)
    expected = (((inputs - mean) @ basis @ w1.T + b1).relu() @ w2.T + b2).softmax(1)
    np.testing.assert_allclose(detector.probabilities(planted(0)[0]), expected, atol=0.01)


@pytest.mark.parametrize("samples", [0, 1, 300])
def test_very_short_mono_recordings_are_judged(weights, samples):
    audio = Audio(np.zeros(samples), 44_100)
    assert all(event.end_s < 0.02 for event in load_lauridsen(weights).detect(audio, None))


def test_foreign_damaged_and_newer_weights_are_refused(weights, tmp_path, monkeypatch):
    path, tensors = tmp_path / "bad.safetensors", load_lauridsen(weights).tensors
    path.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(HearingAidError, match="not the weights"):
        load_lauridsen(path)
    Lauridsen(tensors | {"mean": tensors["mean"] * np.nan}).save(path)
    with pytest.raises(HearingAidError, match="damaged"):
        load_lauridsen(path)
    monkeypatch.setattr(detectors, "FORMAT_VERSION", "2")
    with pytest.raises(HearingAidError, match="model format 1"):
        load_lauridsen(weights)


def test_the_median_filter_removes_four_frames_and_keeps_five():
    quiet = [0] * 9
    assert (
        median_filter(np.array(quiet + [1] * 4 + quiet + [2] * 5 + quiet)).tolist()
        == [0] * 22 + [2] * 5 + quiet
    )


def test_a_sample_is_bounded_and_keeps_frames_with_their_classes(recordings):
    examples = sample_examples(recordings, 100, stretch=1, reference=False)
    assert 90 <= len(examples) <= 100
    howling = examples.windows(5)[:, 2, 0, 38] > 2
    assert (howling == (examples.classes == 1)).float().mean() > 0.97
    assert set(examples.of(recordings[2:4]).owners.tolist()) == {2, 3}


def test_the_reference_is_aligned_and_used_in_his_four_ways(tmp_path):
    rng = np.random.default_rng(0)
    played = rng.standard_normal(60_000) * np.repeat(rng.uniform(0.01, 0.2, 60), 1000)
    heard = np.concatenate([np.zeros(6000), played])
    write_audio(tmp_path / "a.wav", Audio(np.stack([heard, heard], axis=1), 20_000))
    write_audio(tmp_path / "a.ref.wav", Audio(played, 20_000))
    windows = sample_examples(find_recordings([tmp_path]), 50, stretch=1, reference=True)[8:-2].windows(15)
    inputs = {
        use: as_inputs(windows, use, windows.mean(dim=(0, 1)))
        for use in ("channel", "none", "difference", "correlation")
    }
    assert [x.shape[1] for x in inputs.values()] == [3 * 129 * 15, 2 * 129 * 15, 4 * 129 * 15, 2 * 129 * 16]
    assert inputs["difference"].reshape(-1, 4, 129)[:, 2:].median() < 0.2
    assert inputs["correlation"][:, -258:].median() > 0.85


def test_whitening_gives_unit_covariance_on_a_tenth_of_the_dimensions(recordings):
    examples = sample_examples(recordings, 10**6, stretch=1, reference=False)
    whitened = network.fit_whitening(examples, 5, "none", most=10**6, passes=2)(examples).inputs.float()
    np.testing.assert_allclose(whitened.T @ whitened / len(whitened), np.eye(129), atol=0.15)
    with pytest.raises(HearingAidError, match="too few"):
        network.fit_whitening(examples[:100], 5, "none", most=10**6, passes=2)


def test_classes_are_balanced_by_median_frequency_or_by_undersampling():
    classes = torch.tensor([0] * 8000 + [1] * 100 + [2] * 400)
    assert network.class_weights(classes).tolist() == pytest.approx([0.05, 4, 1, 0])
    with network.seeded_and_fast(0):
        kept = network.undersampled(network.Whitened(classes[:, None], classes)).classes.bincount()
    assert kept.tolist() == [pytest.approx(800, abs=90), 100, 400]
    with pytest.raises(HearingAidError, match="only one class"):
        network.class_weights(classes[:8000])


def test_early_stopping_returns_the_network_of_the_best_epoch():
    with network.seeded_and_fast(0):
        inputs, classes = torch.randn(64, 20), torch.arange(64) % 4
        training, validation = network.Whitened(inputs, classes), network.Whitened(inputs, 3 - classes)
        trained = network.train_network(training, validation, [], batch=32, patience=3)
        loss = torch.nn.functional.cross_entropy(
            network.logits(trained.network, validation), validation.classes
        )
        broken = network.Whitened(training.inputs * np.nan, training.classes)
        with pytest.raises(HearingAidError, match="diverged"):
            network.train_network(broken, validation, [], batch=32, patience=3)
    losses = [held_out for _, held_out in trained.losses]
    assert losses[-4] == min(losses) == pytest.approx(float(loss))


def test_thresholds_undo_a_leaning_to_alpha():
    classes = torch.tensor([0] * 90 + [1] * 5 + [2] * 5)
    examples, leaning = network.Whitened(torch.eye(4)[classes], classes), network.build_network(4, [])
    leaning[0].weight.data, leaning[0].bias.data = torch.eye(4), torch.tensor([0, 0, 2.0, 0])
    assert network.confusion(leaning, examples)[0, 2] == 90
    network.set_thresholds(leaning, examples)
    assert network.confusion(leaning, examples).trace() == 100


def test_audio_that_is_not_finite_is_not_trained_on(tmp_path):
    write_audio(tmp_path / "a.wav", Audio(np.full(4000, np.nan), 20_000))
    with pytest.raises(HearingAidError, match="non-finite"):
        sample_examples(find_recordings([tmp_path]), 100, stretch=1, reference=False)
