"""The acoustic loop of one ear, around any processor."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from hearing_aid.audio import pascal
from hearing_aid.audio.events import EARS, Ear
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import OBSTACLES, EarAcoustics
from hearing_aid.simulator.truth import Gated

_NORMAL_VALUES = ndtri((np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.float32)


@dataclass(frozen=True)
class Controls:
    """What is set on an aid. The defaults are how it starts."""

    fitting: str = ""
    program: int | str | None = None
    volume_db: float = 0


@dataclass(frozen=True)
class Crash:
    what: str
    """It continues a sentence that begins with "The build"."""
    last_printed: str
    after_samples: int = 0
    """How far the processor got in the sound that it was last given."""


class Processor(Protocol):
    """All from microphone to receiver. It adds the feedback itself, since that cannot wait for a block."""

    hop: int
    """It takes whole hops, and what it returns for one reaches the eardrum during the next."""
    path_step: int
    """The samples for which one row of path weights holds."""
    noise_db_spl: float
    """Its microphone's own noise."""
    crash: Crash | None
    """After a crash it is silent."""
    gated: Gated | None
    """Where its modulation pattern was on in the sound that it was last given, if that is known."""

    def adjust(self, controls: Controls) -> None: ...

    def process(self, sound: np.ndarray, paths: np.ndarray, path_weights: np.ndarray) -> np.ndarray:
        """Return the receiver's sound, in pascal. In each step the path is `path_weights[step] @ paths`."""


def random_streams(seed: int, ear: Ear) -> list[np.random.Generator]:
    """Return streams for the microphone's noise, the recorder's, the movements and the processor."""
    return np.random.default_rng([seed, EARS.index(ear)]).spawn(4)


def white_noise(rng: np.random.Generator, level_db_spl: float, length: int) -> np.ndarray:
    """Return Gaussian noise. Looking it up is five times as fast as drawing it, and takes are full of it."""
    picks = rng.bit_generator.random_raw(length // 4 + 1).view(np.uint16)[:length]
    noise = _NORMAL_VALUES.take(picks, mode="wrap")
    noise *= pascal(level_db_spl)
    return noise


class AcousticLoop:
    """One aid in its ear. It takes sound in pieces of any size, and goes on from take to take."""

    def __init__(self, ear: Ear, aid: Processor, acoustics: EarAcoustics, rate_hz: int, seed: int) -> None:
        self.ear, self.rate_hz = ear, rate_hz
        self.muted = False
        self.restart(aid)
        self.begin_take(acoustics, seed)

    def restart(self, aid: Processor) -> None:
        self.aid = aid
        self._waiting = np.zeros(0, dtype=np.float32)
        self._ready = np.zeros(aid.hop, dtype=np.float32)

    def begin_take(self, acoustics: EarAcoustics, seed: int) -> None:
        self.acoustics = acoustics
        self._paths = np.vstack([acoustics.rest_path, acoustics.near_paths - acoustics.rest_path])
        self._microphone_rng, self._recorder_rng, self._movement_rng, _ = random_streams(seed, self.ear)
        self._movements: list[Movement] = []
        self._samples_done = 0
        self._gated: list[Gated] = []

    @property
    def pattern(self) -> Gated | None:
        """Where the aid's modulation pattern was on in this take, if that is known."""
        if not self._gated:
            return None
        return self._gated[0]._replace(on=np.concatenate([one.on for one in self._gated]))

    def move(self, movement: Movement) -> None:
        """Schedule a movement. Its start counts from now."""
        if movement.ear in (self.ear, "both"):
            start_s = (
                self._samples_done / self.rate_hz + movement.start_s + self._movement_rng.normal(0, 0.01)
            )
            self._movements.append(movement.model_copy(update={"start_s": start_s}))

    def process(self, arriving: np.ndarray) -> np.ndarray:
        """Return the sound at the eardrum, with the recorder's noise, for what `through_room` gave."""
        acoustics, outside = self.acoustics, self._shaded(arriving[0])
        noise_db_spl = 10 * np.log10(
            10 ** (self.aid.noise_db_spl / 10) + 10 ** (acoustics.ambient_db_spl / 10)
        )
        heard = white_noise(self._microphone_rng, float(noise_db_spl), len(outside))
        heard += outside
        played = self._through_aid(heard)
        self._samples_done += len(outside)
        eardrum = white_noise(self._recorder_rng, acoustics.recorder_noise_db_spl, len(outside))
        eardrum += arriving[1] * np.float32(10 ** (acoustics.leak_db / 20))
        if not self.muted:
            eardrum += played
        return eardrum

    def _through_aid(self, heard: np.ndarray) -> np.ndarray:
        first = self._samples_done - len(self._waiting)
        pending = np.concatenate([self._waiting, heard])
        whole, self._waiting = np.split(pending, [len(pending) // self.aid.hop * self.aid.hop])
        time_s = (first + np.arange(0, len(whole), self.aid.path_step)) / self.rate_hz
        weights = np.zeros((len(time_s), len(self._paths)), dtype=np.float32)
        weights[:, 0] = 1
        for movement in self._movements:
            column = weights[:, 1 + OBSTACLES.index(movement.object)]
            np.maximum(column, _closeness(movement, time_s), out=column)
        returned = self.aid.process(whole, self._paths, weights)
        if self.aid.gated:
            self._gated.append(self.aid.gated)
        played, self._ready = np.split(np.concatenate([self._ready, returned]), [len(heard)])
        return played

    def _shaded(self, arriving: np.ndarray) -> np.ndarray:
        """An obstacle also colours the sound that comes from outside."""
        if self.acoustics.shading is None or not self._movements:
            return arriving
        outside = arriving.copy()
        for movement in self._movements:
            ends = np.rint(np.array([movement.start_s, movement.end_s]) * self.rate_hz) - self._samples_done
            start, stop = np.clip(ends, 0, len(outside)).astype(int)
            if start < stop:
                near = outside[start:stop]
                direct, echo, lag = self.acoustics.shading[OBSTACLES.index(movement.object)]
                change = (direct - 1) * near
                change[lag:] += echo * near[:-lag]
                time_s = (self._samples_done + np.arange(start, stop)) / self.rate_hz
                near += _closeness(movement, time_s) * change
        return outside


def _closeness(movement: Movement, time_s: np.ndarray) -> np.ndarray:
    """Return 0 where the obstacle is away, and 1 where it has arrived."""
    inside_s = np.minimum(time_s - movement.start_s, movement.end_s - time_s)
    return np.sin(np.pi / 2 * np.clip(inside_s / movement.travel_s, 0, 1), dtype=np.float32) ** 2
