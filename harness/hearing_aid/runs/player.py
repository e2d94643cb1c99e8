"""Playing, analysing and storing the takes of one item."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.take_records import analysed
from hearing_aid.audio.events import Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256
from hearing_aid.labels import write_labels
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.scenario import Programme
from hearing_aid.records import folder as disk
from hearing_aid.records.quantities import Reading, Readings
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.seeds import take_seed
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import Rig
from hearing_aid.runs.link import RunLink
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.rig_session import RigSession


@dataclass(frozen=True)
class _Request:
    programme: Programme
    measures: Sequence[Measure]
    repeat: int
    step: int
    volume_db: float
    seed: int
    leading: bool = False

    @property
    def key(self) -> tuple[int, int]:
        return self.repeat, self.step

    def sha256(self) -> str:
        sound = self.programme.source_sha256 or self.programme.audio.sha256()
        movements = (one.model_dump_json() for one in self.programme.movements)
        return text_sha256(sound, float(self.volume_db), *movements)


class Player:
    """Takes that the run folder already holds are handed back and not played again.

    A take is analysed and written on another thread, while the rig plays the next one.
    """

    def __init__(
        self,
        item: str,
        fitting: Fitting,
        plan: Plan,
        detector: Detector,
        rig_session: RigSession,
        link: RunLink,
    ) -> None:
        self.item, self.fitting = item, fitting
        self._plan, self._detector, self._rig_session, self._link = plan, detector, rig_session, link
        self._background = ThreadPoolExecutor(max_workers=1)
        self._pending: Future[None] | None = None
        self._steps: Counter[int] = Counter()
        self._tries: Counter[tuple[int, int]] = Counter()
        self._volume_db = 0.0
        self._program: int | str | None = None
        self._disturbed = False
        self._prepared = False
        self._unserved = ""
        self._attempts: dict[tuple[int, int], list[TakeRecord]] = {}
        link.fetch(item)
        for take in disk.read_take_records(self.folder, item):
            self._attempts.setdefault((take.repeat, take.step), []).append(
                disk.with_levels(self.folder, take)
            )

    @property
    def folder(self) -> Path:
        return self._link.folder

    @property
    def rig(self) -> Rig:
        """For setting the aids by hand. Their volume is set back when the item ends."""
        self._disturbed = True
        return self._ready_rig()

    @property
    def takes(self) -> tuple[TakeRecord, ...]:
        """Every attempt that is on disk."""
        return tuple(take for key in sorted(self._attempts) for take in self._attempts[key])

    def play(
        self,
        programme: Programme,
        measures: Sequence[Measure],
        *,
        repeat: int = 1,
        volume_db: float = 0.0,
        seed: int | None = None,
        leading: bool = False,
    ) -> TakeRecord:
        """Return one valid take, as the next step of this repeat."""
        request = self._request(programme, measures, repeat, volume_db)
        return self._settle(replace(request, seed=request.seed if seed is None else seed, leading=leading))

    def repeat(
        self,
        programme: Programme,
        measures: Sequence[Measure],
        repeats: Iterable[int],
        volume_db: float = 0.0,
        *,
        reseated: bool = False,
    ) -> list[TakeRecord]:
        """Return a valid take for each of these repeats. A simulator can reseat the aids before each."""
        requests = [self._request(programme, measures, repeat, volume_db, reseated) for repeat in repeats]
        for request in requests:
            if not self._attempts.get(request.key) and not self._attempt(request):
                break
        return [self._settle(request) for request in requests]

    def add_readings(self, take: TakeRecord, found: Mapping[Ear, Mapping[str, Reading]]) -> None:
        """Give a take what its procedure found. A resumed run finds that again from the stored steps."""
        measures = {ear: Readings({**old, **found[ear]}) for ear, old in take.measures.items()}
        self._attempts[take.repeat, take.step][-1] = take.model_copy(update={"measures": measures})

    def set_volume(self, volume_db: float) -> None:
        if volume_db != self._volume_db:
            self.rig.set_volume(volume_db)
            self._volume_db = volume_db

    def can_set(self, volume_db: float, program: int | str | None) -> bool:
        return self._ready_rig().can_set(volume_db, program)

    def restart_aids(self, program: int | str | None, reload: bool) -> None:
        self.rig.restart_aids(program, reload=reload)
        self._volume_db, self._program = 0, program

    def close(self) -> None:
        """Also after Ctrl-C, a take that was played to its end is written."""
        self._background.shutdown()
        if self._disturbed:
            self._rig_session.restore_volume()

    def _ready_rig(self) -> Rig:
        """The aids are fitted only when the item's first take is played. A replay plays none."""
        if not self._prepared:
            self._rig_session.prepare(self.fitting)
            self._prepared = True
        return self._rig_session.rig

    def _request(
        self,
        programme: Programme,
        measures: Sequence[Measure],
        repeat: int,
        volume_db: float,
        reseated: bool = False,
    ) -> _Request:
        self._steps[repeat] += 1
        step = self._steps[repeat]
        seed = take_seed(self._plan.seed, self.item, repeat, step, reseated=reseated and self._plan.simulated)
        return _Request(programme, measures, repeat, step, volume_db, seed)

    def _settle(self, request: _Request) -> TakeRecord:
        self._wait()
        while not (attempts := self._attempts.get(request.key)) or self._may_retry(request, attempts[-1]):
            self._attempt(request)
            self._wait()
        take = attempts[-1]
        if take.problems:
            raise HearingAidError(self._explain())
        if take.request_sha256 != request.sha256():
            raise HearingAidError(
                f"The stored take of repeat {request.repeat} has another sound, level, movement or volume "
                "than is asked for now. Undo the change, or start a new run."
            )
        if not take.measures:  # A replay's takes come without readings.
            self._finish(self._analysed(request, take, disk.read_take(self.folder, take), known_valid=True))
        return attempts[-1]

    def _may_retry(self, request: _Request, last: TakeRecord) -> bool:
        """Firmware that reboots once must not turn green on a second try."""
        proven = bool(last.problems) and all(problem.proven_rig_fault for problem in last.problems)
        return (
            proven
            and bool(self._plan.rigs)
            and self._tries[request.key] <= self._rig_session.rig.settings.retries
        )

    def _attempt(self, request: _Request) -> bool:
        """Play once, and leave the rest to the background. False if the rig recorded nothing."""
        record = TakeRecord(
            repeat=request.repeat,
            step=request.step,
            attempt=len(self._attempts.get(request.key, ())) + 1,
            leading=request.leading,
            seed=request.seed,
            rig=self._rig_session.rig.record.name,
            volume_db=request.volume_db,
            program=self._program,
            request_sha256=request.sha256(),
            started=datetime.now(UTC),
            duration_s=0,
            programme_s=(0, 0),
            recording=None,
            channels={},
            reference=None,
            reference_full_scale_pa=1,
            labels=None,
        )
        self._tries[request.key] += 1
        try:
            self._ready_rig()
            if request.programme.restart_first:
                self.restart_aids(None, reload=False)
            self.set_volume(request.volume_db)
            started, take = self._play(request)
        except RigError as error:
            self._wait()
            self._finish(record.model_copy(update={"problems": (error.problem,)}))
            return False
        record = record.model_copy(update={"started": started, "unserved": self._unserved})
        previous, self._pending = self._pending, self._background.submit(self._store, request, record, take)
        if previous:  # A rig faster than the analysis must not pile takes up in memory.
            previous.result()
        return True

    def _play(self, request: _Request) -> tuple[datetime, Take]:
        """A programme that adapts is played without its actions, once the rig or the aid has refused one."""
        programme = request.programme
        if not (programme.adapts and programme.actions):
            self._unserved = ""
            return self._rig_session.play(programme, request.seed)
        if not self._unserved:
            try:
                started, take = self._rig_session.play(programme, request.seed)
                # An aid may well lack a program. One that refuses a volume or a restart is broken.
                asks_program = all(one.program is not None for one in programme.actions)
                undone = asks_program and len(take.actions) < len(programme.actions)
                if not undone or {one.code for one in take.problems} != {"driver-failed"}:
                    return started, take
                self._unserved = take.problems[0].message
            except RigError as error:
                if error.problem.code not in ("no-action", "unserved"):
                    raise
                self._unserved = error.problem.message
        return self._rig_session.play(replace(programme, actions=()), request.seed)

    def _wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def _store(self, request: _Request, record: TakeRecord, take: Take) -> None:
        self._finish(self._analysed(request, disk.store_take(self.folder, self.item, record, take), take))

    def _analysed(
        self, request: _Request, record: TakeRecord, take: Take, *, known_valid: bool = False
    ) -> TakeRecord:
        speech = request.programme.speech
        return analysed(
            record, take, self._detector, self.fitting, request.measures, speech, known_valid=known_valid
        )

    def _finish(self, record: TakeRecord) -> None:
        if record.measures:  # Labels of an invalid take would pass for a clean recording's.
            path = self.folder / f"{disk.take_stem(self.item, record)}.txt"
            write_labels(path, record.events)
            record = record.model_copy(update={"labels": disk.stored(self.folder, path)})
            record = disk.store_levels(self.folder, self.item, record)
        last = disk.write_take_record(self.folder, self.item, record)
        self._link.publish([*(file.path for file in disk.files_of(record)), last])
        self._attempts.setdefault((record.repeat, record.step), [])[record.attempt - 1 :] = [record]

    def _explain(self) -> str:
        """Each kind of problem once, at the first take that still has it."""
        lines: dict[tuple[str, str | None], str] = {}
        for _, (*_, take) in sorted(self._attempts.items()):
            attempt = f", attempt {take.attempt}" if take.attempt > 1 else ""
            listen = f" Listen to {self._link.run_folder / take.recording.path}" if take.recording else ""
            for one in take.problems:
                line = f"[{one.code}] Repeat {take.repeat}{attempt}: {one.message} {one.remedy}{listen}"
                lines.setdefault((one.code, one.ear), line)
        return "\n  ".join(lines.values())
