"""Keeps commands that have --jobs to the cores that they were given."""

import os


def one_thread_per_process() -> None:
    """Call this before numpy or torch is imported. On small arrays their threads only hinder."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
