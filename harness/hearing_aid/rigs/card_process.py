"""The only process that imports sounddevice: the import touches hardware, and any call may hang for good.

It reads requests from standard input and answers on standard output. A message is a line of JSON, followed
by the float32 samples whose `shape` it gives. The first request opens one duplex stream, which stays open
and silent between takes. When standard input closes, as it does if the parent dies, the process ends.
"""

import json
import math
import os
import queue
import signal
import threading
import time
from typing import IO, Any

import numpy as np

Message = dict[str, Any]
PROGRESS_S = 0.02
FADE_S = 0.01


def send(pipe: IO[bytes], message: Message, samples: np.ndarray | None = None) -> None:
    shape = {} if samples is None else {"shape": samples.shape}
    pipe.write(json.dumps(message | shape).encode() + b"\n")
    if samples is not None:
        pipe.write(np.ascontiguousarray(samples, np.float32).data)
    pipe.flush()


def receive_all(pipe: IO[bytes], messages: queue.Queue[Message | None]) -> None:
    """Queue each message, and None at the end. A queue, unlike a pipe, has a time limit on Windows too."""
    while (line := pipe.readline()).endswith(b"\n"):
        message = json.loads(line)
        if "shape" in message:
            size = 4 * math.prod(message["shape"])
            if len(data := pipe.read(size)) < size:
                break
            message["samples"] = np.frombuffer(data, np.float32).reshape(message["shape"])
        messages.put(message)
    messages.put(None)


class Exchange:
    """One play and recording, in memory that is allocated before it starts."""

    def __init__(self, played: np.ndarray, inputs: int) -> None:
        self.played = played
        self.recorded = np.full((len(played), inputs), np.nan, np.float32)
        self.position = 0
        self.reached = (0, time.time())
        self.flagged = False

    def step(self, indata: np.ndarray, outdata: np.ndarray, flagged: bool) -> None:
        start = self.position
        count = min(len(indata), len(self.played) - start)
        outdata[:count] = self.played[start : start + count]
        self.recorded[start : start + count] = indata[:count]
        self.flagged |= flagged and count > 0
        self.reached = (start, time.time())
        self.position = start + count

    def fade_out(self, samples: int) -> None:
        fading = self.played[self.position : self.position + samples]
        gain = np.linspace(1, 0, len(fading), dtype=np.float32)[:, None]
        self.played = np.vstack([self.played[: self.position], fading * gain])


class Duplex:
    def __init__(self, sounddevice: Any, request: Message) -> None:
        self.inputs = request["channels"][0]
        self.exchange = Exchange(np.zeros((0, request["channels"][1]), np.float32), self.inputs)
        self.stream = sounddevice.Stream(
            device=tuple(request["device"]),
            channels=tuple(request["channels"]),
            samplerate=request["rate_hz"],
            dtype="float32",
            latency=request["latency"],
            extra_settings=sounddevice.WasapiSettings(exclusive=True) if request["exclusive"] else None,
            callback=self._callback,
        )
        # WASAPI flags no overflow, but a callback that comes later than the buffer lasts has had one.
        self.longest_gap_s = min(self.stream.latency) if request["time_callbacks"] else math.inf
        self.due = math.inf
        self.rate_hz = request["rate_hz"]
        self.stream.start()

    def _callback(self, indata: np.ndarray, outdata: np.ndarray, frames: int, _time: Any, flags: Any) -> None:
        outdata.fill(0)
        now = time.perf_counter()
        self.exchange.step(indata, outdata, bool(flags) or now > self.due)
        self.due = now + frames / self.rate_hz + self.longest_gap_s

    def serve(self, requests: queue.Queue[Message | None], answers: IO[bytes]) -> None:
        while request := requests.get():
            self.exchange = exchange = Exchange(request["samples"], self.inputs)
            reported = 0
            while exchange.position < len(exchange.played):
                if not requests.empty():
                    exchange.fade_out(round(FADE_S * self.stream.samplerate))
                    time.sleep(0.1)
                    return
                if exchange.position > reported:
                    reported = exchange.position
                    send(answers, {"reached": exchange.reached})
                time.sleep(PROGRESS_S)
            send(answers, {"reached": exchange.reached, "flagged": exchange.flagged}, exchange.recorded)


def main(questions: IO[bytes], answers: IO[bytes]) -> None:
    requests: queue.Queue[Message | None] = queue.Queue()

    def read_requests() -> None:
        receive_all(questions, requests)
        time.sleep(0.4)  # To fade out and close. After that the main thread is taken to hang in PortAudio.
        os._exit(0)

    threading.Thread(target=read_requests, daemon=True).start()
    try:
        import sounddevice
    except Exception as error:  # Its own PortAudioError cannot be named before the import.
        hint = " (on Debian, install libportaudio2)" if isinstance(error, OSError) else ""
        return send(answers, {"error": f"{error}{hint}", "code": None})
    apis = sounddevice.query_hostapis()
    devices = [
        device | {"host_api": apis[device["hostapi"]]["name"]} for device in sounddevice.query_devices()
    ]
    send(answers, {"devices": devices, "library": sounddevice.get_portaudio_version()[1]})
    if request := requests.get():
        try:
            duplex = Duplex(sounddevice, request)
        except sounddevice.PortAudioError as error:
            return send(answers, {"error": str(error), "code": error.args[1] if error.args[1:] else None})
        send(answers, {"open": True})
        duplex.serve(requests, answers)
        duplex.stream.close()
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C silences the card, however busy the parent is.
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Audio libraries print, and on Windows loading one can hang while standard input is being read.
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    main(*pipes)
