"""The parts of the detector that stand in for a library's function."""

import numpy as np
import pytest
import torch

from hearing_aid_models.detector.logarithm import LIMIT, limited_log
from hearing_aid_models.detector.optimiser import orthogonalised


def test_the_quick_logarithm_agrees_with_numpys():
    ratios = np.exp(np.random.default_rng(0).uniform(-20, 20, 2000)).astype(np.float32)
    found = [limited_log(ratio) for ratio in (*ratios, np.float32(0))]
    assert found == pytest.approx([*np.log(ratios).clip(-LIMIT, LIMIT), -LIMIT], abs=1e-4)


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_a_step_keeps_the_gradients_directions_and_evens_their_sizes(shape):
    gradient = torch.randn(shape, generator=torch.manual_seed(0)) * torch.logspace(-1, 0, shape[1])
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    sizes = left.T @ orthogonalised(gradient) @ right.T
    assert torch.allclose(sizes, torch.eye(16), atol=0.35)
