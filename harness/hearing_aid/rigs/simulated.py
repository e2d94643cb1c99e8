"""The simulator as a rig's three drivers."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import get_args

import numpy as np

from hearing_aid.audio import Audio, rms
from hearing_aid.audio.events import EARS, Ear
from hearing_aid.audio.levels import db_spl
from hearing_aid.errors import HearingAidError
from hearing_aid.project.acoustics import Acoustics
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup
from hearing_aid.records.movement import Movement, Obstacle
from hearing_aid.records.run import Channel, Identity, Problem
from hearing_aid.records.take import Take, Witnesses
from hearing_aid.rigs.faults import RigError, problem
from hearing_aid.rigs.protocols import WaitUntil
from hearing_aid.simulator.aided_ear import AidedEar, Change, Heard, Script
from hearing_aid.simulator.learning import VolumeMemory
from hearing_aid.simulator.loudspeaker import Loudspeaker
from hearing_aid.simulator.stand_ins import BuildStandIn, ModelStandIn, StandIn
from hearing_aid.simulator.surroundings import Surroundings


class Simulator:
    """Between takes its controls only note what is wanted. The aids start and settle at the next take."""

    objects: Collection[Obstacle] = get_args(Obstacle)
    notice_s = 0.0

    def __init__(self, fitting: Fitting, acoustics: Acoustics | None = None, root: Path = Path()) -> None:
        self.label = False
        """Whether takes carry computed labels, which doubles their cost. Set it before the first take."""
        self._root, self._surroundings = root, Surroundings(acoustics or Acoustics(), root)
        self._stand_in: StandIn = ModelStandIn(AidSetup())
        self._memory = VolumeMemory(0)
        self._loudspeaker = Loudspeaker()
        self._threads = ThreadPoolExecutor(len(EARS))
        self._movements: list[Movement] = []
        self._changes: list[Change] = []
        self._now_s: float | None = None
        self._fitting = fitting
        self._ears = self._make_ears()
        self.reset()

    def load(self, aid: AidSetup) -> None:
        if aid.simulated is None and aid.build is None:
            raise RigError("not-simulated", "The rig is simulated, but the aid has no design and no build.")
        if aid != self._stand_in.setup:
            self._stand_in.close()
            self._stand_in = BuildStandIn(aid, aid.build, self._root) if aid.build else ModelStandIn(aid)
            self._ears = self._make_ears()
        self._memory = VolumeMemory(self._stand_in.volume_learning)
        self.reset()

    def fit(self, fitting: Fitting) -> None:
        if fitting != self._fitting:
            self._fitting = fitting
            self._ears = self._make_ears()
        self.reset()

    def reset(self) -> None:
        self.volume_db = 0.0
        self._program: int | str | None = None
        self._muted: Collection[Ear] = ()
        if self._now_s is None:
            for ear in self._ears.values():
                ear.switch_off()
        self._note(restart=True)

    def identify(self) -> Identity:
        return self._stand_in.identify()

    def set_program(self, program: int | str) -> None:
        self._program = program
        self._note()

    def set_volume(self, volume_db: float) -> None:
        self.volume_db = volume_db
        self._note()

    def serves(self, volume_db: float, program: int | str | None) -> bool:
        """Return True if the aids take this volume, in this program or else the present one."""
        try:
            crash = next(iter(self._ears.values())).rehearse(Change(0, program or self._program, volume_db))
        except HearingAidError:
            return False
        # A build need not expect a program that nobody named. If the volume crashes it, a take shows that.
        return not (crash and program)

    def mute(self, ears: Collection[Ear]) -> bool:
        self._muted = ears
        return True

    def move(self, movement: Movement, wait_until: WaitUntil) -> float:
        self._movements.append(movement)
        return wait_until(movement.start_s)

    def play(self, stimulus: Audio, seed: int, alongside: Collection[Callable[[WaitUntil], None]]) -> Take:
        script = self._rehearse(stimulus, seed, alongside)
        silent = {*self._muted, *self._stand_in.dead_ears}
        plays = [
            self._threads.submit(one.play, stimulus, self._loudspeaker, script, ear in silent)
            for ear, one in self._ears.items()
        ]
        wait(plays)
        try:
            heard = {ear: one.result() for ear, one in zip(self._ears, plays, strict=True)}
        except HearingAidError as error:
            for ear in self._ears.values():
                ear.switch_off()
            raise RigError("unserved", str(error)) from error
        return self._take(stimulus, heard)

    def close(self) -> None:
        self._stand_in.close()
        self._threads.shutdown()

    @property
    def unaided_db(self) -> dict[Ear, list[float]]:
        return {ear: one.unaided_db for ear, one in self._ears.items()}

    def _make_ears(self) -> dict[Ear, AidedEar]:
        return {
            ear: AidedEar(ear, self._fitting, self._stand_in, self._surroundings)
            for ear in self._fitting.ears
        }

    def _note(self, *, restart: bool = False) -> None:
        if self._now_s is not None:
            self._changes.append(Change(self._now_s, self._program, self.volume_db, restart))

    def _wait_until(self, time_s: float) -> float:
        self._now_s = time_s
        return time_s

    def _rehearse(self, stimulus: Audio, seed: int, jobs: Collection[Callable[[WaitUntil], None]]) -> Script:
        """Run the jobs before the take, and note what they do at which time."""
        level_db_spl = float(db_spl(rms(stimulus.samples) ** 2))
        learned_db = self._memory.gain_db(level_db_spl)
        self._memory.learn(level_db_spl, self.volume_db)
        self._movements, self._changes = [], [Change(0, self._program, self.volume_db)]
        try:
            for job in jobs:
                self._now_s = 0
                job(self._wait_until)
        finally:
            self._now_s = None
        changes = [one._replace(volume_db=one.volume_db + learned_db) for one in self._changes]
        movements = [self._surroundings.as_made(movement, seed) for movement in self._movements]
        return Script(seed, movements, sorted(changes, key=lambda one: one.at_s), self.label)

    def _take(self, stimulus: Audio, heard: dict[Ear, Heard]) -> Take:
        recordings = [one.recording for one in heard.values()]
        samples = np.hstack([one.samples for one in recordings])
        # There is no converter to clip. A power of two keeps the samples exact.
        full_scale_pa = float(2 ** np.ceil(np.log2(2 * max(samples.max(), -samples.min()))))
        samples /= full_scale_pa
        truth = sorted((event for one in heard.values() for event in one.truth), key=lambda one: one.start_s)
        return Take(
            recording=Audio(samples, recordings[0].rate_hz),
            channels=dict.fromkeys(heard, Channel(full_scale_pa=full_scale_pa, coupler="flat")),
            stimulus=stimulus,
            programme_s=(0, stimulus.duration_s),
            problems=tuple(_crash(ear, one) for ear, one in heard.items() if one.crash),
            truth=tuple(truth) if self.label else None,
            witnesses=Witnesses(unaided_db=self.unaided_db, has_card=False),
        )


def _crash(ear: Ear, heard: Heard) -> Problem:
    assert heard.crash
    when = "before the take" if heard.crash_at_s is None else f"at {heard.crash_at_s:.2f} s"
    printed = heard.crash.last_printed and f" It last printed:\n{heard.crash.last_printed}\n"
    found = problem("crash", f"In the {ear} ear the build {heard.crash.what}, {when}.{printed}", ear)
    return found.model_copy(update={"gate": "crash", "cause": "firmware"})
