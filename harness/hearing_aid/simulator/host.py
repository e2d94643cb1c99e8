"""The process in which a build runs, with the feedback path closed around it.

It reads one JSON message a line. `start` begins a life of the build, which lasts until `end` or a crash.
Its answers share one pipe with all that the build prints, so the last words come before the news of a crash.
"""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np

from hearing_aid.compiling import compiled
from hearing_aid.simulator.exchange import MOST_TAPS, PATH_STEP, PATHS, Exchange, map_exchange
from hearing_aid.simulator.firmware import Firmware, Process, answer, die_of, ending, load

RECEIVER_LIMIT_PA = 400.0
"""No receiver gives more than this peak, 146 dB SPL. It bounds the howl of a build with no limiter."""


# Full fast-math would assume that no sample is NaN, and drop the check.
@compiled(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def close_loop(
    process: Any,
    microphone: np.ndarray,
    receiver: np.ndarray,
    played: np.ndarray,
    shared: Exchange,
    samples: int,
    taps: int,
    full_scale_pa: float,
) -> None:
    """Run whole blocks, and stop early at a sample that is not finite.

    `played` is the receiver's sound: MOST_TAPS of the past, and then what is heard during these samples.
    """
    block, weights, paths = len(microphone), shared.path_weights, shared.paths
    path = np.zeros(taps, dtype=np.float32)
    scale, limit_pa = np.float32(full_scale_pa), np.float32(max(RECEIVER_LIMIT_PA, full_scale_pa))
    for start in range(0, samples, block):
        for i in range(block):
            at = start + i
            if at % PATH_STEP == 0 and _has_moved(weights, at // PATH_STEP):
                path[:] = 0
                for row in range(PATHS):
                    weight, part = weights[at // PATH_STEP, row], paths[row * taps :]
                    for k in range(taps):
                        path[k] += weight * part[k]
            # Unsigned indices spare numba the check for negative ones, so that it can vectorise.
            oldest, feedback = np.uint64(MOST_TAPS + at + 1 - taps), np.float32(0)
            for k in range(taps):
                feedback += path[k] * played[oldest + np.uint64(k)]
            microphone[i] = (shared.sound[at] + feedback) / scale
            receiver[i] = 0
        process(microphone.ctypes.data, receiver.ctypes.data, np.int32(block))
        for i in range(block):
            if not np.isfinite(receiver[i]):
                return
            pressure = min(max(receiver[i] * scale, -limit_pa), limit_pa)
            shared.returned[start + i] = played[MOST_TAPS + block + start + i] = pressure
        shared.done[0] = start + block
    played[: MOST_TAPS + block] = played[samples : samples + MOST_TAPS + block].copy()


@compiled(inline="always")
def _has_moved(weights: np.ndarray, step: int) -> bool:
    moved = step == 0
    for row in range(PATHS):
        moved |= weights[step, row] != weights[step - 1, row]
    return moved


def _listen(messages: BinaryIO, inbox: queue.SimpleQueue[list[Any]], loaded: list[Firmware]) -> NoReturn:
    """Queue messages on a separate thread, so that a hung build still ends with its simulator."""
    while (line := messages.readline()) and (message := json.loads(line)) != ["end"]:
        inbox.put(message)
    for firmware in loaded:
        firmware.kill()
    os._exit(0)


def _live(messages: BinaryIO, channel: int, shared: Exchange, build: dict[str, Any]) -> NoReturn:
    inbox: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
    loaded: list[Firmware] = []
    threading.Thread(target=_listen, args=(messages, inbox, loaded), daemon=True).start()
    answer(channel, "done", os.getpid())
    microphone, receiver = np.zeros((2, build["block"]), dtype=np.float32)
    played = np.zeros(MOST_TAPS + len(shared.sound) + build["block"], dtype=np.float32)
    try:
        loaded.append(firmware := load(build))
        process = firmware.connect(microphone, receiver)
        while True:
            match inbox.get():
                case ["open", ear]:
                    answer(channel, "done", firmware.open(ear, build["settings"]))
                case ["request", text]:
                    answer(channel, "done", firmware.request(text))
                case ["process", samples, taps, full_scale_pa]:
                    close_loop(process, microphone, receiver, played, shared, samples, taps, full_scale_pa)
                    answer(channel, "done", 0)
    except BaseException as error:
        die_of(error)


def main(exchange: str, forks: str) -> None:
    """Run one build after another. Where it is safe, each is a fork, since importing numba is slow."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the simulator's to handle, and is no crash.
    messages, channel = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    shared = map_exchange(Path(exchange), "r+")
    block = np.zeros(1, dtype=np.float32)
    close_loop(Process(print), block, block, np.zeros(MOST_TAPS + 1, dtype=np.float32), shared, 0, 1, 1.0)
    for line in messages:
        match json.loads(line):
            case ["start", build]:
                if forks == "no" or not (child := os.fork()):
                    _live(messages, channel, shared, build)
                answer(channel, "gone", ending(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
