"""The cases that a hunt tries: how they are drawn, varied and made simpler."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, get_args

import numpy as np
from scipy.stats import qmc

from hearing_aid.audio.events import Ear
from hearing_aid.project.generated import Generated
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.movement import Movement, Obstacle

DURATION_S = 4.0
LEVELS_DB_SPL = (35, 95)
FREQUENCIES_HZ = (125, 8000)
PULSES_HZ = (1, 20)
_USUAL_DB_SPL = 65
_DIMENSIONS = 13


@dataclass(frozen=True)
class Candidate:
    sound: Generated | Scenario
    """A scenario stands for its recording alone."""
    level_db_spl: float
    duration_s: float
    movement: Movement | None
    earmould: str | None
    """With None it is the fitting's."""
    fitting: str
    ear: Ear
    """The search listens to one ear at a time, and so tries twice as many cases."""

    def table(self) -> dict[str, Any]:
        """Return the keys of its scenario file."""
        table: dict[str, Any] = {"duration_s": self.duration_s, "level_db_spl": self.level_db_spl}
        if isinstance(self.sound, Generated):
            table["generate"] = self.sound.model_dump(exclude_none=True)
        else:
            tags = [tag for tag in self.sound.tags if tag == "speech"]
            table |= {"audio": self.sound.audio, "start_s": self.sound.start_s, "tags": tags}
        table |= {"simulated_earmould": self.earmould, "movements": self.movement and [dict(self.movement)]}
        return {key: value for key, value in table.items() if value}

    def __str__(self) -> str:
        words = f"{_in_words(self.sound)} at {self.level_db_spl:g} dB SPL for {self.duration_s:g} s"
        if self.movement:
            words += f", with a {self.movement.object} held near for {self.movement.hold_s:g} s"
        return words + (f", in the {self.earmould} earmould" if self.earmould else "")

    def simpler(self) -> Iterator[Candidate]:
        """Yield cases that are each one step plainer than this one, the largest steps first."""
        if self.earmould:
            yield replace(self, earmould=None)
        if self.movement:
            yield replace(self, movement=None)
        if isinstance(self.sound, Generated):
            yield from (replace(self, sound=sound) for sound in _simpler_sounds(self.sound))
        if self.movement and self.movement.hold_s >= 0.5:
            shorter = self.movement.model_copy(update={"hold_s": round(self.movement.hold_s - 0.4, 2)})
            yield replace(self, movement=shorter)
        if self.duration_s - 1 >= max(2, self.movement.end_s if self.movement else 0):
            yield replace(self, duration_s=self.duration_s - 1)
        if self.level_db_spl != _USUAL_DB_SPL:
            yield replace(self, level_db_spl=float(np.clip(_USUAL_DB_SPL, *self.level_db_spl + np.r_[-5, 5])))


@dataclass(frozen=True)
class Space:
    """Each case is a point in a unit cube. Every side varies at once, since a fault depends on few."""

    recordings: Sequence[Scenario]
    earmoulds: Sequence[str]
    wearers: Sequence[tuple[str, Ear]]
    """Each is a fitting's name and one of its ears."""

    def points(self, seed: int) -> Iterator[np.ndarray]:
        """Yield points that fill the cube evenly, however few of them there is time for."""
        sequence = qmc.Sobol(_DIMENSIONS, seed=seed)
        return (sequence.random()[0] for _ in count())

    def candidate(self, point: np.ndarray) -> Candidate:
        kind, level, pitch, pulses, moved, hold, mould, span, which, wearer, thing, start, travel = point
        sound: Generated | Scenario
        if kind < 0.25 and self.recordings:
            sound = _pick(self.recordings, which)
        elif kind < 0.45:
            sound = Generated(kind="noise", pulses_hz=_pulses_hz(pulses))
        else:
            sound = _tonal(pitch, span, _pulses_hz(pulses))
        duration_s = (
            min(DURATION_S, math.floor(sound.length_s)) if isinstance(sound, Scenario) else DURATION_S
        )
        fitting, ear = _pick(self.wearers, wearer)
        return Candidate(
            sound=sound,
            level_db_spl=round(float(np.interp(level, [0, 1], LEVELS_DB_SPL))),
            duration_s=duration_s,
            movement=_movement(duration_s, thing, start, travel, hold) if moved < 0.35 else None,
            earmould=_pick(self.earmoulds, mould / 0.35) if mould < 0.35 else None,
            fitting=fitting,
            ear=ear,
        )


def near(point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a point that differs a little from this one, on some of its sides."""
    step = rng.normal(0, 0.1, len(point)) * (rng.random(len(point)) < 0.4)
    return np.clip(point + step, 0, 0.999)


def _pick[T](choices: Sequence[T], share: float) -> T:
    return choices[int(share * len(choices))]


def _along(span: tuple[float, float], share: float) -> float:
    """Return a value between two others on a logarithmic scale, to three digits."""
    return float(f"{span[0] * (span[1] / span[0]) ** np.clip(share, 0, 1):.3g}")


def _pulses_hz(share: float) -> float | None:
    return _along(PULSES_HZ, share / 0.35) if share < 0.35 else None


def _tonal(pitch: float, span: float, pulses_hz: float | None) -> Generated:
    """Return a tone, or a sweep of up to two octaves, which stays a while near many frequencies."""
    reach = max(span - 0.25, 0) / 0.75 / math.log2(FREQUENCIES_HZ[1] / FREQUENCIES_HZ[0])
    return _between(_along(FREQUENCIES_HZ, pitch - reach), _along(FREQUENCIES_HZ, pitch + reach), pulses_hz)


def _between(low_hz: float, high_hz: float, pulses_hz: float | None) -> Generated:
    if low_hz == high_hz:
        return Generated(kind="tone", hz=low_hz, pulses_hz=pulses_hz)
    return Generated(kind="sweep", hz=low_hz, to_hz=high_hz, pulses_hz=pulses_hz)


def _movement(duration_s: float, thing: float, start: float, travel: float, hold: float) -> Movement:
    travel_s = round(_along((0.05, 0.4), travel), 2)
    free_s = duration_s - 2 * travel_s - 0.1
    return Movement(
        object=_pick(get_args(Obstacle), thing),
        start_s=round(float(start * (1 - hold) * free_s) + 0.05, 2),
        travel_s=travel_s,
        hold_s=round(float(hold * free_s), 2),
    )


def _simpler_sounds(sound: Generated) -> Iterator[Generated]:
    if sound.pulses_hz:
        yield sound.model_copy(update={"pulses_hz": None})
    if sound.hz and sound.to_hz:
        for share in (1 / 2, 1 / 3, 2 / 3, 1 / 6, 5 / 6, 0, 1):
            hz = _along((sound.hz, sound.to_hz), share)
            yield _between(hz, hz, sound.pulses_hz)


def _in_words(sound: Generated | Scenario) -> str:
    if isinstance(sound, Scenario):
        return sound.files[0].name
    words = {"tone": "a tone of {hz:g} Hz", "sweep": "a sweep from {hz:g} to {to_hz:g} Hz"}
    pulsed = f" in {sound.pulses_hz:g} pulses a second" if sound.pulses_hz else ""
    return words.get(sound.kind, sound.kind).format(hz=sound.hz, to_hz=sound.to_hz) + pulsed
