"""A bench that is ready to play: its drivers are open and the aids are prepared."""

import socket
from collections.abc import Iterator, Sequence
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
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Cue, Problem, RigRecord
from hearing_aid.records.take import Take
from hearing_aid.rigs.calibration import (
    CalibratedCard,
    calibration_path,
    read_calibration,
    refuse_if_expired,
)
from hearing_aid.rigs.card import Card
from hearing_aid.rigs.drivers.loading import open_aid_control, open_mover
from hearing_aid.rigs.faults import RigError, problem
from hearing_aid.rigs.protocols import AidControl, AudioDriver, Mover, WaitUntil

LATEST_CUE_S = 0.25


class Rig:
    """`open_rig` makes one."""

    audio: AudioDriver
    aid: AidControl
    mover: Mover | None = None

    def __init__(self, name: str, settings: RigSettings, setup: AidSetup, fitting: Fitting) -> None:
        self.settings = settings
        self.setup = setup
        self.fitting = fitting
        self.record = RigRecord(
            name=name, group=settings.group or name, simulated=settings.simulated, host=socket.gethostname()
        )

    @property
    def ears(self) -> tuple[Ear, ...]:
        """The ears that the rig has and that wear an aid. Its takes hold these."""
        return tuple(ear for ear in self.fitting.ears if ear in self.settings.ears)

    def fit(self, fitting: Fitting) -> None:
        """Put another fitting into the aids, and restart them."""
        self.fitting = fitting
        self.restart_aids(reload=True)

    def prepare(self, fitting: Fitting) -> None:
        """Get ready for the takes of one item."""
        if fitting != self.fitting or self.settings.simulated:
            self.fit(fitting)

    def play(self, programme: Audio, movements: Sequence[Movement] = (), seed: int = 0) -> Take:
        """Play mono sound in pascal. The movements' times count from its start."""
        if self.record.problems:
            raise RigError(self.record.problems[0].code, self.record.problems[0].message)
        mover = self.mover
        for movement in movements:
            if not mover or movement.object not in mover.objects:
                raise RigError("no-movement", f"The rig {self.record.name} cannot move a {movement.object}.")
        stimulus, programme_s = padded(
            programme,
            lead_s=max((mover.notice_s - one.start_s for one in movements if mover), default=0),
            tail_s=max((one.end_s - programme.duration_s for one in movements), default=0),
        )
        _refuse_over(self.settings.max_level_db_spl, stimulus)
        cues: list[Cue] = []
        problems: list[Problem] = []

        def cue(movement: Movement, wait_until: WaitUntil) -> None:
            assert mover
            try:
                cues.append(Cue(movement=movement, given_s=mover.move(movement, wait_until)))
            except RigError as error:
                problems.append(error.problem)

        shifted = [one.model_copy(update={"start_s": one.start_s + programme_s[0]}) for one in movements]
        take = self.audio.play(stimulus, seed, [partial(cue, movement) for movement in shifted])
        cues.sort(key=lambda one: (one.movement.start_s, shifted.index(one.movement)))
        return replace(
            take,
            programme_s=programme_s,
            cues=tuple(cues),
            problems=(*take.problems, *problems, *_mistimed(cues)),
        )

    def set_volume(self, volume_db: float) -> None:
        """Relative to the fitting's volume."""
        self.aid.set_volume(self.fitting.volume_db + volume_db)

    def restart_aids(self, program: int | str | None = None, *, reload: bool = False) -> None:
        """They come up at their profile's volume, in this program or the profile's."""
        if program is not None and self.fitting.program is None and not self.settings.simulated:
            # Real aids may keep a program through a restart, and every later scenario would test that one.
            raise HearingAidError(
                f"This scenario selects the program {program!r}. Give the aid a `program` to return to."
            )
        if reload:
            self.aid.load(self.setup)
            if self.settings.simulated:
                self.aid.fit(self.fitting)  # type: ignore[attr-defined]
        self.aid.reset()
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
        program = self.fitting.program if program is None else program
        if program is not None:
            self.aid.set_program(program)
        self.set_volume(0)

    def note(self, **facts: Any) -> None:
        self.record = self.record.model_copy(update=facts)


def _refuse_over(cap_db_spl: float, stimulus: Audio) -> None:
    """Turning it down instead would test the aid at a level that the scenario does not state."""
    window = round(0.125 * stimulus.rate_hz)
    energy = np.cumsum(np.square(stimulus.samples[:, 0]), dtype=np.float64)
    level_db_spl = 10 * np.log10(np.max(energy[window:] - energy[:-window]) / window / pascal(0) ** 2)
    if not level_db_spl <= cap_db_spl:
        raise RigError(
            "too-loud",
            f"The stimulus reaches {level_db_spl:.0f} dB SPL, over `max_level_db_spl` ({cap_db_spl:g}).",
        )


def _mistimed(cues: Sequence[Cue]) -> list[Problem]:
    return [
        problem(
            "late-cue", f"The cue for {cue.movement.start_s:.1f} s came {late_s:+.2f} s off.", proven=True
        )
        for cue in cues
        if abs(late_s := cue.given_s - cue.movement.start_s) > LATEST_CUE_S
    ]


@contextmanager
def open_rig(
    name: str,
    settings: RigSettings,
    aid: AidSetup | None,
    fitting: Fitting,
    root: Path,
) -> Iterator[Rig]:
    """A fault of the rig raises nothing here: it is in `record.problems`, and `play` then refuses.

    With no `aid`, the aids stay as they are.
    """
    rig = Rig(name, settings, aid or AidSetup(), fitting)
    with ExitStack() as drivers:
        try:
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
        from hearing_aid.rigs.simulated import SimulatedBench  # scipy.signal is slow to import

        worn = replace(rig.fitting, audiograms={ear: rig.fitting.audiograms[ear] for ear in rig.ears})
        simulator = drivers.enter_context(closing(SimulatedBench(worn, settings.acoustics, root)))
        rig.audio = rig.aid = rig.mover = simulator
        return
    path = calibration_path(rig.record.name, settings, root)
    calibration = read_calibration(path, settings.card)
    rig.note(
        calibrated=calibration.made,
        calibration_expires=calibration.expires,
        calibration_sha256=file_sha256(path),
    )
    refuse_if_expired(calibration)
    rig.audio = drivers.enter_context(closing(CalibratedCard(Card(settings.card), calibration)))
    if settings.movement:
        rig.mover = open_mover(settings.movement, root)
        drivers.callback(_close, rig.mover)
    rig.aid = open_aid_control(settings.aid_control, root)
    drivers.callback(_close, rig.aid)


def _close(driver: AidControl | Mover) -> None:
    with suppress(RigError):  # The takes are made; a driver that cannot let go does not spoil them.
        driver.close()
