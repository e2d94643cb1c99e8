"""A rig that is ready to play: its drivers are open and the aids are prepared."""

import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import Ear
from hearing_aid.audio.stimulus import padded
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.records.action import Action
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import RigRecord
from hearing_aid.records.take import Take
from hearing_aid.rigs.calibration import (
    CalibratedCard,
    calibration_path,
    read_calibration,
    refuse_if_expired,
)
from hearing_aid.rigs.card import Card
from hearing_aid.rigs.cues import CueLog
from hearing_aid.rigs.drivers.loading import open_aid_control, open_mover
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import AidControl, AudioDriver, FittingControl, Mover, WaitUntil
from hearing_aid.rigs.responses import read_response


class Rig:
    """The drivers of one rig, and the state that they have put the aids in. `open_rig` makes one."""

    audio: AudioDriver
    aid: FittingControl
    mover: Mover | None = None
    change_earmould: Callable[[Fitting], None] | None = None
    """None on the simulator, where the earmould changes with the fitting."""

    serves: Callable[[float, int | str | None], bool] | None = None
    """On the simulator, it asks a build whether it takes a volume and a program."""

    def __init__(self, name: str, settings: RigSettings, setup: AidSetup, fitting: Fitting) -> None:
        self.settings = settings
        self.setup = setup
        self.fitting = fitting
        self.record = RigRecord(
            name=name, group=settings.group or name, simulated=settings.simulated, host=socket.gethostname()
        )
        self._earmould: str | None = None
        self._program: int | str | None = None
        self._volume_db = 0.0
        self._unready: HearingAidError | None = None
        """Why the aids are not as `fitting` has them. Nothing is played until they are loaded again."""
        self._acting = threading.Lock()

    @property
    def ears(self) -> tuple[Ear, ...]:
        """The ears that the rig has and that wear an aid. Its takes hold these."""
        return tuple(ear for ear in self.fitting.ears if ear in self.settings.ears)

    @property
    def worn(self) -> Fitting:
        """The fitting without an ear that the rig lacks."""
        return replace(self.fitting, audiograms={ear: self.fitting.audiograms[ear] for ear in self.ears})

    def prepare(self, fitting: Fitting) -> None:
        """Get ready for the takes of one item. Simulated aids start afresh, and real ones run on."""
        if fitting != self.fitting or self.settings.simulated:
            self.fit(fitting)
        self._refuse_unless_ready()

    def fit(self, fitting: Fitting) -> None:
        """Put a fitting into the aids, and restart them. Real aids are not flashed again."""
        self._unready = None
        self._refuse_unless_ready()
        self.fitting = fitting
        self._load(firmware=self.settings.simulated)
        self.restart_aids()

    def play(
        self,
        programme: Audio,
        movements: Sequence[Movement] = (),
        seed: int = 0,
        actions: Sequence[Action] = (),
    ) -> Take:
        """Play mono sound in pascal. The times of movements and actions count from its start."""
        self._refuse_unless_ready()
        movements = self._possible(movements)
        self._refuse_impossible(actions, programme.duration_s)
        stimulus, programme_s = padded(
            programme,
            lead_s=max((self.mover.notice_s - one.start_s for one in movements if self.mover), default=0),
            tail_s=max((one.end_s - programme.duration_s for one in movements), default=0),
        )
        _refuse_over(self.settings.max_level_db_spl, stimulus)
        log = CueLog(programme_s)
        jobs = [partial(log.move, self.mover, one) for one in movements if self.mover]
        if actions:
            jobs.append(partial(self._act, log, actions))
        try:
            take = self.audio.play(stimulus, seed, jobs)
        finally:
            if actions:
                self._undo(log, actions)
        return log.added_to(take.of_ears(self.ears), movements)

    def set_volume(self, volume_db: float) -> None:
        """Set the volume in dB from the fitting's own."""
        self.aid.set_volume(self.fitting.volume_db + volume_db)
        self._volume_db = volume_db

    def can_set(self, volume_db: float, program: int | str | None) -> bool:
        """Return True if the aids are known to take this setting. Real aids' programs are not known."""
        if self.serves:
            return self.serves(self.fitting.volume_db + volume_db, program)
        control = self.settings.aid_control
        return program is None and (bool(control.volume) or control.driver not in ("command", "serial"))

    def restart_aids(self, program: int | str | None = None, *, reload: bool = False) -> None:
        """Restart the aids at the fitting's volume, in this program or else the fitting's.

        With `reload`, firmware and fitting are loaded first, so the aids forget what they have learned.
        """
        if program is not None and self.fitting.program is None and not self.settings.simulated:
            # Real aids may keep a program through a restart, and every later scenario would test that one.
            raise HearingAidError(
                f"This scenario selects the program {program!r}. Give the aid a `program` to return to."
            )
        if reload:
            self._unready = None
            self._load(firmware=True)
        with self._changing_the_aids():
            self.aid.reset()
            self._check_firmware()
            self._program = self.fitting.program if program is None else program
            self._volume_db = 0
            self._set_controls()

    def note(self, **facts: Any) -> None:
        self.record = self.record.model_copy(update=facts)

    def _refuse_unless_ready(self) -> None:
        if self.record.problems:
            raise RigError(self.record.problems[0].code, self.record.problems[0].message)
        if self._unready:
            raise self._unready

    @contextmanager
    def _changing_the_aids(self) -> Iterator[None]:
        try:
            yield
        except HearingAidError as error:
            self._unready = error
            raise

    def _load(self, *, firmware: bool) -> None:
        worn = self.worn
        with self._changing_the_aids():
            _refuse_without_ears(self)
            if firmware:
                self.aid.load(self.setup)
            if self.settings.simulated:
                self.aid.fit(worn)
            elif worn.name:  # A fitting with no name describes the aids as they already are.
                self._refuse_leftovers()
                if self.change_earmould and worn.earmould != self._earmould:
                    self._earmould = ""  # It stays unknown if the change fails.
                    self.change_earmould(worn)
                    self._earmould = worn.earmould
                self.aid.fit(worn)

    def _refuse_leftovers(self) -> None:
        """Refuse a fitting that would be tested with the earmould or program of the one before it."""
        for key, last in (("earmould", self._earmould), ("program", self._program)):
            if last is not None and getattr(self.fitting, key) is None:
                message = f"The fitting {self.fitting.name} has no `{key}`, so it would keep another's."
                raise RigError("not-fitted", message)

    def _check_firmware(self) -> None:
        identity = self.aid.identify()
        self.note(identity=identity)
        if not (self.setup.firmware or self.setup.image or self.settings.simulated):
            raise RigError(
                "wrong-firmware",
                f"The aids report firmware {identity.firmware!r}, but the aid's table has no `firmware` or "
                "`image`, so any version would be tested under its name.",
            )
        unexpected = self.setup.firmware not in (None, identity.firmware) and not identity.stand_in
        if not identity.firmware or unexpected:
            expected = f", not {self.setup.firmware!r}" if self.setup.firmware else ""
            raise RigError("wrong-firmware", f"The aids report firmware {identity.firmware!r}{expected}.")

    def _set_controls(self) -> None:
        if self._program is not None:
            self.aid.set_program(self._program)
        self.set_volume(self._volume_db)

    def _possible(self, movements: Sequence[Movement]) -> list[Movement]:
        """Return the movements at the ears in use, and refuse any that the rig cannot make."""
        # If all are at an ear that is not in use, they go to the other. Dropping them would test nothing.
        kept = [one for one in movements if one.ear in ("both", *self.ears)] or list(movements)
        for movement in kept:
            if not self.mover or movement.object not in self.mover.objects:
                raise RigError("no-movement", f"The rig {self.record.name} cannot move a {movement.object}.")
        return kept if len(self.ears) > 1 else [one.model_copy(update={"ear": self.ears[0]}) for one in kept]

    def _refuse_impossible(self, actions: Sequence[Action], duration_s: float) -> None:
        for action in actions:
            if action.at_s >= duration_s:
                raise HearingAidError(f"The action at {action.at_s:g} s comes after the sound has ended.")
            if not self.settings.can_do(action, self.fitting):
                what = "restart the aids" if action.restart else "change program or volume"
                raise RigError("no-action", f"The rig {self.record.name} cannot {what} during a take.")

    def _act(self, log: CueLog, actions: Sequence[Action], wait_until: WaitUntil) -> None:
        """Do the actions one after another, since a driver takes one request at a time."""
        with self._acting:
            for action in sorted(actions, key=lambda one: one.at_s):
                log.act(self._do, action, wait_until)

    def _do(self, action: Action) -> None:
        if action.volume_db is not None:
            self.aid.set_volume(self.fitting.volume_db + action.volume_db)
        elif action.program is not None:
            self.aid.set_program(action.program)
        else:
            self.aid.reset()
            self._set_controls()

    def _undo(self, log: CueLog, actions: Sequence[Action]) -> None:
        """Put the aids back as they were before the take."""
        with self._acting:  # After a failure of the card, an action may still be under way.
            try:
                if self._program is None and any(one.program is not None for one in actions):
                    # Simulated aids need no `program` to return to, since a restart selects their first.
                    self.aid.reset()
                self._set_controls()
            except RigError as error:
                self._unready = error
                log.problems.append(error.problem)


def _refuse_without_ears(rig: Rig) -> None:
    if not rig.ears:
        has, worn = rig.settings.ears[0], rig.fitting.ears[0]
        raise RigError("no-ear", f"The rig has only a {has} ear, and the wearer only a {worn} aid.")


def _refuse_over(cap_db_spl: float, stimulus: Audio) -> None:
    """Refuse a stimulus over the cap. Turning it down would test the aid at the wrong level."""
    window = round(0.125 * stimulus.rate_hz)
    energy = np.cumsum(np.square(stimulus.samples[:, 0]), dtype=np.float64)
    level_db_spl = 10 * np.log10(np.max(energy[window:] - energy[:-window]) / window / pascal(0) ** 2)
    if not level_db_spl <= cap_db_spl:
        raise RigError(
            "too-loud",
            f"The stimulus reaches {level_db_spl:.0f} dB SPL, over `max_level_db_spl` ({cap_db_spl:g}).",
        )


@contextmanager
def open_rig(
    name: str,
    settings: RigSettings,
    aid: AidSetup | None,
    fitting: Fitting,
    root: Path,
) -> Iterator[Rig]:
    """Open the drivers, and load the aid and the fitting. With no `aid`, the aids stay as they are.

    A fault of the rig raises nothing here: it is in `record.problems`, and `play` then refuses.
    """
    rig = Rig(name, settings, aid or AidSetup(), fitting)
    with ExitStack() as drivers:
        try:
            _refuse_without_ears(rig)
            _connect(rig, root, drivers)
            if aid:
                rig.restart_aids(reload=True)
        except RigError as error:
            rig.note(problems=(error.problem,))
        if isinstance(audio := getattr(rig, "audio", None), CalibratedCard):
            rig.note(card=audio.card.description)
        yield rig


def _connect(rig: Rig, root: Path, drivers: ExitStack) -> None:
    settings = rig.settings
    if not settings.card:
        from hearing_aid.rigs.simulated import Simulator  # scipy.signal is slow to import

        simulator = drivers.enter_context(closing(Simulator(rig.worn, settings.acoustics, root)))
        rig.audio = rig.aid = rig.mover = simulator
        rig.serves = simulator.serves
        return
    path = calibration_path(rig.record.name, settings, root)
    calibration = read_calibration(path, settings.card)
    rig.note(
        calibrated=calibration.made,
        calibration_expires=calibration.expires,
        calibration_sha256=file_sha256(path),
    )
    refuse_if_expired(calibration)
    # A coupler's file may turn its readings into those of another coupler, which differ at every frequency.
    responses_db: dict[str, dict[float, float]] = {
        role: read_response(root / file, 15 if role in settings.ears else 3)
        for role, file in settings.responses.items()
    }
    rig.audio = drivers.enter_context(
        closing(CalibratedCard(Card(settings.card), calibration, settings.coupler, responses_db))
    )
    if settings.movement:
        rig.mover = open_mover(settings.movement, root)
        drivers.callback(_close, rig.mover)
    rig.aid = control = open_aid_control(settings.aid_control, root, rig.ears)
    rig.change_earmould = control.change_earmould
    drivers.callback(_close, rig.aid)


def _close(driver: AidControl | Mover) -> None:
    with suppress(RigError):  # The takes are made; a driver that cannot let go does not spoil them.
        driver.close()
