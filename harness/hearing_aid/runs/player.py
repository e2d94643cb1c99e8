"""Playing, analysing and storing the takes of one item."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.pipeline import Analysis, analyse
from hearing_aid.audio import Audio
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256
from hearing_aid.labels import write_labels
from hearing_aid.project.scenario import Programme
from hearing_aid.records import folder as disk
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import Rig
from hearing_aid.runs.link import RunLink
from hearing_aid.runs.plan import Plan, take_seed
from hearing_aid.runs.rig_session import RigSession


@dataclass(frozen=True)
class _Request:
    programme: Programme
    movements: tuple[Movement, ...]
    repeat: int
    step: int
    volume_db: float
    seed: int

    @property
    def key(self) -> tuple[int, int]:
        return self.repeat, self.step

    def sha256(self) -> str:
        sound = self.programme.source_sha256 or self.programme.audio.sha256()
        return text_sha256(sound, float(self.volume_db), *(one.model_dump_json() for one in self.movements))


class Player:
    """Takes that the run folder already holds are handed back and not played again.

    A take is analysed and written on another thread, while the rig plays the next one.
    """

    def __init__(
        self, item: str, plan: Plan, detector: Detector, rig_session: RigSession, link: RunLink
    ) -> None:
        self.item = item
        self._plan, self._detector, self._rig_session, self._link = plan, detector, rig_session, link
        self._background = ThreadPoolExecutor(max_workers=1)
        self._pending: Future[None] | None = None
        self._steps: Counter[int] = Counter()
        self._tries: Counter[tuple[int, int]] = Counter()
        self._volume_db = 0.0
        self._disturbed = False
        self._attempts: dict[tuple[int, int], list[TakeRecord]] = {}
        link.fetch(item)
        for take in disk.read_take_records(self.folder, item):
            self._attempts.setdefault((take.repeat, take.step), []).append(take)

    @property
    def folder(self) -> Path:
        return self._link.folder

    @property
    def rig(self) -> Rig:
        """For setting the aids by hand. Their volume is set back when the item ends."""
        self._disturbed = True
        return self._rig_session.rig

    @property
    def takes(self) -> tuple[TakeRecord, ...]:
        """Every attempt that is on disk."""
        return tuple(take for key in sorted(self._attempts) for take in self._attempts[key])

    def play(
        self,
        programme: Programme,
        movements: Sequence[Movement] = (),
        *,
        repeat: int = 1,
        volume_db: float = 0.0,
        seed: int | None = None,
    ) -> TakeRecord:
        """One valid take, as the next step of this repeat."""
        return self._settle(self._request(programme, movements, repeat, volume_db, seed))

    def repeat(
        self, programme: Programme, movements: Sequence[Movement], repeats: int, volume_db: float = 0.0
    ) -> list[TakeRecord]:
        """A valid take for each repeat."""
        requests = [self._request(programme, movements, n, volume_db, None) for n in range(1, repeats + 1)]
        for request in requests:
            if not self._attempts.get(request.key) and not self._attempt(request):
                break
        return [self._settle(request) for request in requests]

    def set_volume(self, volume_db: float) -> None:
        if volume_db != self._volume_db:
            self.rig.set_volume(volume_db)
            self._volume_db = volume_db

    def restart_aids(self, program: int | str | None, reload: bool) -> None:
        self.rig.restart_aids(program, reload=reload)
        self._volume_db = 0

    def close(self) -> None:
        """Also after Ctrl-C, a take that was played to its end is written."""
        self._background.shutdown()
        if self._disturbed:
            self._rig_session.restore_volume()

    def _request(
        self,
        programme: Programme,
        movements: Sequence[Movement],
        repeat: int,
        volume_db: float,
        seed: int | None,
    ) -> _Request:
        self._steps[repeat] += 1
        step = self._steps[repeat]
        seed = take_seed(self._plan.seed, self.item, repeat, step) if seed is None else seed
        return _Request(programme, tuple(movements), repeat, step, volume_db, seed)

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
        if not take.measures:  # A replay's takes come without.
            self._finish(
                request, take, self._analyse(request, disk.read_take(self.folder, take), known_valid=True)
            )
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
            seed=request.seed,
            rig=self._rig_session.rig.record.name,
            volume_db=request.volume_db,
            request_sha256=request.sha256(),
            started=datetime.now(UTC),
            duration_s=0,
            programme_s=(0, 0),
            recording=None,
            recording_full_scale_pa=(1, 1),
            reference=None,
            reference_full_scale_pa=1,
            labels=None,
        )
        self._tries[request.key] += 1
        try:
            self.set_volume(request.volume_db)
            started, take = self._rig_session.play(request.programme.audio, request.movements, request.seed)
        except RigError as error:
            self._wait()
            self._finish(request, record, Analysis((error.problem,)))
            return False
        record = record.model_copy(update={"started": started})
        previous, self._pending = self._pending, self._background.submit(self._store, request, record, take)
        if previous:  # A rig faster than the analysis must not pile takes up in memory.
            previous.result()
        return True

    def _wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def _store(self, request: _Request, record: TakeRecord, take: Take) -> None:
        stem = disk.take_stem(self.item, record)
        peak_pa = float(np.abs(take.stimulus.samples).max())
        reference = Audio(take.stimulus.samples / peak_pa, take.stimulus.rate_hz)
        recorded: dict[str, Any] = {
            "duration_s": take.recording.duration_s,
            "programme_s": take.programme_s,
            "recording": disk.store_audio(self.folder, stem, take.recording),
            "recording_full_scale_pa": take.full_scale_pa,
            "reference": disk.store_audio(self.folder, f"{stem}.ref", reference),
            "reference_full_scale_pa": peak_pa,
            "cues": take.cues,
        }
        self._finish(request, record.model_copy(update=recorded), self._analyse(request, take))

    def _analyse(self, request: _Request, take: Take, *, known_valid: bool = False) -> Analysis:
        audiograms, speech = self._plan.aid.audiograms, request.programme.speech
        return analyse(
            take,
            self._detector,
            audiograms,
            speech,
            known_valid=known_valid,
            at_eardrum=not self._plan.simulated,
        )

    def _finish(self, request: _Request, record: TakeRecord, analysis: Analysis) -> None:
        labels = None
        if analysis.measures:  # Labels of an invalid take would pass for a clean recording's.
            path = self.folder / f"{disk.take_stem(self.item, record)}.txt"
            write_labels(path, analysis.events)
            labels = disk.stored(self.folder, path)
        record = TakeRecord.model_validate(dict(record) | vars(analysis) | {"labels": labels})
        last = disk.write_take_record(self.folder, self.item, record)
        self._link.publish([*(file.path for file in disk.files_of(record)), last])
        self._attempts.setdefault(request.key, [])[record.attempt - 1 :] = [record]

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
