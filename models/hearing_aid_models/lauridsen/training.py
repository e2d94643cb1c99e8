"""Trains Lauridsen's best network, and writes its weights and model card."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from hearing_aid.files import write_text
from hearing_aid.labelled import Recording, folds, metrics
from hearing_aid_models.lauridsen import network
from hearing_aid_models.lauridsen.detector import Lauridsen
from hearing_aid_models.lauridsen.examples import fully_labelled, sample_examples
from hearing_aid_models.lauridsen.spectra import CONTEXT

HIDDEN_UNITS = 1024
BYTES_PER_FRAME = 1500
"""A frame keeps its spectra, its whitened input and its indices in memory."""
CPU_BYTES = 1_500_000_000

CARD = """\
# Lauridsen's network

The best system of Lauridsen 2020, for comparison: log spectra of both ears, 15 frames, no reference, PCA
whitening to {components} components, {units} hidden units, four classes, and a median filter of 9 frames.
It judges both ears as one input, so its labels name no ear.

| | |
|---|---|
| Weights (SHA-256 of the tensors) | `{sha256}` |
| Data | {recordings} recordings of {sources} sources, {hours:.2f} h |
| Frames | {training:,} for training; {validation:,} of other sources for early stopping and thresholds |
| Variance kept by PCA | {variance:.1%} |
| Training | {epochs} epochs in batches of {batch}, seed {seed} |
| MCC on those other frames, before the median filter | {mcc:.3f} |

That MCC is no test score. Use `hearing-aid evaluate` on recordings that training never saw.
"""


def train_lauridsen(
    recordings: Sequence[Recording],
    out: Path,
    device: str = "cpu",
    *,
    seed: int = 0,
    progress: Callable[[str], None] = lambda message: None,
) -> Lauridsen:
    """Train on the reviewed recordings, and write the weights to `out` and the card beside them.

    Frames are sampled evenly if they would not fit in CPU_BYTES, or in half of a GPU's free memory.
    """
    recordings = fully_labelled(recordings)
    sources = len({recording.source for recording in recordings})
    held_out, *rest = folds(recordings, min(max(sources, 2), 10), seed)
    on_gpu = device.startswith("cuda")
    memory_bytes = torch.cuda.mem_get_info(torch.device(device).index)[0] // 2 if on_gpu else CPU_BYTES
    most = memory_bytes // BYTES_PER_FRAME
    progress(f"reading {len(recordings)} recordings")
    examples = sample_examples(recordings, most, stretch=64, reference=False, device=device)
    fitted = examples.of(itertools.chain(*rest))
    batch = int(np.clip(len(examples) // 2000, 32, 2048))
    with network.seeded_and_fast(seed):
        progress("finding the principal components")
        whitening = network.fit_whitening(fitted, CONTEXT, "none", most=min(most // 20, 400_000), passes=8)
        training, validation = whitening(fitted), whitening(examples.of(held_out))
        trained = network.train_network(
            training, validation, [HIDDEN_UNITS], batch=batch, patience=10, progress=progress
        )
        network.set_thresholds(trained.network, validation)
        matrix = network.confusion(trained.network, validation)
    detector = network.as_detector(whitening, trained.network)
    detector.save(out)
    card = CARD.format(
        components=whitening.basis.shape[1],
        units=HIDDEN_UNITS,
        sha256=detector.sha256,
        recordings=len(recordings),
        sources=sources,
        hours=sum(recording.duration_s for recording in recordings) / 3600,
        training=len(training.classes),
        validation=len(validation.classes),
        variance=whitening.variance_kept,
        epochs=len(trained.losses),
        batch=batch,
        seed=seed,
        mcc=metrics.mcc(matrix) or 0,
    )
    write_text(out.with_suffix(".md"), card)
    return detector
