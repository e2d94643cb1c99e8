"""The one writer of a run's record."""

import getpass
import secrets
import shutil
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

from hearing_aid.errors import HearingAidError
from hearing_aid.files import remove
from hearing_aid.records import folder as disk
from hearing_aid.records.run import ItemRecord, ModelRecord, RigRecord, RunRecord
from hearing_aid.runs.baseline_audio import with_baseline_audio
from hearing_aid.runs.kept_audio import delete_spare_audio, without_spare_audio
from hearing_aid.runs.link import RunStart
from hearing_aid.runs.locks import hold_folder
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.replay import copy_takes

SPARE_BYTES = 50e6
_QUICK_SAVE_S = 0.02
_PACKAGE = "pytest-hearing-aid"


def new_id(aid: str) -> str:
    """It sorts by time, and names the run's folder by default."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{disk.safe_name(aid)}-{secrets.token_hex(2)}"


class RunWriter:
    """Nothing is written until `begin`. From then on, run.json says what was planned and what is done."""

    run: RunRecord

    def __init__(
        self, plan: Plan, folder: Path | None, *, resume: bool = False, source: Path | None = None
    ) -> None:
        """`source` is the folder of the run that the plan replays."""
        plan.refuse_if_unplayable()
        self.plan = plan
        self._id = new_id(plan.aid.name)
        self.folder = self.run_folder = folder or plan.project.root / plan.project.settings.results / self._id
        self.selected: tuple[str, ...] = ()
        self._source = source
        self._next_save = 0.0
        self._threads = threading.RLock()
        self._lock = hold_folder(self.folder)
        try:
            self._earlier = _resumable(plan, self.folder) if resume else None
            if not resume:
                disk.refuse_if_used(self.folder, can_resume=disk.is_run(self.folder))
        except HearingAidError:
            self.close()
            raise

    def begin(self, start: RunStart) -> list[str]:
        """Each worker calls this; the first call starts the run."""
        with self._threads:
            if start.config_sha256 != self.plan.config_sha256:
                raise HearingAidError(
                    "A worker's aid, scenarios, limits or group of rigs differ from the controller's. "
                    "Check out the same project on every PC."
                )
            if start.baselines_sha256 != self.plan.baselines.state_sha256:
                raise HearingAidError(
                    "A worker's baselines differ from the controller's. Check out the same ones on every PC."
                )
            run = self.run if self.selected else self._earlier
            if run and run.model.sha256 != start.model.sha256:
                raise HearingAidError(f"{self.folder}: was begun with another detector model. Use that one.")
            if not self.selected:
                self._start(start)
            return [item.name for item in self.finished_earlier]

    @property
    def finished_earlier(self) -> list[ItemRecord]:
        """An invalid item runs again: its stored attempts decide whether anything is played."""
        items = self._earlier.items if self._earlier else ()
        selected = set(self.selected)
        return [
            one for one in items if one.verdict != "invalid" and one.kind != "pooled" and one.name in selected
        ]

    def add_rig(self, rig: RigRecord) -> None:
        with self._threads:
            rigs = tuple(dict.fromkeys([*self.run.rigs, rig]))
            refuse_other_firmware(rigs)
            self._save(rigs=rigs)

    def set_model(self, model: ModelRecord) -> None:
        self._save(model=model)

    def fetch(self, item: str) -> None:
        """In this process the takes are in the run folder already."""

    def publish(self, paths: Sequence[str]) -> None:
        """Do nothing, since this process writes straight into the run folder."""

    def add_item(self, item: ItemRecord) -> None:
        """A write that fails here, as Windows makes one under a virus scanner, is made good by `finish`."""
        item = item.model_copy(update={"rerun": self.plan.rerun(item)})
        with suppress(HearingAidError, OSError):
            item = with_baseline_audio(item, self.plan, self.folder)
        with self._threads, suppress(OSError):
            items = in_planned_order([*self.run.items, item], self.run.planned)
            self.run = self.run.model_copy(update={"items": items})
            if monotonic() >= self._next_save:
                self._save()

    def finish(self) -> None:
        """Also after an interruption: what is missing then makes the run incomplete."""
        with self._threads:
            whole = self.run
            kept = whole if self.plan.project.settings.keep_simulated_audio else without_spare_audio(whole)
            self._save(items=kept.items, finished=datetime.now(UTC))
            delete_spare_audio(whole, kept, self.folder)

    def close(self) -> None:
        self._lock.release()

    def _start(self, start: RunStart) -> None:
        plan, earlier = self.plan, self._earlier
        design, build = plan.aid.profile.simulated, plan.aid.profile.build
        done = {item.name for item in earlier.items} if earlier else set()
        _refuse_if_no_room(self.folder, plan.disk_bytes(set(start.selected) - done))
        self.run = earlier or RunRecord(
            id=self._id,
            tool_version=version(_PACKAGE),
            started=datetime.now(UTC),
            tester=_tester(),
            aid=plan.aid.name,
            baseline_aid=plan.aid.baseline,
            config_sha256=plan.config_sha256,
            seed=plan.seed,
            simulated=plan.simulated,
            simulated_aid=design.model_dump(mode="json") if design and plan.simulated and not build else None,
            build=build.model_dump(mode="json") if build and plan.simulated else None,
            replay_of=plan.replayed and plan.replayed.id,
            rigs=plan.replayed.rigs if plan.replayed else (),
            model=start.model,
            planned=(),
            rig_group=plan.group,
            rig_ears=plan.rig_ears,
            coupler=plan.coupler,
            acoustics=plan.acoustics,
            measures=plan.measure_records,
            fittings={name: fitting.summary for name, fitting in plan.aid.fittings.items()},
            unused_baselines=_unused_baselines(plan),
        )
        if plan.replayed and self._source:
            self.run = self.run.model_copy(
                update={"simulated_aid": plan.replayed.simulated_aid, "build": plan.replayed.build}
            )
            copy_takes(plan, self._source, self.folder, set(start.selected))
        for partial in self.folder.glob(f"{disk.TAKES}/*/.*.partial"):
            remove(partial)
        self._save(
            planned=joined_plans(self.run.planned, start.planned),
            requirements=joined_requirements(self.run.requirements, start.requirements),
            # A rig that failed its check before the run was resumed made no take, and gets a new check.
            rigs=tuple(rig for rig in self.run.rigs if plan.replayed or not rig.problems),
            baselines_sha256=plan.baselines.state_sha256,
            finished=None,
        )
        self.selected = start.selected

    def _save(self, **changes: Any) -> None:
        with self._threads:
            run, start = self.run.model_copy(update=changes), monotonic()
            disk.write_run(self.folder, run)
            self.run = run
            # A long record is written less often. An item that a crash keeps out of it still has its takes.
            self._next_save = monotonic() + 100 * (monotonic() - start - _QUICK_SAVE_S)


def _unused_baselines(plan: Plan) -> tuple[str, ...]:
    cases = {case.name for case in plan.cases}
    unused = (one for one in plan.outside_suite if one.scenario not in cases and not one.in_suite)
    return tuple(one.scenario for one in unused if all(step.action != "retired" for step in one.history))


def joined_plans(*plans: Sequence[str]) -> tuple[str, ...]:
    """A file that was planned in place of its tests gives way to them."""
    names = dict.fromkeys(name for planned in plans for name in planned)
    read = {name.partition("::")[0] for name in names if "::" in name}
    return tuple(name for name in names if name not in read)


def joined_requirements(*tables: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    joined = {test: requirements for table in tables for test, requirements in table.items()}
    return {test: joined[test] for test in joined_plans(list(joined))}


def in_planned_order(items: Sequence[ItemRecord], planned: Sequence[str]) -> tuple[ItemRecord, ...]:
    """Of two items with one name, the later stands."""
    by_name = {item.name: item for item in items}
    return tuple(by_name[name] for name in planned if name in by_name)


def refuse_other_firmware(rigs: Sequence[RigRecord]) -> None:
    """One run is about one firmware, on benches that stay as they are."""
    used = [rig for rig in rigs if not rig.problems]
    if len(versions := sorted({rig.identity.firmware for rig in used if rig.identity})) > 1:
        raise HearingAidError(
            f"One run cannot mix the firmware versions {' and '.join(map(repr, versions))}. "
            "Flash the same one on every rig, or start a new run."
        )
    if len({rig.identity.build_sha256 for rig in used if rig.identity}) > 1:
        raise HearingAidError(
            "One run cannot mix two builds. Give every PC the same file, and start a new run after a rebuild."
        )
    setups = {(rig.name, rig.host): rig.setup_sha256 for rig in used}
    if any(rig.setup_sha256 != setups[rig.name, rig.host] for rig in used):
        raise HearingAidError(
            "The rig's table or the firmware image has changed since the run began. "
            "Undo the change, or start a new run."
        )


def _resumable(plan: Plan, folder: Path) -> RunRecord:
    run = disk.read_run(folder)
    baselines = plan.baselines.read_all(missing_ok=True)
    accepted = {(take.started, take.seed) for baseline in baselines for take in baseline.takes}
    changes = {
        "it is a replay": run.replay_of,
        f"it is a run of {run.aid}": run.aid != plan.aid.name,
        f"its seed is {run.seed}": run.seed != plan.seed,
        f"it was begun with version {run.tool_version}": run.tool_version != version(_PACKAGE),
        "the aid's firmware or profile, a scenario, a limit or the group of rigs has changed since": (
            run.config_sha256 != plan.config_sha256
        ),
        "a take that was spoiled has been deleted or edited": any(
            _hides_a_take(one, folder) for one in run.items
        ),
        "its takes have become the baseline, and would be compared with themselves": any(
            (take.started, take.seed) in accepted for item in run.items for take in item.takes
        ),
        "the baselines have changed since its verdicts were given": (
            run.baselines_sha256 != plan.baselines.state_sha256
            and any(item.verdict != "invalid" for item in run.items)
        ),
    }
    if why := next((why for why, changed in changes.items() if changed), None):
        raise HearingAidError(f"{folder}: cannot be resumed, because {why}. Start a new run.")
    return run


def _hides_a_take(item: ItemRecord, folder: Path) -> bool:
    """The files of single takes have no seal. Without its spoiled takes, an item would get a second try."""
    spoiled = [take for take in item.takes if take.problems]
    stored = disk.read_take_records(folder, item.name) if spoiled else []
    return any(take not in stored for take in spoiled)


def _refuse_if_no_room(folder: Path, needed_bytes: float) -> None:
    free_bytes = shutil.disk_usage(next(one for one in (folder, *folder.parents) if one.exists())).free
    if free_bytes < needed_bytes + SPARE_BYTES:
        raise HearingAidError(
            f"{folder}: the run needs {(needed_bytes + SPARE_BYTES) / 1e6:.0f} MB, and the disk has "
            f"{free_bytes / 1e6:.0f} MB free. Delete old runs, or use --hearing-aid-results."
        )


def _tester() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container's user need not have a name.
        return "unknown"
