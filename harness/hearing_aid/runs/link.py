"""Where a process that plays takes hands in its work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from hearing_aid.files.schema import Schema
from hearing_aid.records.run import ModelRecord, RigRecord


class RunStart(Schema):
    """What a process knows once it has collected its tests."""

    config_sha256: str
    baselines_sha256: str
    model: ModelRecord
    planned: tuple[str, ...]
    selected: tuple[str, ...]
    requirements: dict[str, tuple[str, ...]] = {}


class RunLink(Protocol):
    """The run's writer, or a line to it from another process or PC."""

    @property
    def folder(self) -> Path:
        """Where this process writes takes."""

    @property
    def run_folder(self) -> Path:
        """The folder in which the takes end up, perhaps on another PC. Messages point there."""

    def begin(self, start: RunStart) -> list[str]:
        """Start the run, and return the selected items that were finished before it was resumed."""

    def add_rig(self, rig: RigRecord) -> None: ...

    def set_model(self, model: ModelRecord) -> None: ...

    def fetch(self, item: str) -> None:
        """Make the takes that this item already has appear in `folder`."""

    def publish(self, paths: Sequence[str]) -> None:
        """Make these files of `folder` a part of the run, in this order."""
