"""The drivers that are a person at the rig's terminal."""

import os
import queue
import re
import threading
from collections.abc import Collection, Sequence

from hearing_aid.audio.events import Ear
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup, MoverSettings
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Identity
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import WaitUntil

KEYBOARD, SCREEN = ("CONIN$", "CONOUT$") if os.name == "nt" else ("/dev/tty", "/dev/tty")
JOB_VARIABLES = ("CI", "JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION")
"""A job on Windows has a console that nobody sees."""
PATIENCE_S = 600


def split_serial_numbers(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\s,;]+", text))


def _named(ears: Sequence[Ear]) -> str:
    return "both aids" if len(ears) > 1 else f"the {ears[0]} aid"


class Terminal:
    """The terminal itself, since pytest and xdist take the standard streams."""

    def __init__(self) -> None:
        if job := next((name for name in JOB_VARIABLES if os.environ.get(name)), None):
            raise RigError("unattended", f"The rig needs an operator, but this is a job (${job} is set).")
        self.say("")

    def say(self, text: str) -> None:
        try:
            with os.fdopen(os.open(SCREEN, os.O_RDWR), "w", encoding="utf-8") as screen:
                screen.write(text)
        except OSError:
            raise RigError("unattended", "The rig needs an operator, but there is no terminal.") from None

    def ask(self, question: str) -> str:
        answers: queue.Queue[str] = queue.Queue()

        def read() -> None:
            with os.fdopen(os.open(KEYBOARD, os.O_RDWR), encoding="utf-8", errors="replace") as keyboard:
                answers.put(keyboard.readline())

        self.say(f"\n{question} ")
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        for _ in range(round(PATIENCE_S * 10)):
            reader.join(0.1)  # On Windows, Ctrl-C cannot break a long wait.
        if answers.empty() or not (answer := answers.get()):
            raise RigError("unattended", f"Nobody answered: {question}")
        return answer.strip()

    def have_done(self, task: str) -> None:
        self.ask(f"{task}, then press Enter.")


def have_fitted(fitting: Fitting) -> None:
    _have_done(f"Load the fitting {fitting.name} ({fitting.summary}) into {_named(fitting.ears)}", "fit")


def have_earmould_changed(fitting: Fitting) -> None:
    _have_done(f"Put the earmould {fitting.earmould} on {_named(fitting.ears)}", "change_earmould")


def _have_done(task: str, verb: str) -> None:
    """Ask the operator for a step that the rig's driver cannot take."""
    try:
        Terminal().have_done(task)
    except RigError as error:
        message = f"{task}: the aids' driver has no `{verb}` for this. {error.problem.message}"
        raise RigError("unattended", message) from None


class OperatorControl:
    def __init__(self, ears: Sequence[Ear]) -> None:
        self._terminal = Terminal()
        self._volume_db = 0.0
        self._ears = ears

    def load(self, aid: AidSetup) -> None:
        if aid.image:
            self._terminal.have_done(f"Load {aid.image} into {_named(self._ears)}")

    def fit(self, fitting: Fitting) -> None:
        self._ears = fitting.ears
        have_fitted(fitting)

    def change_earmould(self, fitting: Fitting) -> None:
        have_earmould_changed(fitting)

    def reset(self) -> None:
        self._terminal.have_done(f"Restart {_named(self._ears)} in the rig's ears, wait for the start-up")
        self._volume_db = 0

    def identify(self) -> Identity:
        # The expected version is not shown: it would be copied instead of read off the aids.
        firmware = self._terminal.ask("Firmware version that the aids show:")
        numbers = split_serial_numbers(self._terminal.ask(f"Serial numbers, {' and '.join(self._ears)}:"))
        return Identity(firmware=firmware, serial_numbers=numbers, source="typed by operator")

    def set_program(self, program: int | str) -> None:
        self._terminal.have_done(f"Select program {program} on {_named(self._ears)}")

    def set_volume(self, volume_db: float) -> None:
        if volume_db != self._volume_db:
            self._terminal.have_done(f"Set the volume of {_named(self._ears)} to {volume_db:+g} dB")
            self._volume_db = volume_db

    def mute(self, ears: Collection[Ear]) -> bool:
        return False

    def close(self) -> None:
        pass


class OperatorMover:
    notice_s = 4.0

    def __init__(self, settings: MoverSettings) -> None:
        self.objects = settings.objects
        self._counting = threading.Lock()
        self._terminal = Terminal()

    def move(self, movement: Movement, wait_until: WaitUntil) -> float:
        ears = "both ears" if movement.ear == "both" else f"the {movement.ear} ear"
        task = f"{movement.object} to {ears}"
        wait_until(movement.start_s - 3)
        if self._counting.acquire(blocking=False):
            try:
                for count in (3, 2, 1):
                    self._terminal.say(f"\n{task} in {count}")
                    wait_until(movement.start_s - count + 1)
            finally:
                self._counting.release()
        else:  # Two countdowns at once could not be followed.
            self._terminal.say(f"\n(and right after that, {task})")
        given_s = wait_until(movement.start_s)
        self._terminal.say(f"\nNOW: {task}, and hold for {movement.hold_s:g} s")
        wait_until(movement.end_s - movement.travel_s)
        self._terminal.say(f"\nAWAY from {ears}\n")
        return given_s

    def close(self) -> None:
        pass
