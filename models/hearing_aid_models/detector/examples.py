"""Training examples, cut from labelled recordings as they are needed, so that memory stays bounded."""

from collections.abc import Sequence

import numpy as np
import torch

from hearing_aid.analysis.stretches import other_ears, read_stretch
from hearing_aid.audio import open_audio
from hearing_aid.audio.events import EARS, KINDS, Event, frame_count, to_mask
from hearing_aid.labelled import Recording
from hearing_aid_models.detector.features import LIMIT, NETWORK_BINS, PLANES, features_of

CROP_FRAMES = 384
STEP = LIMIT / 127
"""Planes are kept as bytes, in steps of about half a decibel."""
ABSENT, PRESENT, IN_SOME_EAR, UNKNOWN = range(4)
_EXCERPT_FRAMES = frame_count(15)
_MONO_SHARE = 0.25


class Excerpts(torch.utils.data.Dataset):
    """The recordings in excerpts, shuffled and repeated without end. Each comes as random crops.

    Planes are (crops, ears, frames, bins, PLANES) and targets (crops, ears, frames, KINDS).
    """

    def __init__(self, recordings: Sequence[Recording], guided: bool, seed: int) -> None:
        self._guided, self._seed = guided, seed
        self._excerpts = [
            (one, start) for one in recordings for start in range(0, one.frames, _EXCERPT_FRAMES)
        ]
        self._order = np.random.default_rng(seed).permutation(len(self._excerpts))

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        rng = np.random.default_rng([self._seed, index])
        chosen, start = self._excerpts[self._order[index % len(self._order)]]
        start = min(start, max(chosen.frames - _EXCERPT_FRAMES, 0))
        reference = open_audio(chosen.reference) if self._guided and chosen.reference else None
        stretch = read_stretch(open_audio(chosen.audio), reference, start, start + _EXCERPT_FRAMES)
        heard, played = stretch.heard, stretch.played
        if played is None:
            played = other_ears(heard) * np.float32(rng.random() > _MONO_SHARE)
        inputs = np.stack([features_of(*ear).planes for ear in zip(heard, played, strict=True)])
        inputs = np.rint(inputs / np.float32(STEP)).astype(np.int8)
        targets = targets_of(chosen.events() or [], len(heard), stretch.first_frame, heard.shape[1])
        return _crops(inputs, targets, rng)


def targets_of(events: list[Event], ears: int, first_frame: int, frames: int) -> np.ndarray:
    targets = np.zeros((ears, frames, len(KINDS)), dtype=np.int8)
    sided = [event for event in events if event.ear]
    for k, kind in enumerate(KINDS):
        anywhere = to_mask(events, first_frame + frames, kind)[first_frame:]
        in_ear = np.array([to_mask(sided, first_frame + frames, kind, ear)[first_frame:] for ear in EARS])
        targets[:, anywhere & ~in_ear.any(axis=0), k] = IN_SOME_EAR
        targets[..., k][in_ear if ears == 2 else anywhere[None]] = PRESENT
    return targets


def _crops(
    inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    frames = inputs.shape[1]
    count, room = -(-frames // CROP_FRAMES), max(frames - CROP_FRAMES, 0)
    starts = np.linspace(0, room, count) + rng.uniform(-0.2, 0.2, count) * CROP_FRAMES
    wanted = starts.clip(0, room).astype(int)[:, None] + np.arange(CROP_FRAMES)
    ears = np.array([0, len(inputs) - 1])[None, :, None]
    inside = np.minimum(wanted, frames - 1)[:, None]
    known = np.where((wanted < frames)[:, None, :, None], targets[ears, inside], np.int8(UNKNOWN))
    return torch.from_numpy(np.ascontiguousarray(inputs[ears, inside])), torch.from_numpy(known)


class Pool:
    """The latest crops, on the training device. Batches are drawn from it, so each is used several times."""

    def __init__(self, size_bytes: int, device: torch.device) -> None:
        self._capacity = size_bytes // (len(EARS) * CROP_FRAMES * NETWORK_BINS * len(PLANES))
        self._device, self._added = device, 0
        self._stores: list[torch.Tensor] = []

    def add(self, *crops: torch.Tensor) -> None:
        if not self._stores:
            self._stores = [
                one.new_empty((self._capacity, *one.shape[1:]), device=self._device) for one in crops
            ]
        places = torch.arange(self._added, self._added + len(crops[0]), device=self._device) % self._capacity
        for store, one in zip(self._stores, crops, strict=True):
            store[places] = one.to(self._device, non_blocking=True)
        self._added += len(places)

    def draw(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        chosen = torch.randint(min(self._added, self._capacity), (count,), device=self._device)
        return self._stores[0][chosen] * STEP, self._stores[1][chosen]
