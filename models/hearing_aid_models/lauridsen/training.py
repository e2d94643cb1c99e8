"""Trains Lauridsen's best network, and writes its weights and model card."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from hearing_aid.files import write_text
from hearing_aid.labelled import Recording, folds, metrics
from hearing_aid_models.lauridsen import network, tuning
from hearing_aid_models.lauridsen.detector import Lauridsen
from hearing_aid_models.lauridsen.examples import fully_labelled, sample_examples
from hearing_aid_models.lauridsen.spectra import CONTEXT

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
| Frames | {training:,} for training; {validation:,} of other sources to set the thresholds |
| Variance kept by PCA | {variance:.1%} |
| Training | {epochs} epochs, seed {seed} |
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
    with network.seeded_and_fast(seed):
        progress("finding the principal components")
        whitening = network.fit_whitening(fitted, CONTEXT, "none", most=min(most // 30, 400_000), passes=4)
        training, validation = whitening(fitted), whitening(examples.of(held_out))
        trained = tuning.train_regularised(training, validation, whitening, progress)
        tuning.set_thresholds(trained, validation)
        matrix = network.confusion(trained, validation)
    detector = network.as_detector(whitening, trained)
    detector.save(out)
    card = CARD.format(
        components=whitening.basis.shape[1],
        units=tuning.HIDDEN_UNITS,
        sha256=detector.sha256,
        recordings=len(recordings),
        sources=sources,
        hours=sum(recording.duration_s for recording in recordings) / 3600,
        training=len(training.classes),
        validation=len(validation.classes),
        variance=whitening.variance_kept,
        epochs=tuning.EPOCHS,
        seed=seed,
        mcc=metrics.mcc(matrix) or 0,
    )
    write_text(out.with_suffix(".md"), card)
    return detector
