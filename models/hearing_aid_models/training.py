"""Training any of the detectors, and rebuilding the shipped ones.

python -m hearing_aid_models.training SOURCES WORK
"""

import os
import shutil
import sys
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
from hearing_aid_models.loading import SHIPPED, model_path
from hearing_aid_models.ninos import save_ninos, tune_ninos

Progress = Callable[[str], None]
CORPUS_TAKES = 20_000
_TAKE_S = 7.3
_REHEARSAL_SEED = 1_000_000


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def new_model_path(out: Path, rival: str | None) -> Path:
    """Where the model goes: `out` with the right suffix, or a file in it if it is a folder."""
    suffix = SHIPPED[rival or "default"].suffix
    path = out / f"model{suffix}" if out.is_dir() else out
    path = path if path.suffix.lower() == suffix else path.with_name(path.name + suffix)
    for taken in filter(Path.exists, (path, path.with_suffix(".md"))):
        raise HearingAidError(f"{taken} exists, and baselines may be tied to it. Name a new file.")
    return path


def train(
    recordings: Sequence[Recording],
    out: Path,
    start: str | Path | None,
    rehearsal_sources: Sequence[Path] = (),
    steps: int | None = None,
    batch: int | None = None,
    seed: int = 0,
    progress: Progress = print,
) -> str:
    """Train our detector, or fine-tune `start`, and return the model card.

    Fine-tuning mixes in simulated takes of `rehearsal_sources`: about one for every two of the lab's.
    """
    training = Training(
        recordings, out, model_path(start) if start else None, (), steps, batch, seed, device(), progress
    )
    training.check()
    if not (start and rehearsal_sources):
        return training.run()
    count = int(min(max(sum(recording.duration_s for recording in recordings) / 30, 8), 200))
    with tempfile.TemporaryDirectory() as folder:
        progress(f"simulating {count} takes to mix in")
        seeds = range(_REHEARSAL_SEED, _REHEARSAL_SEED + count)
        return replace(training, rehearsal=_simulated(rehearsal_sources, Path(folder), seeds, 1)).run()


def train_rival(name: str, recordings: Sequence[Recording], out: Path, seed: int, progress: Progress) -> None:
    if name == "ninos":
        save_ninos(out, tune_ninos(recordings))
    else:
        train_lauridsen(recordings, out, device(), seed=seed, progress=progress)


def _simulated(sources: Sequence[Path], folder: Path, seeds: range, jobs: int) -> list[Recording]:
    """Takes of the training corpus. Those of an earlier call are used again."""
    if len(list(folder.glob("*.txt"))) < len(seeds):
        list(write_takes(sources, folder, seeds, _TAKE_S, jobs))
    return find_recordings([folder])


def corpus(sources: Sequence[Path], work: Path, takes: int = CORPUS_TAKES) -> list[Recording]:
    return _simulated(sources, work / "takes", range(takes), min(os.cpu_count() or 1, 60))


def rebuild(
    sources: Sequence[Path],
    work: Path,
    out: Path,
    takes: int = CORPUS_TAKES,
    steps: int | None = None,
    batch: int | None = None,
) -> None:
    """The recipe of the shipped detectors."""
    recordings = corpus(sources, work, takes)
    for rival in ("lauridsen", "ninos"):
        train_rival(rival, recordings, out / SHIPPED[rival].name, 0, print)
    model = work / SHIPPED["default"].name
    print(Training(recordings, model, steps=steps, batch=batch, device=device()).run())
    shutil.copy(model, out)


if __name__ == "__main__":
    audio, scratch = map(Path, sys.argv[1:])
    rebuild([found.audio for found in find_recordings([audio])], scratch, SHIPPED["default"].parent)
