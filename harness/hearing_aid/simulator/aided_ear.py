"""One ear of a simulated rig: its earmould, and the aid in it from take to take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import soxr

from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear, Event
from hearing_aid.audio.levels import band_power, db
from hearing_aid.audio.stimulus import LOWEST_RATE_HZ, MARKER_DB_SPL, pink_noise, ramped
from hearing_aid.errors import HearingAidError
from hearing_aid.project.design import CANCELLER_OFF
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import RATE_HZ, EarAcoustics
from hearing_aid.simulator.ear import (
    AcousticLoop,
    Controls,
    Crash,
    Processor,
    white_noise,
)
from hearing_aid.simulator.loudspeaker import Loudspeaker, through_room
from hearing_aid.simulator.stand_ins import StandIn
from hearing_aid.simulator.surroundings import Surroundings
from hearing_aid.simulator.truth import computed_events

_QUIET_AFTER_SETTLING_S = 0.3


class Change(NamedTuple):
    """From this time in a take, the aids are set so."""

    at_s: float
    program: int | str | None
    volume_db: float
    restart: bool = False


@dataclass(frozen=True)
class Script:
    """All that happens in a take, other than its sound."""

    seed: int
    movements: Sequence[Movement]
    changes: Sequence[Change]
    """In order of time. The first holds from before the take."""
    label: bool


@dataclass(frozen=True)
class Heard:
    recording: Audio
    """In pascal."""
    truth: list[Event]
    crash: Crash | None
    crash_at_s: float | None
    """None for a crash before the take."""


class AidedEar:
    def __init__(self, ear: Ear, fitting: Fitting, stand_in: StandIn, surroundings: Surroundings) -> None:
        self._ear, self._stand_in, self._surroundings = ear, stand_in, surroundings
        self._rate_hz, self._audiogram = stand_in.rate_hz, fitting.audiograms[ear]
        self._earmould = surroundings.earmould(fitting.earmould, ear, self._audiogram)
        points = zip(self._audiogram.frequencies_hz, self._audiogram.thresholds_db_hl, strict=True)
        self._fitting = fitting.name and " ".join([fitting.name, *(f"{hz:g}:{hl:g}" for hz, hl in points)])
        self.switch_off()

    def switch_off(self) -> None:
        """Discard the aid. The next take gets a new one, which settles first."""
        self._loops: dict[bool, AcousticLoop] = {}  # The key says whether it is the twin.

    @cached_property
    def unaided_db(self) -> list[float]:
        """The gain in each band with the aid off, as calibration measures it on a real rig."""
        acoustics, noise = self._surroundings.nominal(self._earmould, self._ear, RATE_HZ), pink_noise(1, 80)
        leaked = through_room(noise.samples[:, 0], acoustics, RATE_HZ)[1] * 10 ** (acoustics.leak_db / 20)
        leaked += white_noise(np.random.default_rng(0), acoustics.recorder_noise_db_spl, len(leaked))
        heard, played = (band_power(one)[0].mean(axis=0) for one in (Audio(leaked, RATE_HZ), noise))
        return db(heard / played).tolist()

    def play(self, stimulus: Audio, loudspeaker: Loudspeaker, script: Script, muted: bool) -> Heard:
        acoustics = self._surroundings.for_take(self._earmould, self._ear, self._rate_hz, script.seed)
        drift_ppm = self._surroundings.drift_ppm(self._earmould, script.seed)
        arriving = loudspeaker.play(stimulus, acoustics, self._rate_hz, drift_ppm)
        eardrum, crash_at_s = self._run(arriving, acoustics, script, muted, twin=False)
        loop, truth = self._loops[False], []
        crash = loop.aid.crash
        if script.label and not muted:
            changes = [one._replace(program=one.program or self._twin_program) for one in script.changes]
            twin, twin_crash_at_s = self._run(
                arriving, acoustics.without_feedback(), replace(script, changes=changes), muted, twin=True
            )
            both = Audio(np.stack([eardrum, twin], axis=1), self._rate_hz)
            truth = computed_events(self._ear, both, acoustics.recorder_noise_db_spl, loop.pattern)
            if not crash:
                crash, crash_at_s = self._loops[True].aid.crash, twin_crash_at_s
        if crash or not self._stand_in.keeps_state:
            self.switch_off()
        return Heard(self._recorded(eardrum, acoustics, script.seed), truth, crash, crash_at_s)

    @cached_property
    def _twin_program(self) -> str | None:
        """Return the program without a canceller, if the build has one.

        A canceller can ring on a tone with no feedback at all. In the twin, that would hide the howl.
        """
        if not self._stand_in.setup.build:
            return None  # The built-in model's twin has no canceller.
        try:
            return None if self.rehearse(Change(0, CANCELLER_OFF, 0)) else CANCELLER_OFF
        except HearingAidError:
            return None

    def rehearse(self, change: Change) -> Crash | None:
        """Make a change to a new twin, which leaves the aid as it is. A refusal raises an error."""
        acoustics = self._surroundings.nominal(self._earmould, self._ear, self._rate_hz)
        self._loops.pop(True, None)
        twin = self._stand_in.power_on(self._ear, self._audiogram, acoustics, 0, True, False)
        twin.adjust(self._controls(change))
        return twin.crash

    def _run(
        self, arriving: np.ndarray, acoustics: EarAcoustics, script: Script, muted: bool, *, twin: bool
    ) -> tuple[np.ndarray, float | None]:
        """Return the sound at the eardrum, and the time of a crash in the take."""

        def power_on(*, mid_take: bool) -> Processor:
            return self._stand_in.power_on(self._ear, self._audiogram, acoustics, script.seed, twin, mid_take)

        if not (loop := self._loops.get(twin)):
            loop = AcousticLoop(
                self._ear, power_on(mid_take=False), acoustics, self._rate_hz, script.seed + 1
            )
            loop.aid.adjust(self._controls(script.changes[0]))
            if self._stand_in.settle_s:
                loop.process(_settling_sound(self._stand_in.settle_s, self._rate_hz))
            self._loops[twin] = loop
        loop.muted = muted
        loop.begin_take(acoustics, script.seed)
        for movement in script.movements:
            loop.move(movement)
        starts = [round(change.at_s * self._rate_hz) for change in script.changes]
        pieces, crash_at_s = [], None
        for change, start, piece in zip(
            script.changes, starts, np.split(arriving, starts[1:], axis=1), strict=True
        ):
            alive = not loop.aid.crash
            if change.restart and alive:
                loop.restart(power_on(mid_take=True))
            loop.aid.adjust(self._controls(change))
            pieces.append(loop.process(piece))
            if alive and loop.aid.crash:
                crash_at_s = (start + loop.aid.crash.after_samples) / self._rate_hz
        return np.concatenate(pieces), crash_at_s

    def _controls(self, change: Change) -> Controls:
        return Controls(self._fitting, change.program, change.volume_db)

    def _recorded(self, eardrum: np.ndarray, acoustics: EarAcoustics, seed: int) -> Audio:
        """Return the recording at the aid's rate, or at a higher one if the measured bands need it."""
        if self._rate_hz >= LOWEST_RATE_HZ:
            return Audio(eardrum, self._rate_hz)
        wide = soxr.resample(eardrum, self._rate_hz, RATE_HZ)
        rng = np.random.default_rng([seed, *self._ear.encode()])
        return Audio(wide + white_noise(rng, acoustics.recorder_noise_db_spl, len(wide)), RATE_HZ)


@cache
def _settling_sound(duration_s: float, rate_hz: int) -> np.ndarray:
    """Return noise, from which a canceller learns the resting path, and then a moment of quiet."""
    noise = ramped(pink_noise(max(duration_s, 0.1), MARKER_DB_SPL, seed=3)).resampled(rate_hz)
    sound = np.pad(noise.samples[:, 0], (0, round(_QUIET_AFTER_SETTLING_S * rate_hz)))
    return np.stack([sound, sound])
