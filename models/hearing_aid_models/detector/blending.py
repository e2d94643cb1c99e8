"""The last step in making the shipped weights: a fine-tuned network is averaged with the one it began as.

A short fine-tuning forgets some of what a long training taught. The average keeps most of both.

python -m hearing_aid_models.detector.blending START TUNED OUT MODE SHARE HOWL_BIAS ALPHA_BIAS
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from hearing_aid.analysis.stretches import BLOCK_FRAMES
from hearing_aid_models.detector.network import Network
from hearing_aid_models.detector.weights import load_networks, save_networks


@torch.no_grad()
def blend(start: Network, tuned: Network, share: float, biases: Sequence[float]) -> None:
    """Move `start` this share of the way to `tuned`, and add a bias to its logit of each kind."""
    for (name, weight), target in zip(start.named_parameters(), tuned.parameters(), strict=True):
        # In a model of an older format the layers that read the peaks are random, so they are not averaged.
        weight.lerp_(target, 1 if "_peak" in name else share)
    start.head.bias.add_(torch.tensor(biases).repeat(BLOCK_FRAMES))


if __name__ == "__main__":
    start_path, tuned_path, out, mode, *numbers = sys.argv[1:]
    networks = load_networks(Path(start_path))
    tuned_share, *offsets = map(float, numbers)
    blend(networks[mode], load_networks(Path(tuned_path))[mode], tuned_share, offsets)
    save_networks(Path(out), networks)
