"""A perceptron with one hidden layer. It predicts with NumPy; only fitting imports torch."""

from dataclasses import dataclass

import numpy as np

VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Perceptron:
    """Arrays may have a leading axis, for several networks side by side."""

    centre: np.ndarray
    spread: np.ndarray
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def standardised(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self.centre) / self.spread

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(..., cases, features) to (..., cases)."""
        hidden = np.tanh(self.standardised(inputs) @ self.hidden_weights + self.hidden_bias)
        return (hidden @ self.output_weights + self.output_bias)[..., 0]


def fit(
    inputs: np.ndarray, targets: np.ndarray, hidden_units: int, seed: int, steps: int = 1500
) -> Perceptron:
    """One network for each of `inputs`, shaped (networks, cases, features), trained side by side.

    Each keeps the weights that did best on the last 15% of its cases, which it is not trained on.
    """
    import torch

    centre, spread = inputs.mean(axis=1, keepdims=True), _spread(inputs)
    target_centre, target_spread = targets.mean(axis=1)[:, None, None], _spread(targets[..., None])
    x = torch.tensor((inputs - centre) / spread, dtype=torch.float32)
    y = torch.tensor((targets[..., None] - target_centre) / target_spread, dtype=torch.float32)
    networks, cases, features = x.shape
    trained = cases - round(VALIDATION_SHARE * cases)
    generator = torch.Generator().manual_seed(seed)
    shapes = [(features, hidden_units), (1, hidden_units), (hidden_units, 1), (1, 1)]
    weights = [
        (0.05 * torch.randn(networks, *shape, generator=generator)).requires_grad_() for shape in shapes
    ]
    best, best_error = [w.detach().clone() for w in weights], torch.full((networks,), torch.inf)

    def error(part: slice | torch.Tensor) -> torch.Tensor:
        hidden = torch.tanh(torch.baddbmm(weights[1], x[:, part], weights[0]))
        return (torch.baddbmm(weights[3], hidden, weights[2]) - y[:, part]).square().mean(dim=(1, 2))

    optimiser = torch.optim.AdamW(weights, lr=0.01, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        error(torch.randperm(trained, generator=generator)[:256]).sum().backward()
        optimiser.step()
        schedule.step()
        if step % 10 == 0:
            with torch.no_grad():
                held_out = error(slice(trained, None))
                better = held_out < best_error
                best_error = torch.minimum(held_out, best_error)
                for kept, weight in zip(best, weights, strict=True):
                    kept[better] = weight[better]
    w1, b1, w2, b2 = (kept.numpy() for kept in best)
    return Perceptron(centre, spread, w1, b1, w2 * target_spread, b2 * target_spread + target_centre)


def _spread(values: np.ndarray) -> np.ndarray:
    """A feature that never varies is left unscaled."""
    deviation = values.std(axis=1, keepdims=True)
    return np.where(deviation > 1e-6, deviation, 1)
