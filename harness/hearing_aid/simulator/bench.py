"""Two simulated aids on a head in a room, streamed in blocks or run over a whole stimulus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import EARS, FRAME_S, Ear, Event, to_events
from hearing_aid.audio.spectra import BIN_HZ, BINS, power_spectrogram, smoothed
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.design import AidDesign, Canceller, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import OBSTACLES, EarAcoustics, standard_acoustics
from hearing_aid.simulator.aid import Aid
from hearing_aid.simulator.truth import alpha_mask, howl_mask

RATE_HZ = 20_000
_BLOCK_SAMPLES = 1 << 16


class _Filter:
    """Convolution across blocks."""

    def __init__(self, response: np.ndarray) -> None:
        self._response = response.astype(np.float32)
        self._tail = np.zeros(len(response), dtype=np.float32)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        size = scipy.fft.next_fast_len(len(block) + len(self._tail), real=True)
        whole = scipy.fft.irfft(scipy.fft.rfft(block, size) * scipy.fft.rfft(self._response, size), size)
        whole[: len(self._tail)] += self._tail
        self._tail = whole[len(block) :][: len(self._tail)].copy()
        return whole[: len(block)]


class SimulatedEar:
    """One aid in its ear simulator. Its output is one filterbank hop late, so blocks can be any size."""

    def __init__(
        self,
        ear: Ear,
        design: AidDesign,
        audiogram: Audiogram,
        acoustics: EarAcoustics,
        rate_hz: int,
        seed: int,
    ) -> None:
        self.ear, self.design, self.acoustics, self._rate_hz = ear, design, acoustics, rate_hz
        streams = np.random.default_rng([seed, EARS.index(ear)]).spawn(4)
        self._microphone_rng, self._recorder_rng, self._movement_rng, aid_rng = streams
        paths = np.vstack([acoustics.rest_path, acoustics.near_paths - acoustics.rest_path])
        self.aid = Aid(design, audiogram, paths, rate_hz, aid_rng)
        low_pass = np.exp(-2 * np.pi * 500 * np.arange(rate_hz // 400) / rate_hz)
        self._room, self._mould = _Filter(acoustics.room), _Filter(low_pass / low_pass.sum())
        self._movements: list[Movement] = []
        self._done = 0
        self._waiting = np.zeros(0, dtype=np.float32)
        self._ready = np.zeros(self.aid.hop, dtype=np.float32)

    def move(self, movement: Movement) -> None:
        if movement.ear in (self.ear, "both"):
            start_s = self._done / self._rate_hz + movement.start_s + self._movement_rng.normal(0, 0.01)
            self._movements.append(movement.model_copy(update={"start_s": start_s}))

    def process(self, block_pa: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sound at the eardrum, and where the pattern was on (hops, filterbank bins)."""
        outside = self._room(block_pa)
        noise_pa = np.hypot(
            pascal(self.design.microphone_noise_db_spl), pascal(self.acoustics.ambient_db_spl)
        )
        heard = np.concatenate(
            [self._waiting, outside + _noise(self._microphone_rng, noise_pa, len(outside))]
        )
        hops = len(heard) // self.aid.hop
        whole, self._waiting = np.split(heard, [hops * self.aid.hop])
        played, gated = self.aid.process(whole, self._path_weights(hops))
        self._done += len(whole)
        played, self._ready = np.split(np.concatenate([self._ready, played]), [len(outside)])
        unaided = self._mould(outside) * np.float32(10 ** (self.acoustics.leak_db / 20))
        unaided += _noise(self._recorder_rng, pascal(self.acoustics.recorder_noise_db_spl), len(outside))
        if self.ear in self.design.dead_ears:
            return unaided, np.zeros_like(gated)
        return unaided + played, gated

    def _path_weights(self, hops: int) -> np.ndarray:
        time_s = (self._done + self.aid.hop * np.arange(hops)) / self._rate_hz
        weights = np.zeros((hops, 1 + len(OBSTACLES)))
        for movement in self._movements:
            inside_s = np.minimum(time_s - movement.start_s, movement.end_s - time_s)
            closeness = np.sin(np.pi / 2 * np.clip(inside_s / movement.travel_s, 0, 1)) ** 2
            column = weights[:, 1 + OBSTACLES.index(movement.object)]
            np.maximum(column, closeness, out=column)
        weights[:, 0] = 1
        return weights


def _noise(rng: np.random.Generator, rms_pa: float, length: int) -> np.ndarray:
    return rng.standard_normal(length, dtype=np.float32) * np.float32(rms_pa)


class Bench:
    """Both ears, streamed. With no `acoustics` it is the built-in bench."""

    def __init__(
        self,
        aid: AidDesign,
        audiograms: tuple[Audiogram, Audiogram],
        seed: int,
        acoustics: Sequence[EarAcoustics] | None = None,
        rate_hz: int = RATE_HZ,
    ) -> None:
        rng = np.random.default_rng(seed)
        acoustics = acoustics or [
            standard_acoustics(one, i, rate_hz, rng) for i, one in enumerate(audiograms)
        ]
        self.ears = [
            SimulatedEar(ear, aid, audiogram, around, rate_hz, seed)
            for ear, audiogram, around in zip(EARS, audiograms, acoustics, strict=True)
        ]

    def process(self, block_pa: np.ndarray) -> np.ndarray:
        """Mono sound at the head in; both ears out, shaped (samples, 2)."""
        block_pa = np.asarray(block_pa, dtype=np.float32).ravel()
        return np.stack([ear.process(block_pa)[0] for ear in self.ears], axis=1)

    def move(self, movement: Movement) -> None:
        """Schedule a movement. Its start counts from now."""
        for ear in self.ears:
            ear.move(movement)

    def set_aid(self, design: AidDesign) -> None:
        for ear in self.ears:
            ear.design = design
            ear.aid.set_design(design)

    def stable_gain_db(self, ear_index: int) -> float:
        """The analytic gain margin at rest, with canceller, frequency shift and modulation off."""
        ear = self.ears[ear_index]
        return ear.aid.stable_gain_db(ear.acoustics.rest_path)


@dataclass(frozen=True)
class Simulated:
    recording: Audio
    """Left and right, in pascal."""
    truth: list[Event] | None


def simulate(
    stimulus: Audio,
    aid: AidDesign,
    audiograms: tuple[Audiogram, Audiogram],
    movements: Sequence[Movement],
    seed: int,
    *,
    acoustics: Sequence[EarAcoustics] | None = None,
    label: bool = True,
    rate_hz: int = RATE_HZ,
) -> Simulated:
    """One take of a mono stimulus in pascal. Labels cost a second pass, through each ear's open-loop twin."""
    sound = stimulus.resampled(rate_hz).samples[:, 0]
    bench = Bench(aid, audiograms, seed, acoustics, rate_hz)
    for movement in movements:
        bench.move(movement)
    channels, truth = [], []
    for ear, audiogram in zip(bench.ears, audiograms, strict=True):
        recorded, gated = _run(ear, sound)
        channels.append(recorded)
        if label:
            twin = _open_loop_twin(ear, audiogram, rate_hz, seed)
            truth += _label(ear, Audio(np.stack([recorded, _run(twin, sound)[0]], axis=1), rate_hz), gated)
    truth.sort(key=lambda event: event.start_s)
    return Simulated(Audio(np.stack(channels, axis=1), rate_hz), truth if label else None)


def _run(ear: SimulatedEar, sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blocks = [ear.process(sound[at : at + _BLOCK_SAMPLES]) for at in range(0, len(sound), _BLOCK_SAMPLES)]
    return np.concatenate([block[0] for block in blocks]), np.concatenate([block[1] for block in blocks])


def _open_loop_twin(ear: SimulatedEar, audiogram: Audiogram, rate_hz: int, seed: int) -> SimulatedEar:
    shift = ear.design.canceller.model_dump(include={"shift_hz", "shift_above_hz"})
    design = ear.design.model_copy(
        update={"canceller": Canceller(step=0, **shift), "modulation": Modulation(enabled=False)}
    )
    acoustics = replace(ear.acoustics, rest_path=np.zeros(1), near_paths=np.zeros((len(OBSTACLES), 1)))
    return SimulatedEar(ear.ear, design, audiogram, acoustics, rate_hz, seed)


def _label(ear: SimulatedEar, closed_and_twin: Audio, gated: np.ndarray) -> list[Event]:
    rate_hz = closed_and_twin.rate_hz
    bins = max(int(rate_hz / 2 / BIN_HZ) + 1, BINS)
    power, twin_power = smoothed(power_spectrogram(closed_and_twin, bins=bins))
    noise_power = pascal(ear.acoustics.recorder_noise_db_spl) ** 2 * 1.5 * BIN_HZ / rate_hz
    # A hop's gains are heard in the middle of the window that follows the delay line.
    heard_after_s = ear.design.delay_ms / 1000
    hops = (np.arange(len(power)) * FRAME_S - heard_after_s) * rate_hz / ear.aid.hop + 1
    nearest_bins = np.rint(np.arange(bins) * BIN_HZ / ear.aid.frequencies_hz[1])
    on_grid = gated.take(hops.astype(int), axis=0, mode="clip").take(
        nearest_bins.astype(int), axis=1, mode="clip"
    )
    return [
        *to_events(howl_mask(power, twin_power, noise_power), "howl", ear.ear),
        *to_events(alpha_mask(power, on_grid, noise_power), "alpha", ear.ear),
    ]
