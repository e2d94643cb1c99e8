"""Training any of the detectors."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import Recording, find_recordings
from hearing_aid_models.corpus.folder import write_takes
from hearing_aid_models.detector.training import Training
from hearing_aid_models.lauridsen.training import train_lauridsen
from hearing_aid_models.loading import SHIPPED
from hearing_aid_models.ninos import save_ninos, tune_ninos

Progress = Callable[[str], None]
_TAKE_S = 7.3
_REHEARSAL_SEED = 1_000_000


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def new_model_path(out: Path, rival: str | None) -> Path:
    """Return `out` with the right suffix, or a file in it if it is a folder."""
    suffix = SHIPPED[rival or "default"].suffix
    path = out / f"model{suffix}" if out.is_dir() else out
    path = path if path.suffix.lower() == suffix else path.with_name(path.name + suffix)
    for taken in filter(Path.exists, (path, path.with_suffix(".md"))):
        raise HearingAidError(f"{taken} exists, and baselines may be tied to it. Name a new file.")
    return path


def train(training: Training, rehearsal_sources: Sequence[Path] = ()) -> str:
    """Train or fine-tune our detector, and return the model card.

    Fine-tuning mixes in simulated takes of `rehearsal_sources`: about one for every two of the lab's.
    """
    training.check()
    if not (training.start and rehearsal_sources):
        return training.run()
    count = int(min(max(sum(recording.duration_s for recording in training.recordings) / 30, 8), 200))
    with tempfile.TemporaryDirectory() as folder:
        training.progress(f"simulating {count} takes to mix in")
        seeds = range(_REHEARSAL_SEED, _REHEARSAL_SEED + count)
        list(write_takes(rehearsal_sources, Path(folder), seeds, _TAKE_S, jobs=1))
        return replace(training, rehearsal=find_recordings([Path(folder)])).run()


def train_rival(name: str, recordings: Sequence[Recording], out: Path, seed: int, progress: Progress) -> None:
    if name == "ninos":
        save_ninos(out, tune_ninos(recordings))
    else:
        train_lauridsen(recordings, out, device(), seed=seed, progress=progress)
