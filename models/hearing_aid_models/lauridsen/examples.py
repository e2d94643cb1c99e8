"""An even sample of labelled frames with their context, and the inputs that Lauridsen forms from it."""

import math
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from hearing_aid.alignment import align
from hearing_aid.audio import open_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import Recording, metrics, reviewed
from hearing_aid_models.lauridsen.spectra import BINS, CHUNK_FRAMES, CONTEXT, ear_spectra, log_spectra

ReferenceUse = Literal["channel", "none", "difference", "correlation"]


@dataclass(frozen=True)
class Examples:
    spectra: torch.Tensor
    """Half precision, shaped (rows, channels, BINS): left, right and perhaps the aligned reference."""
    starts: torch.Tensor
    """Per example, the first of its CONTEXT rows."""
    classes: torch.Tensor
    owners: torch.Tensor
    """Per example, an index into `recordings`."""
    recordings: Sequence[Recording]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: torch.Tensor | slice) -> Examples:
        return replace(
            self, starts=self.starts[index], classes=self.classes[index], owners=self.owners[index]
        )

    def of(self, recordings: Iterable[Recording]) -> Examples:
        wanted = set(recordings)
        keeps = torch.tensor([one in wanted for one in self.recordings], device=self.owners.device)
        return self[keeps[self.owners]]

    def windows(self, context: int) -> torch.Tensor:
        """Shaped (examples, context, channels, BINS)."""
        places = torch.arange(context, device=self.starts.device) + CONTEXT // 2 - context // 2
        return self.spectra[self.starts[:, None] + places].float()


def as_inputs(windows: torch.Tensor, use: ReferenceUse, mean: torch.Tensor) -> torch.Tensor:
    """One vector per window (his section 4.4). `mean` is the training set's, shaped (channels, BINS)."""
    ears, reference = windows[:, :, :2], windows[:, :, 2:]
    if use == "channel":
        return windows.flatten(1)
    if use == "difference":
        return torch.cat([ears, (ears - reference).abs()], dim=2).flatten(1)
    if use == "correlation":
        correlation = torch.cosine_similarity(ears - mean[:2], reference - mean[2:], dim=1)
        return torch.cat([ears.flatten(1), correlation.flatten(1)], dim=1)
    return ears.flatten(1)


def fully_labelled(recordings: Sequence[Recording]) -> list[Recording]:
    """Return the reviewed recordings in which both artefacts are known, as his four classes need."""
    kept = [recording for recording in reviewed(recordings) if not recording.unknown_kinds]
    if not kept:
        raise HearingAidError(
            "Lauridsen's network needs labels of both howl and alpha, and one is unknown in every recording. "
            "Label it, and remove the note that says it is unknown."
        )
    return kept


def sample_examples(
    recordings: Sequence[Recording], most: int, *, stretch: int, reference: bool, device: str = "cpu"
) -> Examples:
    """About `most` frames at most, taken in stretches of consecutive frames at even distances.

    Long stretches share their context, which saves memory; short ones give more varied examples.
    """
    lengths = [recording.frames for recording in recordings]
    period = max(stretch, math.ceil(stretch * sum(lengths) / most))
    firsts = np.cumsum([0, *lengths]).tolist()
    picked = [
        np.flatnonzero((first + np.arange(n)) % period < stretch)
        for first, n in zip(firsts, lengths, strict=False)
    ]
    rows = [np.unique(frames[:, None] + np.arange(CONTEXT)) for frames in picked]
    offsets = np.cumsum([0, *map(len, rows)]).tolist()
    labels = [metrics.classes(r.events() or [], r.frames)[f] for r, f in zip(recordings, picked, strict=True)]
    spectra = torch.empty((offsets[-1], 2 + reference, BINS), dtype=torch.float16, device=device)

    def fill(index: int) -> None:
        _read_rows(recordings[index], rows[index], reference, spectra[offsets[index] : offsets[index + 1]])

    with ThreadPoolExecutor(min(os.cpu_count() or 1, torch.get_num_threads() * 4)) as pool:
        list(pool.map(fill, range(len(recordings))))
    first_rows = [
        offset + np.searchsorted(r, frames) for offset, r, frames in zip(offsets, rows, picked, strict=False)
    ]
    indices = [np.full(len(frames), index) for index, frames in enumerate(picked)]
    starts, classes, owners = (
        torch.as_tensor(np.concatenate(a), dtype=torch.long, device=device)
        for a in (first_rows, labels, indices)
    )
    return Examples(spectra, starts, classes, owners, recordings)


def _read_rows(recording: Recording, rows: np.ndarray, with_reference: bool, out: torch.Tensor) -> None:
    """Row `i` is frame `i - CONTEXT // 2`."""
    reference, lag_s = None, 0.0
    if with_reference and recording.reference:
        reference = open_audio(recording.reference)
        lag_s = float(np.mean([ear.lag_s for ear in align(recording.sound, reference) if ear.found] or [0.0]))
    for first in np.unique(rows // CHUNK_FRAMES * CHUNK_FRAMES).tolist():
        low, high = np.searchsorted(rows, [first, first + CHUNK_FRAMES]).tolist()
        stop = int(rows[high - 1]) + 1
        spectra = ear_spectra(recording.sound, first, stop)
        if reference:
            played = log_spectra(reference, first, stop, lag_s).mean(axis=1, keepdims=True)
            spectra = np.hstack([spectra, played])
        out[low:high] = torch.from_numpy(spectra[rows[low:high] - first])
