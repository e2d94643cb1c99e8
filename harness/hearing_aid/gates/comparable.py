"""Finds the baseline that a case may be compared with, and says why where there is none."""

from dataclasses import dataclass, field
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.run import Conditions, ItemRecord

CONDITIONS = {
    "stimulus_sha256": "the audio",
    "level_db_spl": "the level",
    "movements": "the movements",
    "fitting": "the fitting",
    "model_sha256": "the detector model",
    "rig_group": "the group of rigs",
    "simulated": "the kind of rig (real or simulated)",
    "ears": "the ears",
    "coupler": "the kind of coupler",
    "acoustics": "the simulated acoustics",
}
RESCORABLE = {"model_sha256", "acoustics"}
"""The conditions whose change needs no new run."""


@dataclass(frozen=True)
class Standard:
    """What one line of baselines, rolling or release, offers for a case."""

    baseline: Baseline | None = None
    """It is there only if it was made under the same conditions."""
    measures: list[str] = field(default_factory=list)
    """The measures that the run and the baseline have in the same version."""
    objections: list[str] = field(default_factory=list)
    """Why something cannot be compared. Any of these keeps the case from passing."""


def accept_command(run_folder: Path | None) -> str:
    return f'hearing-aid baseline accept "{run_folder or "RUN"}" --reason "WHY"'


def differences(run: Conditions, baseline: Conditions) -> list[str]:
    """Return the names of the conditions that differ."""
    return [key for key, value in run if value != getattr(baseline, key)]


def find_standard(item: ItemRecord, store: BaselineStore, run_folder: Path | None) -> Standard:
    try:
        baseline = store.read(item.name)
    except HearingAidError as error:
        return Standard(objections=[str(error)])
    accept = f"listen to this run and accept it: {accept_command(run_folder)}"
    if baseline is None:
        lack = (
            f"Aid {store.aid} has no baseline for this scenario on the rigs of group {store.group} "
            f"({store.path(item.name)}). To make one, {accept}"
        )
        return Standard(objections=[lack] if store.line == "rolling" and not item.tolerances else [])
    if item.conditions is None:
        return Standard(objections=["The run does not say what was played, so it cannot be compared."])
    subject = f"The {store.line} baseline of {store.aid}"
    rescore = f'Redo it from its audio: hearing-aid baseline rescore {store.aid} --reason "WHY"'
    pin = f'pin a new release: hearing-aid baseline pin {store.aid} --reason "WHY"'
    undo = f"Undo the change, or {accept if store.line == 'rolling' else pin}"
    if changed := differences(item.conditions, baseline.conditions):
        told = " and ".join(_change(key, item.conditions, baseline.conditions) for key in changed)
        remedy = rescore if RESCORABLE.issuperset(changed) else undo
        return Standard(objections=[f"{subject} differs from this run in {told}. {remedy}"])
    same = [name for name, version in item.measures.items() if baseline.measures.get(name) == version]
    objections = []
    if lacking := [name for name in item.measures if name not in same]:
        objections.append(f"{subject} lacks this version of the measure {', '.join(lacking)}. {rescore}")
    if dropped := [name for name in baseline.measures if name not in item.measures]:
        objections.append(
            f"{subject} has the measure {', '.join(dropped)}, which this run did not apply. The scenario's "
            f"tags or `measures` have changed, or the measure is not registered here. {undo}"
        )
    return Standard(baseline, same, objections)


def _change(key: str, run: Conditions, baseline: Conditions) -> str:
    if key in ("level_db_spl", "fitting"):
        return f"{CONDITIONS[key]} (then {getattr(baseline, key)}, now {getattr(run, key)})"
    return CONDITIONS[key]
