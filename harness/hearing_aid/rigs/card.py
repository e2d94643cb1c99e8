"""A sound card in digital full scale, driven through a child process that is killed if it stalls."""

import getpass
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from hearing_aid.project.rigs import CardSettings
from hearing_aid.rigs import card_process
from hearing_aid.rigs.card_process import Message
from hearing_aid.rigs.devices import Device, find_device
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import WaitUntil

START_S = 30
"""Starting PortAudio probes every driver on the PC."""
WASAPI_BUFFER_MS = 40
"""PortAudio's own choice there is one period of 10 ms."""
FAULT_BY_ERROR = {
    None: "card-missing",  # PortAudio did not load
    -9998: "card-unsuitable",  # channel count
    -9997: "card-unsuitable",  # sample rate
    -9994: "card-unsuitable",  # sample format
    -9993: "card-unsuitable",  # pairing of input and output
}


def connecting() -> FileLock:
    """Return the lock for opening a card.

    JACK clients of one name collide if they connect at the same instant, even on different servers.
    """
    return FileLock(Path(tempfile.gettempdir()) / f"hearing-aid-portaudio-{getpass.getuser()}.lock")


class _Child:
    def __init__(self, asio: bool, extra: Mapping[str, str]) -> None:
        # Any value of the variable, even 0, turns ASIO on.
        environment = {key: value for key, value in os.environ.items() if key != "SD_ENABLE_ASIO"}
        self._messages: queue.Queue[Message | None] = queue.Queue()
        with connecting():
            self._process = subprocess.Popen(
                [sys.executable, "-P", card_process.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**environment, **extra} | ({"SD_ENABLE_ASIO": "1"} if asio else {}),
            )
            threading.Thread(target=self._read, daemon=True).start()
            hello = self.receive(START_S)
        self.library: str = hello["library"]
        self.devices = [
            Device(
                index=device["index"],
                host_api=device["host_api"],
                name=device["name"],
                inputs=device["max_input_channels"],
                outputs=device["max_output_channels"],
                rate_hz=round(device["default_samplerate"]),
            )
            for device in hello["devices"]
        ]

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as answers:
            card_process.receive_all(answers, self._messages)

    def send(self, message: Message, samples: np.ndarray | None = None) -> None:
        """Write in a thread, since a frozen child would block the write. `receive` notices a dead child."""

        def write() -> None:
            assert self._process.stdin
            with suppress(OSError, ValueError):
                card_process.send(self._process.stdin, message, samples)

        threading.Thread(target=write, daemon=True).start()

    def receive(self, timeout_s: float) -> Message:
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            try:
                message = self._messages.get(timeout=0.1)  # On Windows, Ctrl-C cannot break a long wait.
            except queue.Empty:
                continue
            if message is None:
                raise self._failure("card-stalled", "The audio process died.")
            if "error" in message:
                raise self._failure(FAULT_BY_ERROR.get(message["code"], "card-busy"), f"{message['error']}.")
            return message
        raise self._failure("card-stalled", f"The card made no progress for {timeout_s:g} s.")

    def _failure(self, code: str, message: str) -> RigError:
        self._process.kill()
        self.close()
        return RigError(code, message, proven=code != "card-unsuitable")

    def close(self) -> None:
        self.send({})
        try:
            self._process.wait(0.6)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()


def list_devices() -> tuple[list[Device], str]:
    """Return every device, and the PortAudio version that found them."""
    with closing(_Child(asio=True, extra={})) as child:
        return child.devices, child.library


class _Clock:
    """The stimulus's time, from the child's reports of progress."""

    def __init__(self) -> None:
        self.zero: float | None = None
        self.cancelled = threading.Event()

    def wait_until(self, time_s: float) -> float:
        while self.zero is None or time.time() - self.zero < time_s:
            if self.cancelled.wait(0.005):
                raise CancelledError
        return time.time() - self.zero


@dataclass(frozen=True)
class Capture:
    inputs: dict[str, np.ndarray]
    """By role, as in `CardSettings.inputs`."""
    flagged: bool


class Card:
    """Opens on first use, and again after a failure: only a fresh process sees a card that came back."""

    def __init__(self, settings: CardSettings) -> None:
        self.settings = settings
        self.description = f"{settings.name} ({settings.host_api})"
        self._child: _Child | None = None
        self._outputs = 0

    def _open(self) -> _Child:
        card = self.settings
        self._child = child = _Child(asio=card.host_api.casefold() == "asio", extra=card.environment)
        inputs = max(card.inputs.values())
        outputs = max(card.loudspeaker, card.loopback_output if card.loopback else 1)
        source = find_device(child.devices, card, "inputs", inputs)
        sink = find_device(child.devices, card, "outputs", outputs)
        if wasapi := "WASAPI" in source.host_api:  # It may refuse a part of a device's channels.
            inputs, outputs = source.inputs, sink.outputs
        # Some host APIs copy a mono stream to two outputs.
        self._outputs = max(outputs, min(2, sink.outputs))
        self.description = f"{source.name} ({source.host_api}, {child.library})"
        buffer_ms = card.buffer_ms or (WASAPI_BUFFER_MS if wasapi else None)
        child.send(
            {
                "device": (source.index, sink.index),
                "channels": (inputs, self._outputs),
                "rate_hz": card.rate_hz,
                "exclusive": card.exclusive and wasapi,
                "latency": buffer_ms / 1000 if buffer_ms else "high",
                "time_callbacks": wasapi,
            }
        )
        try:
            child.receive(START_S)
        except RigError as error:
            if wasapi and card.exclusive and error.problem.code == "card-unsuitable":
                raise RigError("exclusive-refused", error.problem.message) from error
            raise
        return child

    def exchange(
        self,
        loudspeaker: np.ndarray,
        loopback: np.ndarray | None = None,
        alongside: Collection[Callable[[WaitUntil], None]] = (),
    ) -> Capture:
        """Play these samples and record as many, with each of `alongside` in a thread of its own."""
        clock = _Clock()
        threads = ThreadPoolExecutor(len(alongside) + 1)
        try:
            child = self._child or self._open()
            jobs = [threads.submit(job, clock.wait_until) for job in alongside]
            child.send({"play": True}, self._routed(loudspeaker, loopback))
            handing_over_s = len(loudspeaker) / self.settings.rate_hz / 100  # A long take fills the pipe.
            message: Message = {}
            while "samples" not in message:
                message = child.receive(round(self.settings.timeout_s + handing_over_s, 1))
                position, when = message["reached"]
                clock.zero = when - position / self.settings.rate_hz
            for job in jobs:
                job.result()
        except BaseException:
            clock.cancelled.set()
            self.close()
            raise
        finally:
            threads.shutdown(wait=False)
        inputs = {role: message["samples"][:, channel - 1] for role, channel in self.settings.inputs.items()}
        return Capture(inputs, message["flagged"])

    def _routed(self, loudspeaker: np.ndarray, loopback: np.ndarray | None) -> np.ndarray:
        played = np.zeros((len(loudspeaker), self._outputs), np.float32)
        if self.settings.loopback:
            played[:, self.settings.loopback_output - 1] = loudspeaker if loopback is None else loopback
        played[:, self.settings.loudspeaker - 1] = loudspeaker
        return played

    def close(self) -> None:
        if self._child:
            self._child.close()
            self._child = None
