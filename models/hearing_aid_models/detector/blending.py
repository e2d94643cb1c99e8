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
    """Keep this share of what `tuned` learnt since `start`, and add a bias to its logit of each kind."""
    for weight, origin in zip(tuned.parameters(), start.parameters(), strict=True):
        weight.lerp_(origin, 1 - share)
    tuned.head.bias.add_(torch.tensor(biases).repeat(BLOCK_FRAMES))


if __name__ == "__main__":
    start_path, tuned_path, out, mode, *numbers = sys.argv[1:]
    networks, tuned_network = load_networks(Path(start_path)), load_networks(Path(tuned_path))[mode]
    tuned_share, *offsets = map(float, numbers)
    blend(networks[mode], tuned_network, tuned_share, offsets)
    save_networks(Path(out), networks | {mode: tuned_network})
