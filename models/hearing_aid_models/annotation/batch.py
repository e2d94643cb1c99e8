"""Many recordings, on one core or several."""

import gc
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache

from hearing_aid.analysis.detection import Detector
from hearing_aid_models.annotation.labelling import Job, Outcome
from hearing_aid_models.loading import load_detector, model_path


@cache
def _loaded(model: str) -> Detector:
    """Importing torch makes many objects and no garbage, so collecting among them only costs time."""
    gc.disable()
    try:
        return load_detector(model)
    finally:
        gc.freeze()
        gc.enable()


def run_jobs(jobs: Sequence[Job], model: str, processes: int) -> Iterator[Outcome]:
    """Yields outcomes as they come."""
    model_path(model)
    processes = min(processes, len(jobs))
    if processes <= 1:
        yield from (_run(job, model) for job in jobs)
        return
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    try:
        # The longest go first, so that no process is left with one of them at the end.
        ordered = sorted(jobs, key=lambda job: -job.audio.stat().st_size if job.audio.exists() else 0)
        for future in as_completed([pool.submit(_run, job, model) for job in ordered]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _run(job: Job, model: str) -> Outcome:
    return job.run(_loaded(model))
