"""Lauridsen's best system as a Detector: no reference, 15 frames, one hidden layer, a median filter."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
import scipy.ndimage

from hearing_aid.audio import Sound
from hearing_aid.audio.events import Event, frame_count, to_events
from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing
from hearing_aid.labelled.metrics import CLASS_BITS, CLASSES
from hearing_aid_models.lauridsen.spectra import BINS, CHUNK_FRAMES, CONTEXT, ear_spectra

ARCHITECTURE = "lauridsen"
FORMAT_VERSION = "1"
MEDIAN_FRAMES = 9
TENSORS = ("mean", "basis", "hidden_weight", "hidden_bias", "output_weight", "output_bias")


@dataclass(frozen=True)
class Lauridsen:
    """It judges both ears as one input, so its events name no ear."""

    tensors: dict[str, np.ndarray]
    name: str = ARCHITECTURE

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(b"".join(self.tensors[name].tobytes() for name in TENSORS)).hexdigest()

    def detect(self, recording: Sound, reference: Sound | None) -> list[Event]:
        probabilities = self.probabilities(recording)
        classes = median_filter(probabilities.argmax(axis=1))
        events = []
        for kind, bit in CLASS_BITS.items():
            present = probabilities[:, bit] + probabilities[:, CLASSES.index("both")]
            for event in to_events(classes & bit > 0, kind, None):
                confidence = present[frame_count(event.start_s) : frame_count(event.end_s)].mean()
                events.append(replace(event, confidence=min(float(confidence), 1.0)))
        return sorted(events, key=lambda event: event.start_s)

    def probabilities(self, recording: Sound) -> np.ndarray:
        """The network's output, shaped (frames, classes)."""
        frames = frame_count(recording.length / recording.rate_hz)
        logits = np.empty((frames, len(CLASSES)), dtype=np.float32)
        for first in range(0, frames, CHUNK_FRAMES):
            stop = min(first + CHUNK_FRAMES, frames)
            logits[first:stop] = self._logits(ear_spectra(recording, first, stop))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _logits(self, spectra: np.ndarray) -> np.ndarray:
        rows = spectra.reshape(len(spectra), -1)
        # One product per place in the window, as in a convolution: the windows are never copied out.
        whitened = np.tile(self._offset, (len(rows) - CONTEXT + 1, 1))
        for place, part in enumerate(np.split(self.tensors["basis"], CONTEXT)):
            whitened += rows[place : place + len(whitened)] @ part
        hidden = whitened @ self.tensors["hidden_weight"].T
        hidden += self.tensors["hidden_bias"]
        return (
            np.maximum(hidden, 0, out=hidden) @ self.tensors["output_weight"].T + self.tensors["output_bias"]
        )

    @cached_property
    def _offset(self) -> np.ndarray:
        return -self.tensors["mean"] @ self.tensors["basis"]

    def save(self, path: Path) -> None:
        metadata = {"architecture": ARCHITECTURE, "format_version": FORMAT_VERSION}
        with replacing(path) as partial:
            partial.write_bytes(safetensors.numpy.save(self.tensors, metadata))


def median_filter(classes: np.ndarray) -> np.ndarray:
    return scipy.ndimage.median_filter(classes.astype(np.uint8), MEDIAN_FRAMES, mode="nearest")


def load_lauridsen(path: Path, name: str | None = None) -> Lauridsen:
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key) for key in TENSORS}
    except safetensors.SafetensorError as error:
        raise HearingAidError(f"{path}: not the weights of Lauridsen's network ({error})") from error
    if metadata.get("format_version") != FORMAT_VERSION:
        raise HearingAidError(
            f"{path}: model format {metadata.get('format_version')}, but this version reads "
            f"{FORMAT_VERSION}. Upgrade pytest-hearing-aid or train the model again."
        )
    if len(tensors["basis"]) != CONTEXT * 2 * BINS or not all(np.isfinite(t).all() for t in tensors.values()):
        raise HearingAidError(f"{path}: the weights are damaged. Restore the file or train the model again.")
    return Lauridsen(tensors, name or path.stem)
