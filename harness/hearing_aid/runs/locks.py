"""OS locks on rigs, rooms and run folders. They hold against any process, and go when their holder dies."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep

from filelock import BaseFileLock, FileLock, Timeout

from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256
from hearing_aid.programs import share_folder
from hearing_aid.project.rigs import RigSettings

PATIENCE_S = 10
"""The workers of a killed pytest take some seconds to notice, and to let go."""


@contextmanager
def holding_any_rig(rigs: Mapping[str, RigSettings]) -> Iterator[str]:
    """Hold the first of these rigs that is free, and give its name. A simulated rig is always free."""
    deadline = monotonic() + PATIENCE_S
    while True:
        for name, rig in rigs.items():
            if rig.simulated:
                yield name
                return
            if _try(lock := _rig_lock(rig)):
                try:
                    yield name
                finally:
                    lock.release()
                return
        if monotonic() > deadline:
            raise HearingAidError(
                f"Another run or rig command is using the rig {' and '.join(rigs)}. Wait for it, or stop it."
            )
        sleep(0.1)


def holding_rig(name: str, rig: RigSettings) -> AbstractContextManager[str]:
    return holding_any_rig({name: rig})


def is_free(rig: RigSettings) -> bool:
    lock = _rig_lock(rig)
    free = _try(lock)
    lock.release()
    return free


@contextmanager
def holding_room(rig: RigSettings) -> Iterator[None]:
    """Wait until no other rig of this room plays. Rigs that name no room are taken to share one."""
    with ExitStack() as held:
        if not rig.simulated:
            with _naming_the_owner(lock := _lock("room", (rig.room or "").casefold())):
                held.enter_context(lock)
        yield


def hold_folder(folder: Path) -> BaseFileLock:
    lock = _lock("run", os.path.normcase(folder.resolve()))
    if not _try(lock):
        raise HearingAidError(f"{folder}: another pytest is writing this run. Wait for it, or stop it.")
    return lock


def _rig_lock(rig: RigSettings) -> BaseFileLock:
    """Return the lock of the hardware, since two projects may each have their own name for the rig."""
    assert rig.card
    return _lock("rig", rig.card.name.casefold(), rig.card.loudspeaker, sorted(rig.card.environment.items()))


def _try(lock: BaseFileLock) -> bool:
    with suppress(Timeout), _naming_the_owner(lock):
        lock.acquire(blocking=False)
    return lock.is_locked


@contextmanager
def _naming_the_owner(lock: BaseFileLock) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise HearingAidError(
            f"{lock.lock_file}: another user, such as the CI service, made this lock and may be using it. "
            "When no run is going, have that user or an administrator delete the lock's folder."
        ) from error


def _lock(kind: str, *key: object) -> BaseFileLock:
    # The temporary folder would not do: on Windows and macOS, a CI service and a person have different ones.
    shared = Path(os.environ.get("PROGRAMDATA", "/tmp")) / "hearing-aid-locks"
    folder = Path(os.environ.get("HEARING_AID_LOCKS", shared))
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        share_folder(folder)
    return FileLock(folder / f"{kind}-{text_sha256(*key)[:16]}.lock", mode=0o666, thread_local=False)
