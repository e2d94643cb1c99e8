"""A better way to train Lauridsen's network than his own, so that the comparison with it is fair.

Frames of one take are nearly alike, so with his plain SGD the network soon learns takes by heart. His class
weights also teach it that alpha is as common as clean sound, and it then marks alpha where there is none.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from hearing_aid.labelled import metrics
from hearing_aid_models.lauridsen.network import Whitened, Whitening, build_network, class_weights, logits

HIDDEN_UNITS = 1024
EPOCHS = 6
_LEAST_STEPS = 1000
_LEARNING_RATE = 2e-3
_LEVEL_SPREAD = 0.8  # in log10 of power, so 8 dB
_INPUT_NOISE = 0.3
_OFFSETS = np.arange(-3, 1.1, 0.5)


def train_regularised(
    training: Whitened, validation: Whitened, whitening: Whitening, progress: Callable[[str], None]
) -> nn.Sequential:
    """Train with AdamW, falling steps and milder class weights, on noisy inputs at random levels."""
    device = training.inputs.device
    network = build_network(training.inputs.shape[1], [HIDDEN_UNITS]).to(device)
    loss_of = nn.CrossEntropyLoss(class_weights(training.classes).sqrt())
    steps = math.ceil(len(training.inputs) / np.clip(len(training.inputs) * EPOCHS // _LEAST_STEPS, 32, 512))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, EPOCHS * steps, pct_start=0.05)
    louder = whitening.basis.sum(dim=0)
    for epoch in range(EPOCHS):
        for index in torch.randperm(len(training.inputs), device=device).tensor_split(steps):
            inputs = training.inputs[index].float()
            inputs.addr_(torch.randn(len(inputs), device=device), louder, alpha=_LEVEL_SPREAD)
            inputs.add_(torch.randn_like(inputs), alpha=_INPUT_NOISE)
            optimiser.zero_grad()
            loss_of(network(inputs), training.classes[index]).backward()
            optimiser.step()
            schedule.step()
        loss = loss_of(logits(network, validation), validation.classes)
        progress(f"epoch {epoch + 1}: validation loss {loss:.4f}")
    return network


def set_thresholds(network: nn.Sequential, validation: Whitened) -> None:
    """Move the output biases of howl and of alpha to where the MCC on the validation frames is highest."""
    answers, truth = logits(network, validation).cpu().numpy(), validation.classes.cpu().numpy()
    offsets = [
        np.array([0, howl, alpha, howl + alpha]) for howl, alpha in itertools.product(_OFFSETS, repeat=2)
    ]
    scores = [metrics.mcc(metrics.confusion(truth, (answers + one).argmax(axis=1))) or 0 for one in offsets]
    *_, bias = network.parameters()
    bias.data += bias.new_tensor(offsets[np.argmax(scores)])
