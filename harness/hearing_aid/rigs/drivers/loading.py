"""Choosing a driver by name. A lab adds its own through an entry point."""

import functools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidControlSettings, DriverSettings, MoverSettings
from hearing_aid.rigs.drivers.operator import (
    OperatorControl,
    OperatorMover,
    have_earmould_changed,
    have_fitted,
)
from hearing_aid.rigs.drivers.requests import RequestControl, RequestMover
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import Mover


def open_aid_control(
    settings: AidControlSettings, root: Path, ears: Sequence[Ear] = EARS
) -> RequestControl | OperatorControl | _Guarded:
    """Open the driver of the aids that sit in these ears."""
    if settings.driver == "operator":
        return OperatorControl(ears)
    if settings.driver in ("command", "serial"):
        return RequestControl(settings, root, ears)
    return _open_installed("hearing_aid.aid_control", settings, root)


def open_mover(settings: MoverSettings, root: Path) -> Mover:
    if settings.driver == "operator":
        return OperatorMover(settings)
    if settings.driver in ("command", "serial"):
        return RequestMover(settings, root)
    return _open_installed("hearing_aid.movement", settings, root)


def _open_installed(group: str, settings: DriverSettings, root: Path) -> _Guarded:
    installed = entry_points(group=group)
    if settings.driver not in installed.names:
        known = ", ".join(["command", "serial", "operator", *sorted(installed.names)])
        raise RigError("driver-failed", f"There is no driver '{settings.driver}'; there are {known}.")
    return _Guarded(lambda: installed[settings.driver].load()(settings, root), settings)


class _Guarded:
    """A lab's driver, with a time limit on each call and its exceptions turned into faults of the rig."""

    def __init__(self, make: Callable[[], Any], settings: DriverSettings) -> None:
        self._settings = settings
        self._driver = self._call("opening", make)

    def __getattr__(self, name: str) -> Any:
        member = self._call(name, getattr, self._driver, name)
        return functools.partial(self._call, name, member) if callable(member) else member

    def fit(self, fitting: Fitting) -> None:
        self._call_or_ask("fit", have_fitted, fitting)

    def change_earmould(self, fitting: Fitting) -> None:
        self._call_or_ask("change_earmould", have_earmould_changed, fitting)

    def _call_or_ask(self, name: str, ask_operator: Callable[[Fitting], None], fitting: Fitting) -> None:
        if method := self._call(name, getattr, self._driver, name, None):
            self._call(name, method, fitting)
        else:
            ask_operator(fitting)

    def move(self, movement: Any, wait_until: Any) -> Any:
        wait_until(movement.start_s - self.notice_s - 0.1)  # This wait has no time limit.
        return self._call("move", self._driver.move, movement, wait_until)

    def _call(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        outcome: queue.Queue[tuple[Any, Exception | None]] = queue.Queue()

        def work() -> None:
            try:
                outcome.put((function(*arguments), None))
            except Exception as error:
                outcome.put((None, error))

        threading.Thread(target=work, daemon=True).start()
        label = f"The driver '{self._settings.driver}'"
        deadline = time.monotonic() + self._settings.timeout_s
        while time.monotonic() < deadline:
            with suppress(queue.Empty):
                result, error = outcome.get(timeout=0.1)
                if isinstance(error, RigError):
                    raise error
                if error:
                    raise RigError("driver-failed", f"{label} failed in {name}: {error!r}.") from error
                return result
        raise RigError("driver-hung", f"{label} hung in {name} for {self._settings.timeout_s:g} s.")
