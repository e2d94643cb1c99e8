"""A firmware build as the processor in an acoustic loop."""

from dataclasses import replace

import numpy as np

from hearing_aid.audio import pascal
from hearing_aid.audio.events import Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.simulator.build_process import BuildProcess, CrashError
from hearing_aid.simulator.ear import Controls, Crash
from hearing_aid.simulator.exchange import CHUNK_SAMPLES, PATH_STEP
from hearing_aid.simulator.truth import Gated

_TAPS_AT_A_TIME = 32  # The compiled loop is fastest with no taps left over.


class BuildAid:
    """One life of a build, in a new process. After a crash it is silent."""

    path_step = PATH_STEP

    def __init__(self, process: BuildProcess, ear: Ear, noise_db_spl: float) -> None:
        self._process, self._build = process, process.build
        self.hop, self.noise_db_spl = self._build.block, noise_db_spl
        self.crash: Crash | None = None
        self.gated: Gated | None = None
        self._controls = Controls()
        process.start()
        if status := self._ask("in hearing_aid_open", "open", ear):
            raise self._refusal(f"did not open: it returned {status} for the {ear} ear")

    def adjust(self, controls: Controls) -> None:
        """Request only what has changed, so that a build in its starting state needs no requests."""
        old, self._controls = self._controls, controls
        program_changed = controls.program != old.program
        if controls.fitting != old.fitting:
            self._request(f"fitting {controls.fitting}")
        if program_changed:
            self._request(f"program {controls.program}")
        # Some firmware sets the volume back with the program.
        if controls.volume_db != old.volume_db or (program_changed and controls.volume_db):
            self._request(f"volume {controls.volume_db:zg}")

    def process(self, sound: np.ndarray, paths: np.ndarray, path_weights: np.ndarray) -> np.ndarray:
        shared, returned = self._process.exchange, np.zeros(len(sound), dtype=np.float32)
        padded = np.pad(paths, ((0, 0), (0, -paths.shape[1] % _TAPS_AT_A_TIME)))
        shared.paths[: padded.size] = padded[:, ::-1].ravel()
        full_scale_pa = pascal(self._build.full_scale_db_spl)
        chunk = CHUNK_SAMPLES // self.hop * self.hop
        for at in range(0, len(sound), chunk):
            if self.crash:
                break
            part, weights = (
                sound[at : at + chunk],
                path_weights[at // PATH_STEP :][: len(shared.path_weights)],
            )
            shared.sound[: len(part)], shared.path_weights[: len(weights)], shared.done[0] = part, weights, 0
            self._ask("", "process", len(part), padded.shape[1], full_scale_pa)
            done = int(shared.done[0])
            returned[at : at + done] = shared.returned[:done]
            if done < len(part) and not self.crash:
                self.crash = Crash(
                    "returned a non-finite sample (NaN or infinity)", self._process.last_printed
                )
            if self.crash:
                self.crash = replace(self.crash, after_samples=at + done)
        return returned

    def _request(self, text: str) -> None:
        if self._ask(f"on the request `{text}`", "request", text):
            raise self._refusal(f"cannot serve the request `{text}`")

    def _ask(self, doing: str, *message: object) -> int:
        if not self.crash:
            try:
                return self._process.ask(*message)
            except CrashError as error:
                self.crash = Crash(f"{error} {doing}".strip(), self._process.last_printed)
        return 0

    def _refusal(self, what: str) -> HearingAidError:
        printed = self._process.last_printed
        return HearingAidError(
            f"The build {self._build.name} {what}." + (printed and f" It printed: {printed}")
        )
