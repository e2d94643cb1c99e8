"""The simulator as a rig's three drivers."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import get_args

import numpy as np

from hearing_aid.audio import Audio, rms
from hearing_aid.audio.events import EARS, Ear
from hearing_aid.audio.levels import band_power, db, db_spl
from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup
from hearing_aid.records.movement import Movement, Obstacle
from hearing_aid.records.run import Channel, Identity
from hearing_aid.records.take import Take, Witnesses
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import WaitUntil
from hearing_aid.simulator.bench import RATE_HZ, simulate
from hearing_aid.simulator.learning import VolumeMemory

CANCELLER_OFF = "canceller-off"
"""The one program that differs from the design: no canceller, frequency shift or modulation."""


class SimulatedBench:
    objects: Collection[Obstacle] = get_args(Obstacle)
    notice_s = 0.0

    def __init__(self, audiograms: tuple[Audiogram, Audiogram], rate_hz: int = RATE_HZ) -> None:
        self.rate_hz = rate_hz
        self.audiograms = audiograms
        self.design = AidDesign()
        self.label = False
        """Whether takes carry computed labels, which doubles their cost."""
        self._firmware = ""
        self._memory = VolumeMemory(0)
        self._movements: list[Movement] = []
        self.reset()

    def load(self, aid: AidSetup) -> None:
        if aid.simulated is None:
            raise RigError("not-simulated", "The rig is simulated, but the aid has no simulated design.")
        self.design = aid.simulated
        self._memory = VolumeMemory(self.design.volume_learning)
        self._firmware = aid.firmware or "simulated"

    def fit(self, fitting: Fitting) -> None:
        self.audiograms = (fitting.audiograms["left"], fitting.audiograms["right"])

    def reset(self) -> None:
        self.volume_db = 0.0
        self._program: int | str | None = None
        self._muted: Collection[Ear] = ()

    def identify(self) -> Identity:
        return Identity(firmware=self._firmware, source="simulated")

    def set_program(self, program: int | str) -> None:
        self._program = program

    def set_volume(self, volume_db: float) -> None:
        self.volume_db = volume_db

    def mute(self, ears: Collection[Ear]) -> bool:
        self._muted = ears
        return True

    def move(self, movement: Movement, wait_until: WaitUntil) -> float:
        self._movements.append(movement)
        return wait_until(movement.start_s)

    def play(self, stimulus: Audio, seed: int, alongside: Collection[Callable[[WaitUntil], None]]) -> Take:
        self._movements = []
        for job in alongside:
            job(lambda time_s: time_s)
        level_db_spl = float(db_spl(rms(stimulus.samples) ** 2))
        learned_db = self._memory.gain_db(level_db_spl)
        self._memory.learn(level_db_spl, self.volume_db)
        result = simulate(
            stimulus,
            self._as_set(learned_db),
            self.audiograms,
            self._movements,
            seed,
            label=self.label,
            rate_hz=self.rate_hz,
        )
        # There is no converter to clip. A power of two keeps the samples exact.
        full_scale_pa = float(2 ** np.ceil(np.log2(2 * np.abs(result.recording.samples).max())))
        return Take(
            recording=Audio(result.recording.samples / full_scale_pa, result.recording.rate_hz),
            channels=dict.fromkeys(EARS, Channel(full_scale_pa=full_scale_pa, coupler="flat")),
            stimulus=stimulus,
            programme_s=(0, stimulus.duration_s),
            truth=None if result.truth is None else tuple(result.truth),
            witnesses=Witnesses(unaided_db=dict(zip(EARS, self.unaided_db, strict=True))),
        )

    def _as_set(self, learned_db: float = 0) -> AidDesign:
        changes = {
            "gain_db": self.design.gain_db + self.volume_db + learned_db,
            "dead_ears": (*self.design.dead_ears, *self._muted),
        }
        if self._program == CANCELLER_OFF:
            changes |= {"canceller": Canceller(step=0, shift_hz=0), "modulation": Modulation(enabled=False)}
        return self.design.model_copy(update=changes)

    @cached_property
    def unaided_db(self) -> list[list[float]]:
        """Measured with the aids off, as calibration does on a real rig."""
        noise = pink_noise(1, 80)
        heard = simulate(
            noise, AidDesign(dead_ears=EARS), self.audiograms, (), 0, label=False, rate_hz=self.rate_hz
        ).recording
        return db(band_power(heard).mean(axis=1) / band_power(noise).mean(axis=1)).tolist()

    def close(self) -> None:
        pass
