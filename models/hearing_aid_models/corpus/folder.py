"""Writing simulated takes as a labelled folder."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from hearing_aid.audio import write_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.labelled import SOURCE_MARK
from hearing_aid.labels import write_labels
from hearing_aid_models.corpus.takes import simulate_take


def refuse_unless_empty(out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        raise HearingAidError(f"{out}: is not empty. Name a new folder.")


def write_takes(
    sources: Sequence[Path],
    out: Path,
    seeds: range,
    duration_s: float,
    jobs: int,
    talkers: Sequence[Path] = (),
    device: str | None = None,
) -> Iterator[Path]:
    """Yields each recording once it is written."""
    refuse_unless_empty(out)
    write = partial(_write_take, sources, talkers, device, out, duration_s)
    yield write(seeds[0])  # compiles the simulator once, for all workers
    if jobs == 1:
        yield from map(write, seeds[1:])
        return
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(write, seeds[1:], chunksize=4)


def _write_take(
    sources: Sequence[Path],
    talkers: Sequence[Path],
    device: str | None,
    out: Path,
    duration_s: float,
    seed: int,
) -> Path:
    take = simulate_take(sources, seed, duration_s, talkers, device)
    name = f"{take.source.stem}{SOURCE_MARK}{seed:06d}-{'foreign-' * take.has_foreign_sound}{take.device}"
    write_audio(out / f"{name}.wav", take.recording)
    write_audio(out / f"{name}.ref.wav", take.reference)
    write_labels(out / f"{name}.txt", take.events)
    return out / f"{name}.wav"
