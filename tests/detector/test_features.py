"""The detector's numerical parts, each on its own."""

from itertools import pairwise

import numpy as np
import pytest
import torch

from hearing_aid.audio.logarithm import LIMIT, limited_log
from hearing_aid.audio.spectra import smoothed
from hearing_aid_models.detector.features import EXCESS
from hearing_aid_models.detector.history import EDGE_BLOCKS, history_cues
from hearing_aid_models.detector.optimiser import orthogonalised
from hearing_aid_models.detector.prediction import predict


def test_the_quick_logarithm_agrees_with_numpys():
    ratios = np.exp(np.random.default_rng(0).uniform(-20, 20, 2000)).astype(np.float32)
    found = [limited_log(ratio) for ratio in (*ratios, np.float32(0))]
    assert found == pytest.approx([*np.log(ratios).clip(-LIMIT, LIMIT), -LIMIT], abs=1e-4)


@pytest.mark.parametrize("blocks", [1, 12, 400])
def test_a_peaks_history_is_the_mean_of_its_own_bin(blocks):
    rng = np.random.default_rng(blocks)
    planes, peaks = rng.normal(0, 3, (4 * blocks, 128, 4)).astype("f4"), rng.integers(128, size=(blocks, 2))
    for (block, peak, span), cue in np.ndenumerate(history_cues(planes, peaks)):
        near = np.arange(*list(pairwise(block + EDGE_BLOCKS))[span]).clip(0, blocks - 1)
        assert abs(2 * cue - planes[4 * np.unique(near) + 1, peaks[block, peak], EXCESS].mean()) < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_a_howl_in_the_other_ear_does_not_spoil_the_prediction(seed):
    rng = np.random.default_rng(seed)
    heard = smoothed(rng.exponential(1, (1200, 128)) * rng.lognormal(0, 1, (150, 1)).repeat(8, axis=0))
    other = heard.copy()
    other[300:450, 60:63] += 1e5
    error_db = 10 * np.log10(predict(heard, other).power(other) / heard)
    assert np.abs(np.median(error_db[500:], axis=0)).max() < 8  # Howl starts at 15 dB.


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_a_step_keeps_the_gradients_directions_and_evens_their_sizes(shape):
    gradient = torch.randn(shape, generator=torch.manual_seed(0)) * torch.logspace(-1, 0, shape[1])
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    sizes = left.T @ orthogonalised(gradient) @ right.T
    assert torch.allclose(sizes, torch.eye(16), atol=0.35)
