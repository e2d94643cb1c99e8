"""The rule by which weights move."""

import torch

from hearing_aid_models.detector.network import Network

_MOMENTUM = 0.95
_KERNEL_DECAY = 0.05


class Optimiser:
    """Muon for the convolutions, which then learn several times as fast, and AdamW for the rest.

    torch's own Muon computes in bfloat16. On a processor without that, it takes a third of each step.
    """

    def __init__(self, network: Network) -> None:
        named = {name: one for name, one in network.named_parameters() if one.requires_grad}
        self._kernels = [
            named.pop(name) for name in list(named) if "convolution" in name and named[name].ndim == 4
        ]
        self._averages = [torch.zeros_like(kernel) for kernel in self._kernels]
        self._adam = torch.optim.AdamW(named.values(), weight_decay=0.02, fused=True)

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for kernel, average in zip(self._kernels, self._averages, strict=True):
            assert kernel.grad is not None
            average.lerp_(kernel.grad, 1 - _MOMENTUM)
            direction = orthogonalised(kernel.grad.lerp(average, _MOMENTUM).flatten(1))
            # With this scale, a step is as large as one of AdamW's.
            size = learning_rate * 0.2 * max(direction.shape) ** 0.5
            kernel.mul_(1 - learning_rate * _KERNEL_DECAY).sub_(direction.reshape(kernel.shape), alpha=size)
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Return the matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
