"""Judging a stored run again, with today's limits, baselines and model, and no rig."""

from collections.abc import Collection, Sequence
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.project.config import Aid
from hearing_aid.records import folder as disk
from hearing_aid.records.run import RunRecord, TakeRecord
from hearing_aid.runs.kept_audio import lacks_audio, with_audio
from hearing_aid.runs.plan import Plan


def read_replayable(source: Path, aid: Aid) -> RunRecord:
    run = disk.read_run(source)
    if run.aid != aid.name:
        raise HearingAidError(f"{source}: is a run of {run.aid}. Replay it with --hearing-aid={run.aid}.")
    if not run.rigs or not any(item.takes for item in run.items):
        raise HearingAidError(f"{source}: has no takes to judge.")
    return run


def refuse_other_fittings(source: Path, run: RunRecord, plan: Plan) -> None:
    aid, of_cases = plan.aid, {case.name: case.fitting for case in plan.cases}
    for item in run.items:
        fitting = of_cases.get(item.name) or aid.fittings.get(item.fitting)
        if item.conditions and item.conditions.fitting != (fitting and fitting.summary):
            raise HearingAidError(
                f"{source}: was recorded with another fitting ({item.conditions.fitting}). "
                f"Set {aid.name} back to it, or start a new run."
            )


def copy_takes(plan: Plan, source: Path, folder: Path, names: Collection[str]) -> None:
    """Copy a run's takes. Valid ones lose their results and are analysed again. Invalid ones stay so."""
    assert plan.replayed
    for item in (item for item in plan.replayed.items if item.name in names):
        takes: Sequence[TakeRecord] = item.takes
        if lacks_audio(item):
            takes = with_audio(plan.replayed, item, plan.cases, plan.project, folder)
        for take in takes:
            if not take.problems:
                take = take.model_copy(update={"labels": None, "levels": None, "events": (), "measures": {}})
            for file in () if lacks_audio(item) else disk.files_of(take):
                disk.copy_in(folder, source, file)
            disk.write_take_record(folder, item.name, take)
