"""Lauridsen's whitening, networks and training (his chapter 3)."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import metrics
from hearing_aid_models.lauridsen.detector import TENSORS, Lauridsen
from hearing_aid_models.lauridsen.examples import Examples, ReferenceUse, as_inputs

KEPT_DIMENSIONS = 0.1
EPOCHS = 150
MOST_STEPS = 100_000
BLOCK = 4096
_OFFSETS = np.arange(-3, 1.1, 0.5)


@dataclass(frozen=True)
class Whitened:
    inputs: torch.Tensor
    classes: torch.Tensor


@dataclass(frozen=True)
class Whitening:
    context: int
    use: ReferenceUse
    spectrum_mean: torch.Tensor
    mean: torch.Tensor
    basis: torch.Tensor
    """Shaped (dimensions, components)."""
    variance_kept: float

    def __call__(self, examples: Examples) -> Whitened:
        inputs = torch.empty(
            (len(examples), self.basis.shape[1]), dtype=torch.float16, device=self.mean.device
        )
        for start in range(0, len(examples), BLOCK):
            windows = examples[start : start + BLOCK].windows(self.context)
            inputs[start : start + BLOCK] = (
                as_inputs(windows, self.use, self.spectrum_mean) - self.mean
            ) @ self.basis
        return Whitened(inputs, examples.classes)


@contextmanager
def seeded_and_fast(seed: int) -> Iterator[None]:
    """Repeatable, with matrix products in reduced precision where the hardware does them faster."""
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_float32_matmul_precision(precision)


def fit_whitening(training: Examples, context: int, use: ReferenceUse, most: int, passes: int) -> Whitening:
    """PCA whitening to a tenth of the dimensions, by randomised SVD of at most `most` training examples."""
    windows = training[torch.randperm(len(training))[:most]].windows(context)
    spectrum_mean = windows.mean(dim=(0, 1))
    inputs = as_inputs(windows, use, spectrum_mean)
    del windows
    components = round(KEPT_DIMENSIONS * inputs.shape[1])
    if len(inputs) < 2 * components:
        raise HearingAidError(
            f"{len(inputs)} training frames are too few to find {components} principal components. "
            "Label more recordings."
        )
    mean = inputs.mean(dim=0)
    inputs -= mean
    _, singular, vectors = torch.svd_lowrank(inputs, q=components + 32, niter=passes)
    variances = singular[:components].square() / len(inputs)
    kept = float(variances.sum() * len(inputs) / torch.linalg.vector_norm(inputs, dim=1).square().sum())
    return Whitening(
        context, use, spectrum_mean, mean, vectors[:, :components] / (variances + 1e-6).sqrt(), kept
    )


def class_weights(classes: torch.Tensor) -> torch.Tensor:
    """Median-frequency weights (eq. 3.10), with the median taken over the classes that occur."""
    counts = torch.bincount(classes, minlength=len(metrics.CLASSES)).float()
    if counts.count_nonzero() < 2:
        raise HearingAidError(
            "the training recordings hold only one class. Label both clean time and artefacts."
        )
    return torch.where(counts > 0, counts[counts > 0].quantile(0.5) / counts, 0)


def undersampled(examples: Whitened) -> Whitened:
    """Without nine in ten of the empty frames (his section 4.6)."""
    kept = (examples.classes > 0) | (torch.rand_like(examples.classes, dtype=torch.float32) < 0.1)
    return Whitened(examples.inputs[kept], examples.classes[kept])


def build_network(inputs: int, hidden: Sequence[int]) -> nn.Sequential:
    """The weights start small. From his, of unit variance, the network generalises far worse."""
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise([inputs, *hidden, len(metrics.CLASSES)]):
        linear = nn.Linear(before, after)
        nn.init.normal_(linear.weight, std=(3 * before) ** -0.5 if layers else 0.01)
        nn.init.constant_(linear.bias, 0.1)
        layers += [linear, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


@dataclass(frozen=True)
class Trained:
    network: nn.Sequential
    """As it was when the validation loss was lowest."""
    losses: list[tuple[float, float]]
    """Training and validation loss after each epoch."""


def train_network(
    training: Whitened,
    validation: Whitened,
    hidden: Sequence[int],
    *,
    batch: int,
    patience: int,
    progress: Callable[[str], None] = lambda message: None,
) -> Trained:
    """SGD on the weighted cross entropy, until `patience` epochs have not lowered the validation loss."""
    device = training.inputs.device
    network = build_network(training.inputs.shape[1], hidden).to(device)
    loss_of = nn.CrossEntropyLoss(class_weights(training.classes))
    # He took steps of 0.01 on batches of 32. Larger batches take the same step per example, and
    # momentum, which multiplies a step by ten, keeps such steps stable.
    optimiser = torch.optim.SGD(network.parameters(), lr=0.01 * batch / 32 / 10, momentum=0.9)
    steps = math.ceil(len(training.inputs) / batch)
    best, best_epoch, losses = copy.deepcopy(network), 0, []
    for epoch in range(min(EPOCHS, math.ceil(MOST_STEPS / steps))):
        total = torch.zeros((), device=device)
        for index in torch.randperm(len(training.inputs), device=device).tensor_split(steps):
            optimiser.zero_grad()
            loss = loss_of(network(training.inputs[index].float()), training.classes[index])
            loss.backward()
            optimiser.step()
            total += loss.detach()
        losses.append((float(total) / steps, float(loss_of(logits(network, validation), validation.classes))))
        progress(f"epoch {epoch + 1}: loss {losses[-1][0]:.4f}, validation {losses[-1][1]:.4f}")
        if not all(map(math.isfinite, losses[-1])):
            raise HearingAidError("training diverged, or the validation recordings hold none of its classes")
        if losses[-1][1] <= losses[best_epoch][1]:
            best, best_epoch = copy.deepcopy(network), epoch
        elif epoch - best_epoch >= patience:
            break
    return Trained(best, losses)


@torch.no_grad()
def logits(network: nn.Sequential, examples: Whitened) -> torch.Tensor:
    return torch.cat([network(block.float()) for block in examples.inputs.split(BLOCK)])


def confusion(network: nn.Sequential, examples: Whitened) -> np.ndarray:
    predicted = logits(network, examples).argmax(dim=1)
    return metrics.confusion(examples.classes.cpu().numpy(), predicted.cpu().numpy())


def set_thresholds(network: nn.Sequential, validation: Whitened) -> None:
    """Move the output biases of howl and of alpha to where the MCC on the validation frames is highest.

    His class weights teach the network that alpha is as common as clean sound, so it marks alpha where there
    is none.
    """
    answers, truth = logits(network, validation).cpu().numpy(), validation.classes.cpu().numpy()
    offsets = [
        np.array([0, howl, alpha, howl + alpha]) for howl, alpha in itertools.product(_OFFSETS, repeat=2)
    ]
    scores = [metrics.mcc(metrics.confusion(truth, (answers + one).argmax(axis=1))) or 0 for one in offsets]
    *_, bias = network.parameters()
    bias.data += bias.new_tensor(offsets[np.argmax(scores)])


def as_detector(whitening: Whitening, network: nn.Sequential) -> Lauridsen:
    """For a network of one hidden layer on 15 frames without the reference."""
    tensors = [whitening.mean, whitening.basis, *network.parameters()]
    return Lauridsen(
        {name: t.detach().cpu().contiguous().numpy() for name, t in zip(TENSORS, tensors, strict=True)}
    )
