"""What stands in for the aids on a simulated rig: the built-in model, or a build of the firmware."""

from pathlib import Path

from hearing_aid.audio.events import Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.build import Build
from hearing_aid.project.design import AidDesign, Faults
from hearing_aid.project.rigs import AidSetup
from hearing_aid.records.run import Identity
from hearing_aid.simulator.acoustics import RATE_HZ, EarAcoustics
from hearing_aid.simulator.build_aid import BuildAid
from hearing_aid.simulator.build_process import BuildProcess
from hearing_aid.simulator.builds import build_sha256, check_build
from hearing_aid.simulator.ear import Processor, random_streams


class ModelStandIn:
    rate_hz = RATE_HZ
    settle_s = 0.0
    keeps_state = False
    """It begins each take settled, so a take depends on its seed alone, even in a run that was resumed."""

    def __init__(self, setup: AidSetup) -> None:
        self.setup, self.design = setup, setup.simulated or AidDesign()
        self.dead_ears, self.volume_learning = self.design.dead_ears, self.design.volume_learning

    def identify(self) -> Identity:
        image = self.setup.image
        return Identity(
            firmware="simulated" if image else self.setup.firmware or "simulated",
            source="simulated",
            stand_in="the built-in model" + (f", not the firmware {image}" if image else ""),
        )

    def power_on(
        self, ear: Ear, audiogram: Audiogram, acoustics: EarAcoustics, seed: int, twin: bool, mid_take: bool
    ) -> Processor:
        from hearing_aid.simulator.aid import BuiltInAid, open_loop_twin  # numba is slow to import
        from hearing_aid.simulator.faults import FaultyAid

        design, rng = open_loop_twin(self.design) if twin else self.design, random_streams(seed, ear)[-1]
        kind = FaultyAid if design.faults != Faults() and ear in design.faults.ears else BuiltInAid
        return kind(design, audiogram, acoustics.rest_path, self.rate_hz, rng, powering_on=mid_take)

    def close(self) -> None:
        pass


class BuildStandIn:
    dead_ears: tuple[Ear, ...] = ()
    volume_learning = 0.0
    keeps_state = True

    def __init__(self, setup: AidSetup, build: Build, root: Path) -> None:
        check_build(build, root)
        self.setup, self._build, self._root = setup, build, root
        self.rate_hz, self.settle_s = build.rate_hz, build.settle_s
        self._sha256 = build_sha256(build, root)
        self._processes: dict[tuple[Ear, bool], BuildProcess] = {}

    def identify(self) -> Identity:
        image = self.setup.image if self.setup.image != self._build.library else None
        named = None if image else self.setup.firmware
        return Identity(
            firmware=named or f"build {self._sha256[:12]}",
            source="simulated",
            stand_in=f"the build {self._build.name}" + (f", not the firmware {image}" if image else ""),
            build_sha256=self._sha256,
        )

    def power_on(
        self, ear: Ear, audiogram: Audiogram, acoustics: EarAcoustics, seed: int, twin: bool, mid_take: bool
    ) -> Processor:
        if (ear, twin) not in self._processes:
            self._processes[ear, twin] = BuildProcess(self._build, self._root)
        aid = BuildAid(self._processes[ear, twin], ear, acoustics.microphone_noise_db_spl)
        if build_sha256(self._build, self._root) != self._sha256:
            raise HearingAidError(f"The build {self._build.name} changed during the run. Start a new run.")
        return aid

    def close(self) -> None:
        while self._processes:
            self._processes.popitem()[1].close()


StandIn = ModelStandIn | BuildStandIn
