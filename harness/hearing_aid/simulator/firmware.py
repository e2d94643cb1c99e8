"""The three kinds of build, each loaded behind the C interface of docs/firmware.md.

This runs in the build's own process. As a program it only loads a build, and prints why it cannot.
"""

import ctypes
import importlib
import json
import os
import platform
import struct
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, Protocol

Process = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
"""The type of `hearing_aid_process`."""
ANSWER = b"\0AID"
"""It begins each answer on a pipe. No text holds it, so all else on the pipe is the build's printing."""


class UnloadableError(Exception):
    """The message continues a sentence that begins with the build's name."""


class Firmware(Protocol):
    def open(self, ear: str, settings: str) -> int:
        """Return 0 for success."""

    def request(self, text: str) -> int:
        """Return 0 if the request was served."""

    def connect(self, microphone: Any, receiver: Any) -> Any:
        """Return a `Process`, which will be called with these two arrays."""

    def kill(self) -> None:
        """End what the build runs outside this process."""


def answer(channel: int, *message: object) -> None:
    os.write(channel, b"\n" + ANSWER + json.dumps(message).encode() + b"\n")


def ending(status: int) -> str:
    """Say how a process ended."""
    import signal

    if status < 0 and -status in set(signal.Signals):  # On Windows, 0 is also the number of Ctrl-C.
        return f"died of signal {signal.Signals(-status).name} ({signal.strsignal(-status)})"
    return f"exited with status {status:#x}" if status > 255 else f"exited with status {status}"


class ProgramEndedError(Exception):
    """The message says how."""


def _callback(step: Callable[[], None], fail: Callable[[BaseException], NoReturn]) -> Any:
    """Wrap `step` for C, and give any exception to `fail`. ctypes would only print it and go on."""

    def call(*_: object) -> None:
        try:
            step()
        except BaseException as error:
            fail(error)

    return Process(call)


def die_of(error: BaseException) -> NoReturn:
    if isinstance(error, ProgramEndedError):
        answer(2, "ended", str(error))
    else:
        traceback.print_exception(error)
        answer(2, "ended", f"raised {type(error).__name__}")
    os._exit(1)


class Library:
    def __init__(self, path: str) -> None:
        try:
            self._library = ctypes.CDLL(str(Path(path).absolute()))
        except OSError as error:
            raise UnloadableError(
                f"cannot be loaded ({error}). Build it as a shared library for this PC's architecture "
                f"({platform.machine()}, {8 * struct.calcsize('P')} bits), and check the libraries it needs."
            ) from error
        for symbol in ("hearing_aid_open", "hearing_aid_process"):
            if not hasattr(self._library, symbol):
                raise UnloadableError(
                    f'lacks the symbol `{symbol}`. Export it, and in C++ declare it `extern "C"`.'
                )

    def open(self, ear: str, settings: str) -> int:
        return self._library.hearing_aid_open(ear.encode(), settings.encode())

    def request(self, text: str) -> int:
        serve = getattr(self._library, "hearing_aid_request", None)
        return serve(text.encode()) if serve else 1

    def connect(self, microphone: Any, receiver: Any) -> Any:
        return ctypes.cast(self._library.hearing_aid_process, Process)

    def kill(self) -> None:
        pass


class PythonClass:
    def __init__(self, name: str) -> None:
        module, _, attribute = name.partition(":")
        sys.path.insert(0, str(Path.cwd()))
        sys.dont_write_bytecode = True  # A cached module can outlive a quick edit, as in `git bisect`.
        try:
            self._class: Any = getattr(importlib.import_module(module), attribute, None)
        except Exception as error:
            raise UnloadableError(f"cannot be imported ({type(error).__name__}: {error}).") from error
        if not hasattr(self._class, "process"):
            raise UnloadableError(f"needs a class `{attribute}` with a method `process` in `{module}`.")

    def open(self, ear: str, settings: str) -> int:
        self._aid = self._class(ear, settings)
        return 0

    def request(self, text: str) -> int:
        return 0 if hasattr(self._aid, "request") and self._aid.request(text) else 1

    def connect(self, microphone: Any, receiver: Any) -> Any:
        def step() -> None:
            block = self._aid.process(microphone.copy())
            if len(block) != len(receiver):
                raise ValueError(f"`process` returned {len(block)} samples, not {len(receiver)}")
            receiver[:] = block

        return _callback(step, die_of)

    def kill(self) -> None:
        pass


class Program:
    def __init__(self, command: list[str] | str) -> None:
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise UnloadableError(
                f"cannot be started ({error.strerror}). Check that it is a program for this PC's "
                f"architecture ({platform.machine()})."
            ) from error

    def open(self, ear: str, settings: str) -> int:
        return int.from_bytes(self._ask(b"O", f"{ear} {settings}".encode(), 4), "little", signed=True)

    def request(self, text: str) -> int:
        return int.from_bytes(self._ask(b"R", text.encode(), 4), "little", signed=True)

    def connect(self, microphone: Any, receiver: Any) -> Any:
        returned = memoryview(receiver).cast("B")

        def step() -> None:
            returned[:] = self._ask(b"P", microphone.tobytes(), len(returned))

        return _callback(step, die_of)

    def kill(self) -> None:
        from hearing_aid.programs import kill_with_children  # A build's process imports as little as it can.

        kill_with_children(self._process.pid)

    def _ask(self, kind: bytes, body: bytes, answer_bytes: int) -> bytes:
        process = self._process
        assert process.stdin and process.stdout
        try:
            process.stdin.write(kind + len(body).to_bytes(4, "little") + body)
            process.stdin.flush()
        except OSError:
            pass  # The program has ended, and reading shows how.
        start = process.stdout.read(len(ANSWER))
        while start != ANSWER and (more := process.stdout.read(1)):
            os.write(2, start[:1])
            start = start[1:] + more
        if start == ANSWER and len(body := process.stdout.read(answer_bytes)) == answer_bytes:
            return body
        os.write(2, start.replace(ANSWER, b""))
        raise ProgramEndedError(ending(process.wait()))


def load(build: dict[str, Any]) -> Firmware:
    """Load a build from the keys of its table. Paths count from the working folder."""
    if build["library"]:
        return Library(build["library"])
    return PythonClass(build["python"]) if build["python"] else Program(build["command"])


if __name__ == "__main__":
    try:
        load(json.load(sys.stdin)).kill()
    except UnloadableError as refusal:
        answer(1, str(refusal))
    os._exit(0)  # The build's threads and destructors are not waited for.
