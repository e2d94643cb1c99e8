"""Finding the baseline that a scenario may be compared with, or saying why there is none."""

from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.records.baselines import Baseline, BaselineStore
from hearing_aid.records.run import Conditions, ItemRecord

CONDITIONS = {
    "stimulus_sha256": "the audio",
    "level_db_spl": "the level",
    "movements": "the movements",
    "fitting": "the fitting",
    "model_sha256": "the detector model",
    "rig_group": "the group of rigs",
    "simulated": "the kind of rig (real or simulated)",
}


def accept_command(run_folder: Path | None) -> str:
    return f'hearing-aid baseline accept "{run_folder or "RUN"}" --reason "WHY"'


def differences(run: Conditions, baseline: Conditions) -> list[str]:
    """The names of the conditions that differ."""
    return [key for key, value in run if value != getattr(baseline, key)]


def comparable_baseline(item: ItemRecord, store: BaselineStore, run_folder: Path | None) -> Baseline | None:
    """The scenario's baseline. Only a release need not have one; anything else amiss raises."""
    baseline = store.read(item.name)
    accept = f"listen to this run and accept it: {accept_command(run_folder)}"
    if baseline is None:
        if store.line == "release":
            return None
        raise HearingAidError(
            f"Aid {store.aid} has no baseline for this scenario on the rigs of group {store.group} "
            f"({store.path(item.name)}). To make one, {accept}"
        )
    if item.conditions is None:
        raise HearingAidError("The run does not say what was played, so it cannot be compared.")
    changed = differences(item.conditions, baseline.conditions)
    if not changed:
        return baseline
    if changed == ["model_sha256"]:
        remedy = f'Redo it from its audio: hearing-aid baseline rescore {store.aid} --reason "WHY"'
    elif store.line == "release":
        remedy = f'Undo the change, or pin a new release: hearing-aid baseline pin {store.aid} --reason "WHY"'
    else:
        remedy = f"Undo the change, or {accept}"
    told = " and ".join(_change(key, item.conditions, baseline.conditions) for key in changed)
    raise HearingAidError(
        f"The {store.line} baseline of {store.aid} differs from this run in {told}. {remedy}"
    )


def _change(key: str, run: Conditions, baseline: Conditions) -> str:
    if key in ("level_db_spl", "fitting"):
        return f"{CONDITIONS[key]} (then {getattr(baseline, key)}, now {getattr(run, key)})"
    return CONDITIONS[key]
