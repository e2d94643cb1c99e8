"""Writing files so that a crash leaves the old content or the new, never a part."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_S = 20


def patiently(change: Callable[[Path], object], path: Path) -> None:
    """Rename or delete. Windows refuses both while a reader, such as a virus scanner, has the file open."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            change(path)
            return
        time.sleep(0.05)
    change(path)


def remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        patiently(Path.unlink, path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        patiently(_flush, partial)
        patiently(partial.replace, path)
    finally:
        remove(partial)


def _flush(path: Path) -> None:
    """Write the file to the disk, so that a power cut cannot leave it empty under its final name."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def text_sha256(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()
