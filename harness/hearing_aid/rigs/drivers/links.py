"""Two ways to send a request and get its reply: run a program, or write a line to a serial port."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from hearing_aid.project.rigs import DriverSettings, Request
from hearing_aid.rigs.faults import RigError


def _filled(template: str, values: Mapping[str, object]) -> str:
    """Only the given names are replaced, so that other braces, as in JSON, stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), template)


class CommandLink:
    """Runs an argument list in the project's folder, with no shell. The reply is what it prints."""

    def __init__(self, settings: DriverSettings, root: Path) -> None:
        self._timeout_s = settings.timeout_s
        self._root = root

    def ask(self, request: Request, **values: object) -> str:
        program, *arguments = (_filled(part, values) for part in request)
        shown = subprocess.list2cmdline([program, *arguments])
        if Path(program).name != program:  # Windows would not look for it in `cwd`.
            program = str(self._root.absolute() / program)
        # Files, not pipes: a grandchild that held a pipe open would outlast the time limit.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            try:
                status = subprocess.call(
                    [shutil.which(program) or program, *arguments],  # Windows would try only .exe.
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    cwd=self._root,
                    timeout=self._timeout_s,
                )
            except subprocess.TimeoutExpired:
                raise RigError("driver-hung", f"`{shown}` did not end in {self._timeout_s:g} s.") from None
            except OSError as error:
                raise RigError("driver-failed", f"`{shown}` could not start: {error.strerror}.") from error
            output.seek(0)
            errors.seek(0)
            reply, complaint = (
                file.read().decode("utf-8-sig", "replace").strip() for file in (output, errors)
            )
        if status:
            said = (complaint or reply)[-300:]
            raise RigError("driver-failed", f"`{shown}` ended with status {status}, saying {said!r}.")
        return reply

    def close(self) -> None:
        pass


class SerialLink:
    """Writes a line and reads one back. The port may be one of pyserial's URLs."""

    def __init__(self, settings: DriverSettings, root: Path) -> None:
        try:
            import serial
        except ImportError:
            raise RigError("driver-failed", "The serial driver needs `pip install pyserial`.") from None
        self._settings = settings
        with self._naming_the_port():
            self._port = serial.serial_for_url(
                settings.port, settings.baud, timeout=settings.timeout_s, write_timeout=settings.timeout_s
            )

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
        with self._naming_the_port():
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
        return reply.decode("utf-8", "replace").strip()

    def close(self) -> None:
        self._port.close()


def open_link(settings: DriverSettings, root: Path) -> CommandLink | SerialLink:
    return (SerialLink if settings.driver == "serial" else CommandLink)(settings, root)
