"""What all verdicts of a run share."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.quantities import MeasureRecord


@dataclass(frozen=True)
class Judging:
    store: BaselineStore
    measures: Mapping[str, MeasureRecord]
    cases: int = 1
    """How many cases the suite has. They share half of the run's false alarms."""
    fittings: int = 1
    """Their pooled items share the other half."""
    run_folder: Path | None = None
    target: str = ""
    """The arguments that name these baselines to a command, as in `v2 --rig bench`."""

    def command(self, verb: str, *options: str) -> str:
        """Return a `baseline` command that a message can offer as the remedy."""
        return " ".join(
            ["hearing-aid baseline", verb, self.target or self.store.aid, *options, '--reason "WHY"']
        )
