"""All that the network reads."""

from typing import NamedTuple

import numpy as np
import torch

from hearing_aid.analysis.stretches import BLOCK_FRAMES
from hearing_aid_models.detector.features import PLANES, Features, features_of
from hearing_aid_models.detector.peaks import CUES, PEAKS, margins_and_cues
from hearing_aid_models.detector.rhythm import HOP_FRAMES, rhythm_cues


class Inputs(NamedTuple):
    """The first axis of each is the ear, and the second is time."""

    planes: torch.Tensor
    margins: torch.Tensor
    peaks: torch.Tensor
    rhythm: torch.Tensor


FRAMES_PER_ROW = (1, 1, BLOCK_FRAMES, HOP_FRAMES)
"""How many frames one step in time stands for, in each of the inputs."""


def inputs_of(heard: np.ndarray, played: np.ndarray, paired: bool) -> tuple[list[Features], Inputs]:
    """Take spectrograms shaped (ears, frames, bins). `paired` lets each ear be compared with the other."""
    planes = np.empty((*heard.shape, PLANES), dtype=np.float32)
    features = [features_of(*ear) for ear in zip(heard, played, planes, strict=True)]
    return features, from_planes(planes, paired)


def from_planes(planes: np.ndarray, paired: bool) -> Inputs:
    others = planes[::-1] if paired else [None] * len(planes)
    peaks = np.zeros((len(planes), planes.shape[1] // BLOCK_FRAMES, PEAKS, CUES), dtype=np.float32)
    margins = np.stack([*map(margins_and_cues, planes, others, peaks, strict=True)])
    rhythm = np.array([rhythm_cues(ear) for ear in planes])
    return Inputs(*map(torch.from_numpy, (planes, margins, peaks, rhythm)))
