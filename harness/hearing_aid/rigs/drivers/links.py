"""Two ways to send a request and get its reply: run a program, or write a line to a serial port."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from hearing_aid.errors import HearingAidError
from hearing_aid.programs import command_line, find_program, kill_with_children
from hearing_aid.project.rigs import DriverSettings, Request
from hearing_aid.rigs.faults import RigError


def _filled(template: str, values: Mapping[str, object]) -> str:
    """Replace only the given names, so that other braces, as in JSON, stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), template)


def _text(reply: bytes) -> str:
    """Read a reply as UTF-8, or else in the code page that most Windows programs print in."""
    try:
        return reply.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        return reply.decode("mbcs" if os.name == "nt" else "cp1252", "replace").strip()


class CommandLink:
    """Runs an argument list in the project's folder. The reply is what it prints."""

    turn: AbstractContextManager[object] = nullcontext()

    def __init__(self, settings: DriverSettings, root: Path) -> None:
        self._timeout_s = settings.timeout_s
        self._root = root

    def ask(self, request: Request, **values: object) -> str:
        words = [_filled(part, values) for part in request]
        shown = subprocess.list2cmdline(words)
        # Files, not pipes: a grandchild that held a pipe open would outlast the time limit.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                status = self._run(words, output, errors)
            except subprocess.TimeoutExpired:
                raise RigError("driver-hung", f"`{shown}` did not end in {self._timeout_s:g} s.") from None
            except OSError as error:
                raise RigError("driver-failed", f"`{shown}` could not start: {error.strerror}.") from error
            except HearingAidError as error:
                raise RigError("driver-failed", f"`{shown}` could not start. {error}") from error
            output.seek(0)
            errors.seek(0)
            reply, complaint = _text(output.read()), _text(errors.read())
        if status:
            said = (complaint or reply)[-300:]
            raise RigError("driver-failed", f"`{shown}` ended with status {status}, saying {said!r}.")
        return reply

    def _run(self, words: list[str], output: IO[bytes], errors: IO[bytes]) -> int:
        if not (program := find_program(words[0], self._root)):
            raise HearingAidError(f"There is no such program in {self._root} or on the PATH.")
        command = command_line(program, words[1:], self._root)
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, cwd=self._root
        ) as process:
            try:
                return process.wait(self._timeout_s)
            except BaseException:  # Ctrl-C as well
                kill_with_children(process.pid)
                raise

    def close(self) -> None:
        pass


class _Port:
    """An open serial port. Windows opens a port only once, so drivers that name the same one share it."""

    def __init__(self, serial: Any) -> None:
        self.serial = serial
        self.turn = threading.RLock()
        self.users = 0


_open_ports: dict[str, _Port] = {}


class SerialLink:
    """Writes a line and reads one back. The port may be one of pyserial's URLs."""

    def __init__(self, settings: DriverSettings, root: Path) -> None:
        try:
            from serial import serial_for_url
        except ImportError:
            raise RigError("driver-failed", "The serial driver needs `pip install pyserial`.") from None
        self._settings = settings
        if settings.port_key not in _open_ports:
            with self._naming_the_port():
                _open_ports[settings.port_key] = _Port(serial_for_url(settings.port, settings.baud))
        self._shared = _open_ports[settings.port_key]
        self._shared.users += 1
        self._port = self._shared.serial
        self.turn = self._shared.turn
        """A line carries one request at a time. Whoever holds this is next."""

    @contextmanager
    def _naming_the_port(self) -> Iterator[None]:
        try:
            yield
        except RigError:
            raise
        except Exception as error:  # An unplugged port also raises errors of termios, which are no OSError.
            raise RigError("driver-failed", f"Serial port {self._settings.port}: {error}.") from error

    def ask(self, request: Request, **values: object) -> str:
        line = _filled(str(request), values)
        if not line.isprintable():
            raise RigError("driver-failed", f"{line!r} is not one line of text.")
        with self.turn, self._naming_the_port():
            if self._port.timeout != self._settings.timeout_s:  # Setting it configures the port anew.
                self._port.timeout = self._port.write_timeout = self._settings.timeout_s
            self._port.reset_input_buffer()
            self._port.write((line + self._settings.line_end).encode())
            reply = self._read_line(line)
            if reply in (line, ""):  # An echo, or the rest of the last reply's line end.
                reply = self._read_line(line)
        if reply.casefold().startswith(self._settings.error_reply.casefold()):
            raise RigError("driver-failed", f"{self._settings.port} answered `{line}` with {reply!r}.")
        return reply

    def _read_line(self, asked: str) -> str:
        end = self._settings.line_end[-1:].encode()
        reply: bytes = self._port.read_until(end)
        if not reply.endswith(end):
            port, timeout_s = self._settings.port, self._settings.timeout_s
            raise RigError("driver-hung", f"{port} did not answer `{asked}` in {timeout_s:g} s.")
        return _text(reply)

    def close(self) -> None:
        self._shared.users -= 1
        if not self._shared.users:
            _open_ports.pop(self._settings.port_key).serial.close()


def open_link(settings: DriverSettings, root: Path) -> CommandLink | SerialLink:
    return (SerialLink if settings.driver == "serial" else CommandLink)(settings, root)
