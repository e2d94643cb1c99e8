"""Joining the shards of a run, one from each PC, into one run."""

import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.files import patiently
from hearing_aid.project.config import Project
from hearing_aid.project.scenario import Scenario
from hearing_aid.records import folder as disk
from hearing_aid.records.run import RunRecord
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.writer import (
    in_planned_order,
    joined_plans,
    joined_requirements,
    new_id,
    refuse_other_firmware,
)


def merge(shards: Sequence[Path], folder: Path, project: Project, scenarios: Sequence[Scenario]) -> RunRecord:
    """Join the shards, and judge the pooled items. An item that no shard has stays missing."""
    disk.refuse_if_used(folder)
    runs = [disk.read_run(shard) for shard in shards]
    _refuse_strangers(shards, runs)
    first = runs[0]
    run = first.model_copy(
        update={
            "id": new_id(first.aid),
            "started": min(one.started for one in runs),
            "finished": datetime.now(UTC),
            "tester": ", ".join(dict.fromkeys(one.tester for one in runs)),
            "rigs": tuple(dict.fromkeys(rig for one in runs for rig in one.rigs)),
            "model": max((one.model for one in runs), key=lambda model: model.mcc is not None),
            "requirements": joined_requirements(*(one.requirements for one in runs)),
            "planned": joined_plans(*(one.planned for one in runs)),
        }
    )
    refuse_other_firmware(run.rigs)
    items = [item for one in runs for item in one.items if item.kind != "pooled"]
    if twice := [name for name, count in Counter(item.name for item in items).items() if count > 1]:
        raise HearingAidError(
            f"More than one shard has {twice[0]}, and a second try must not hide a first. "
            "Give each shard once."
        )
    plan = Plan(project, project.aid(run.aid), scenarios, (), run.seed, replayed=run)
    if run.rigs and plan.config_sha256 != run.config_sha256:
        raise HearingAidError(
            f"{project.path}: the aid, scenarios or limits are not those of the shards. "
            "Merge in a checkout of the project that they ran."
        )
    if plan.baselines.state_sha256 != run.baselines_sha256:
        raise HearingAidError(
            f"{plan.baselines.home}: the baselines are not those that the shards were judged against. "
            "Merge in a checkout of the project that they ran."
        )
    done = {item.name for item in items}
    pools = [name for name, cases in plan.pools.items() if name in run.planned and done.issuperset(cases)]
    pooled = [plan.pooled_item(name, items, folder) for name in pools]
    run = run.model_copy(update={"items": in_planned_order([*items, *pooled], run.planned)})
    _write(run, shards, runs, folder)
    return run


def _refuse_strangers(shards: Sequence[Path], runs: Sequence[RunRecord]) -> None:
    first = runs[0]
    for shard, run in zip(shards, runs, strict=True):
        same = {
            "aid": run.aid == first.aid,
            "profile, scenarios, limits or group of rigs": run.config_sha256 == first.config_sha256,
            "detector model": run.model.sha256 == first.model.sha256,
            "baselines": run.baselines_sha256 == first.baselines_sha256,
            "version of pytest-hearing-aid": run.tool_version == first.tool_version,
            "replayed run": run.replay_of == first.replay_of,
        }
        if differs := next((what for what, equal in same.items() if not equal), None):
            raise HearingAidError(
                f"{shard} and {shards[0]} are not shards of one run: they differ in the {differs}."
            )


def _write(run: RunRecord, shards: Sequence[Path], runs: Sequence[RunRecord], folder: Path) -> None:
    """Gather the takes in a draft folder first, so that a failed merge can be run again."""
    draft = folder / ".merging"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        for shard, one in zip(shards, runs, strict=True):
            for item in one.items:
                for file in disk.item_files(item):
                    disk.copy_in(draft, shard, file)
                for take in item.takes:
                    disk.write_take_record(draft, item.name, take)
        disk.write_run(draft, run)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):  # It stays if it holds anything else.
            folder.rmdir()
        raise
    for path in sorted(draft.iterdir(), key=lambda path: path.name == disk.RECORD_NAME):
        patiently(path.replace, folder / path.name)
    draft.rmdir()
