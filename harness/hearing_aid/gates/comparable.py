"""Finds the baseline that a case may be compared with, and says why where there is none."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.gates.judging import Judging
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.run import Conditions, ItemRecord, TakeRecord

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
    had_actions: bool = False
    """Whether the baseline has the scenario's actions done, and the run does not."""


def accept_command(run_folder: Path | None) -> str:
    return f'hearing-aid baseline accept "{run_folder or "RUN"}" --reason "WHY"'


def differences(run: Conditions, baseline: Conditions) -> list[str]:
    """Return the names of the conditions that differ."""
    return [key for key, value in run if value != getattr(baseline, key)]


def find_standard(item: ItemRecord, store: BaselineStore, judging: Judging) -> Standard:
    """Return what this line of baselines offers. `store` is the rolling or the release line of `judging`."""
    try:
        baseline = store.read(item.name)
    except HearingAidError as error:
        return Standard(objections=[str(error)])
    if baseline is None:
        # Accepting the whole run would also replace every other scenario's baseline.
        only_new = " --new" if store.has_any() else ""
        lack = (
            f"Aid {store.aid} has no baseline for this scenario on the rigs of group {store.group} "
            f"({store.path(item.name)}). To make one, listen to this run and accept it: "
            f"{accept_command(judging.run_folder)}{only_new}"
        )
        return Standard(objections=[lack] if store.line == "rolling" and not item.tolerances else [])
    if item.conditions is None:
        return Standard(objections=["The run does not say what was played, so it cannot be compared."])
    subject, replace = f"The {store.line} baseline of {store.aid}", _replacing(item, store, judging)
    undo, redo = f"Undo the change, or {replace}", f"Redo it from its audio: {judging.command('rescore')}"
    if changed := differences(item.conditions, baseline.conditions):
        told = " and ".join(_change(key, item.conditions, baseline.conditions) for key in changed)
        if "acoustics" in changed and item.conditions.simulated and not item.conditions.acoustics:
            undo = "An older simulator made this run. Start a new one."
        elif awaits_rescore(item, baseline, store):
            undo = redo
        elif RESCORABLE.issuperset(changed):
            undo = f"It cannot be redone from its audio. With the accepted firmware, {replace}"
        return Standard(objections=[f"{subject} differs from this run in {told}. {undo}"])
    if _lacks_actions(item.judged_takes) != _lacks_actions(baseline.takes):
        lost = _lacks_actions(item.judged_takes)
        told = f"{subject} was made {'with' if lost else 'without'} the scenario's actions, unlike this run."
        return Standard(objections=[f"{told} {undo}"], had_actions=lost)
    same = [name for name, version in item.measures.items() if baseline.measures.get(name) == version]
    objections = []
    if lacking := [name for name in item.measures if name not in same]:
        objections.append(f"{subject} lacks this version of the measure {', '.join(lacking)}. {redo}")
    if dropped := [name for name in baseline.measures if name not in item.measures]:
        objections.append(
            f"{subject} has the measure {', '.join(dropped)}, which this run did not apply. The scenario's "
            f"tags or `measures` have changed, or the measure is not registered here. {undo}"
        )
    return Standard(baseline, same, objections)


def awaits_rescore(item: ItemRecord, baseline: Baseline, store: BaselineStore) -> bool:
    """Return True if `baseline rescore` would make this baseline comparable with the item."""
    changed = differences(item.conditions, baseline.conditions) if item.conditions else []
    if not changed or not RESCORABLE.issuperset(changed) or any(take.leading for take in item.takes):
        return False
    has_audio = all(store.has_audio(take.recording) for take in baseline.takes)
    return baseline.simulated_aid is not None or (has_audio and "acoustics" not in changed)


def _replacing(item: ItemRecord, store: BaselineStore, judging: Judging) -> str:
    """Return how to replace this one baseline, and leave the others as they are."""
    only = f'--scenario "{item.name}"'
    if store.line == "release":
        return f"accept a run and pin a new release of this scenario: {judging.command('pin', only)}"
    return f"listen to this run and accept it: {accept_command(judging.run_folder)} {only}"


def _lacks_actions(takes: Iterable[TakeRecord]) -> bool:
    return any(take.unserved for take in takes)


def _change(key: str, run: Conditions, baseline: Conditions) -> str:
    if key in ("level_db_spl", "fitting"):
        return f"{CONDITIONS[key]} (then {getattr(baseline, key)}, now {getattr(run, key)})"
    return CONDITIONS[key]
