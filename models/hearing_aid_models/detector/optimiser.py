"""The rule by which weights move."""

import torch

from hearing_aid_models.detector.network import Network


class Optimiser:
    """Muon for the convolutions, which then learn several times as fast, and AdamW for the rest."""

    def __init__(self, network: Network) -> None:
        named = dict(network.named_parameters())
        self._kernels = [
            named.pop(name) for name in list(named) if "convolution" in name and named[name].ndim == 4
        ]
        # Muon takes only matrices. These share the kernels' memory.
        self._matrices = [_by_output(kernel.data).view(len(kernel), -1) for kernel in self._kernels]
        self._muon = torch.optim.Muon(self._matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
        self._adam = torch.optim.AdamW(named.values(), weight_decay=0.02, fused=True)

    def step(self, learning_rate: float) -> None:
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            assert kernel.grad is not None
            matrix.grad = _by_output(kernel.grad).flatten(1)
        for optimiser in (self._muon, self._adam):
            optimiser.param_groups[0]["lr"] = learning_rate
            optimiser.step()


def _by_output(kernel: torch.Tensor) -> torch.Tensor:
    """In the order in which a channels-last kernel is stored."""
    return kernel.permute(0, 2, 3, 1)
