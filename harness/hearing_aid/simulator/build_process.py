"""The simulator's end of the process in which a build runs. host.py is the other end."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from hearing_aid.errors import HearingAidError
from hearing_aid.project.build import Build
from hearing_aid.simulator.builds import resolved, timeout_s
from hearing_aid.simulator.exchange import map_exchange
from hearing_aid.simulator.firmware import ANSWER, ending

FORKS = sys.platform == "linux"
_TICK_S = 0.1
_START_S = 300
_END_S = 2
_LINES_KEPT = 12
_LONGEST_LINE = 400


class CrashError(Exception):
    """The message continues a sentence that begins with "The build"."""


class BuildProcess:
    """Each `start` gives the build a new process, with no trace of the last."""

    def __init__(self, build: Build, root: Path) -> None:
        self.build, self._root = build, root
        self._folder = tempfile.TemporaryDirectory(prefix="hearing-aid-", ignore_cleanup_errors=True)
        self._exchange_path = Path(self._folder.name, "exchange")
        self.exchange = map_exchange(self._exchange_path, "w+")
        self._printed: deque[bytes] = deque(maxlen=_LINES_KEPT)
        self._pid: int | None = None
        self._spawn()

    @property
    def last_printed(self) -> str:
        return b"\n".join(self._printed.copy()).decode(errors="replace")

    def start(self) -> None:
        self.end()
        if self._host.poll() is not None:
            self._spawn()
        self._printed.clear()
        self._send("start", resolved(self.build, self._root))
        kind, value = self._receive(_START_S)
        if kind != "done":
            raise HearingAidError(
                f"The simulator could not start a process for the build. {self.last_printed}"
            )
        self._pid = value

    def ask(self, *message: object) -> int:
        """Return the build's status. If it dies or hangs instead, its process is ended."""
        self._send(*message)
        kind, value = self._receive(timeout_s(self.build))
        if kind == "done":
            return value
        if kind == "gone":
            self._pid = None
        self.end()
        if kind == "hung":
            raise CrashError(f"hung (no answer for {timeout_s(self.build):g} s, its `timeout_s`)")
        raise CrashError(value)

    def end(self) -> None:
        if self._pid is None:
            return
        pid, self._pid = self._pid, None
        self._send("end")
        while (kind := self._receive(_END_S)[0]) != "gone":
            if kind == "hung":
                with suppress(OSError):
                    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        """This may be called while another thread waits for the build."""
        assert self._host.stdin
        with suppress(OSError):
            self._host.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._host.wait(_END_S)
        self._host.kill()
        del self.exchange  # Windows cannot delete a file that is mapped.
        self._folder.cleanup()

    def _spawn(self) -> None:
        module = "hearing_aid.simulator.host"
        self._host = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", module, self._exchange_path, "yes" if FORKS else "no"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self._root,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        self._answers: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(self._host, self._answers), daemon=True).start()

    def _read(self, host: subprocess.Popen[bytes], answers: queue.SimpleQueue[list[Any]]) -> None:
        assert host.stdout
        with host:
            while line := host.stdout.readline(_LONGEST_LINE):
                if line.startswith(ANSWER):
                    answers.put(json.loads(line[len(ANSWER) :]))
                elif line.strip():
                    self._printed.append(line.rstrip())
            answers.put(["gone", ending(host.wait())])

    def _send(self, *message: object) -> None:
        assert self._host.stdin
        with suppress(OSError, ValueError):  # The host has ended, and `_receive` tells how.
            self._host.stdin.write(json.dumps(message).encode() + b"\n")
            self._host.stdin.flush()

    def _receive(self, limit_s: float) -> list[Any]:
        """Wait for as long as blocks keep coming.

        Ticks are counted instead of time, so that a PC that sleeps or stalls does not use up the limit.
        """
        done, idle_ticks = self.exchange.done, 0
        while idle_ticks * _TICK_S < limit_s:
            before = done[0]
            with suppress(queue.Empty):
                return self._answers.get(timeout=_TICK_S)
            idle_ticks = idle_ticks + 1 if done[0] == before else 0
        return ["hung", None]
