"""The rig of one process: claimed, prepared and checked when the first take needs it."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from hearing_aid.errors import HearingAidError
from hearing_aid.procedures.rig_check import check_before_run
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.scenario import Programme
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import Rig, open_rig
from hearing_aid.runs.link import RunLink
from hearing_aid.runs.locks import holding_any_rig, holding_room
from hearing_aid.runs.plan import Plan


class RigSession:
    def __init__(self, plan: Plan, link: RunLink) -> None:
        self._plan = plan
        self._link = link
        self._held = ExitStack()
        self._rig: Rig | None = None
        self._refusal = "" if plan.rigs else "The stored run lacks a take, and a replay has no rig."

    @property
    def name(self) -> str | None:
        return self._rig.record.name if self._rig else None

    @property
    def rig(self) -> Rig:
        """The open rig. If it could not be opened or failed its check, every use raises that error."""
        if not self._rig and not self._refusal:
            try:
                self._open()
            except (HearingAidError, OSError) as error:
                self._refusal = str(error)
        if self._refusal or not self._rig:
            raise HearingAidError(self._refusal)
        return self._rig

    def prepare(self, fitting: Fitting) -> None:
        with holding_room(self.rig.settings):
            self.rig.prepare(fitting)

    def play(self, programme: Programme, seed: int) -> tuple[datetime, Take]:
        """Return when the room was free and the take began, and the take."""
        if programme.in_test_box and (card := self.rig.settings.card) and not card.reference_microphone:
            raise RigError("no-microphone", "The test box sets its levels from a reference microphone.")
        with holding_room(self.rig.settings):
            started = datetime.now(UTC)
            take = self.rig.play(programme.audio, programme.movements, seed, programme.actions)
        return started, take if programme.in_test_box else replace(take, box=None)

    def restore_volume(self) -> None:
        try:
            self.rig.set_volume(0)
        except HearingAidError as error:
            self._refusal = self._refusal or f"The aids' volume could not be set back after a test. {error}"

    def close(self) -> None:
        self._held.close()

    def _open(self) -> None:
        project, aid = self._plan.project, self._plan.aid
        name = self._held.enter_context(
            holding_any_rig({name: project.rig(name) for name in self._plan.rigs})
        )
        settings = project.rig(name)
        with holding_room(settings):
            rig = self._held.enter_context(open_rig(name, settings, aid.profile, aid.fitting, project.root))
            check_before_run(rig)
        self._rig = rig
        self._link.add_rig(rig.record.model_copy(update={"setup_sha256": self._plan.setup_sha256(name)}))
        if problems := rig.record.problems:
            told = " ".join(f"[{one.code}] {one.message} {one.remedy}" for one in problems)
            raise HearingAidError(f"The rig {name} failed its check. {told}")
