"""Training examples, cut from labelled recordings as they are needed, so that memory stays bounded."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from hearing_aid.analysis.stretches import other_ears, read_stretch
from hearing_aid.audio import AudioFile, open_audio
from hearing_aid.audio.events import EARS, KINDS, Event, Kind, frame_count, to_mask
from hearing_aid.audio.logarithm import LIMIT
from hearing_aid.labelled import Recording
from hearing_aid_models.detector.inputs import FRAMES_PER_ROW, Inputs, inputs_of
from hearing_aid_models.detector.rhythm import HOP_FRAMES

CROP_FRAMES = 576
STEP = LIMIT / 127
"""Planes are kept as bytes, in steps of about half a decibel."""
ABSENT, PRESENT, IN_SOME_EAR, UNKNOWN = range(4)
_EXCERPT_FRAMES = frame_count(15)
_MONO_SHARE = {True: 0.35, False: 0.6}
"""With a reference, and without. A mono recording with no reference is by far the hardest."""
_MOST_SPEED_CHANGE = 0.12


class Excerpts(torch.utils.data.Dataset):
    """The recordings in excerpts, shuffled and repeated without end.

    Each comes as random crops, a little faster or slower every time, and at times as two mono recordings.
    """

    def __init__(self, recordings: Sequence[Recording], guided: bool, seed: int) -> None:
        self._guided, self._seed = guided, seed
        self._excerpts = [
            (one, start) for one in recordings for start in range(0, one.frames, _EXCERPT_FRAMES)
        ]
        self._order = np.random.default_rng(seed).permutation(len(self._excerpts))

    def __getitem__(self, index: int) -> list[torch.Tensor]:
        """Return the inputs and then the targets. The axes of each begin with crop, ear and time."""
        rng = np.random.default_rng([self._seed, index])
        chosen, start = self._excerpts[self._order[index % len(self._order)]]
        speed = 1 + round(rng.uniform(-_MOST_SPEED_CHANGE, _MOST_SPEED_CHANGE), 2)
        start = int(min(start, max(chosen.frames - _EXCERPT_FRAMES, 0)) / speed)
        reference = _faster(chosen.reference, speed) if self._guided and chosen.reference else None
        stretch = read_stretch(_faster(chosen.audio, speed), reference, start, start + _EXCERPT_FRAMES)
        heard, others = stretch.heard, other_ears(stretch.heard)
        paired = bool(rng.random() > _MONO_SHARE[self._guided] and others.any())
        played = others * np.float32(paired) if stretch.played is None else stretch.played
        planes, *rest = inputs_of(heard, played, paired)[1]
        compact = [planes.div_(STEP).round_().to(torch.int8), *(one.half() for one in rest)]
        events = [replace(e, start_s=e.start_s / speed, end_s=e.end_s / speed) for e in chosen.events() or []]
        targets = targets_of(events, len(heard), stretch.first_frame, heard.shape[1], chosen.unknown_kinds)
        return _crops(compact, torch.from_numpy(targets), rng)


def _faster(path: Path, speed: float) -> AudioFile:
    sound = open_audio(path)
    return replace(sound, rate_hz=round(sound.rate_hz * speed))


def targets_of(
    events: list[Event], ears: int, first_frame: int, frames: int, unknown: Collection[Kind] = ()
) -> np.ndarray:
    """Return targets shaped (ears, frames, KINDS). An `unknown` kind is not trained as absent."""
    targets = np.zeros((ears, frames, len(KINDS)), dtype=np.int8)
    sided = [event for event in events if event.ear]
    for k, kind in enumerate(KINDS):
        targets[..., k] = UNKNOWN if kind in unknown else ABSENT
        anywhere = to_mask(events, first_frame + frames, kind)[first_frame:]
        in_ear = np.array([to_mask(sided, first_frame + frames, kind, ear)[first_frame:] for ear in EARS])
        targets[:, anywhere & ~in_ear.any(axis=0), k] = IN_SOME_EAR
        targets[..., k][in_ear if ears == 2 else anywhere[None]] = PRESENT
    return targets


def _crops(inputs: list[torch.Tensor], targets: torch.Tensor, rng: np.random.Generator) -> list[torch.Tensor]:
    frames = targets.shape[1]
    count, room = max(round(frames / CROP_FRAMES), 1), max(frames - CROP_FRAMES, 0)
    starts = np.linspace(0, room, count) + rng.uniform(-0.2, 0.2, count) * CROP_FRAMES
    starts = starts.clip(0, room).astype(int) // HOP_FRAMES * HOP_FRAMES
    # A short recording's last row is repeated, with no target.
    targets = torch.nn.functional.pad(targets, (0, 0, 0, 1), value=UNKNOWN)
    ears = np.array([0, len(targets) - 1])[None, :, None]
    crops = []
    for whole, per_row in zip([*inputs, targets], [*FRAMES_PER_ROW, 1], strict=True):
        rows = (starts[:, None, None] + np.arange(0, CROP_FRAMES, per_row)) // per_row
        crops.append(torch.from_numpy(whole.numpy()[ears, rows.clip(max=whole.shape[1] - 1)]))
    return crops


class Pool:
    """The latest crops, on the training device. Batches are drawn from it, so each is used several times."""

    def __init__(self, size_bytes: int, device: torch.device) -> None:
        self._size_bytes, self._device, self._added = size_bytes, device, 0
        self._stores: list[torch.Tensor] = []

    def add(self, *crops: torch.Tensor) -> None:
        capacity = self._size_bytes // sum(one[0].nbytes for one in crops)
        if not self._stores:
            self._stores = [one.new_empty((capacity, *one.shape[1:]), device=self._device) for one in crops]
        places = torch.arange(self._added, self._added + len(crops[0]), device=self._device) % capacity
        for store, one in zip(self._stores, crops, strict=True):
            store[places] = one.to(self._device, non_blocking=True)
        self._added += len(places)

    def draw(self, count: int, dtype: torch.dtype) -> tuple[Inputs, torch.Tensor]:
        """Return inputs with the ears of all crops in one axis, and targets (crops, ears, frames, KINDS)."""
        chosen = torch.randint(min(self._added, len(self._stores[0])), (count,), device=self._device)
        *compact, targets = (store.index_select(0, chosen) for store in self._stores)
        inputs = Inputs(*(one.flatten(0, 1).to(dtype) for one in compact))
        inputs.planes.mul_(STEP)
        return inputs, targets
