"""The files that are a run's evidence."""

from pathlib import Path

from hearing_aid.records.folder import RECORD_NAME, SEAL_NAME, item_files, verified
from hearing_aid.records.run import RunRecord


def intact_files(run: RunRecord, folder: Path) -> list[str]:
    """Return the run's files, relative to its folder. Raise an error if one is missing or has changed."""
    files = {file for item in run.items for file in item_files(item)}
    root = folder.resolve()
    paths = {verified(folder, file).resolve().relative_to(root).as_posix() for file in files}
    return sorted(paths | {name for name in (RECORD_NAME, SEAL_NAME) if (folder / name).is_file()})
