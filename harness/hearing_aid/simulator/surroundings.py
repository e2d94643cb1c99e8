"""The acoustics of a simulated rig: its room and earmoulds, and how they differ between takes and nights.

A take's seed names its seating, which stands for the night on which it was played.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from hearing_aid.audio import Audio, open_audio
from hearing_aid.audio.events import EARS, Ear
from hearing_aid.audio.stimulus import NOISE_HZ
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256
from hearing_aid.files.toml import suggestion
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.acoustics import Acoustics, MeasuredEarmould
from hearing_aid.records.movement import Movement
from hearing_aid.records.seeds import seating_of
from hearing_aid.simulator import earmoulds
from hearing_aid.simulator.acoustics import OBSTACLES, EarAcoustics, standard_room
from hearing_aid.simulator.earmoulds import SEALED, SEALED_NOISE_DB_SPL, Earmould

VERSION = 2
"""Raise it with any change to what the simulator records. Baselines are tied to it."""
LONGEST_PATH_S = 0.025
LONGEST_ROOM_S = 5
_LONGEST_FILE_S = 60
_BEFORE_DIRECT_S = 0.001

# Each is how far a draw can be from the nominal value, at a variation of 1.
_SEAT_DB = {"night": 0.75, "take": 0.25}
_ROOM_NOISE_DB = {"night": 2.0, "take": 1.0}
_CLOSENESS_DB = 0.5
_DRIFT_PPM = 15
_START_S = 0.03
_DURATION_SHARE = 0.08
_RESONANCE_SHARE_PER_DB = 0.01  # A looser earmould leaks more, and rings higher.


def check_earmould(settings: Acoustics, name: str | None) -> None:
    known = [*earmoulds.NAMES, *settings.earmoulds]
    if name is not None and name not in known:
        raise HearingAidError(
            f"The simulated rig has no earmould `{name}`. {suggestion(name, known)} "
            "Measured paths go under [rigs.NAME.acoustics.earmoulds]."
        )


def acoustics_sha256(settings: Acoustics, root: Path) -> str:
    """Identify the acoustics by their content, not their files' names. This refuses a file that is unfit."""
    lab = Surroundings(settings, root)
    parts: list[object] = [VERSION, float(settings.room_noise_db_spl), float(settings.variation)]
    parts.append(lab.room and lab.room.sha256())
    for name, files in sorted(lab.measured.items()):
        parts += [name, float(files.settings.leak_db), float(files.settings.leak_below_hz)]
        parts += [f"{role} {path.sha256()}" for role, path in files.paths.items()]
    return text_sha256(*parts)


@dataclass(frozen=True)
class _Measured:
    settings: MeasuredEarmould
    paths: dict[str, Audio]

    def earmould(self, ear: Ear) -> Earmould:
        rate_hz = max(path.rate_hz for path in self.paths.values())
        taps = max(round(path.duration_s * rate_hz) for path in self.paths.values())
        rows = {
            role: earmoulds.at_rate(_of_ear(path, ear), path.rate_hz, rate_hz, taps)
            for role, path in self.paths.items()
        }
        modelled = earmoulds.with_obstacles(rows["rest"], rate_hz)
        paths = [rows.get(role, row) for role, row in zip(("rest", *OBSTACLES), modelled, strict=True)]
        return Earmould(np.array(paths), rate_hz, self.settings.leak_db, self.settings.leak_below_hz)


class Surroundings:
    def __init__(self, settings: Acoustics, root: Path) -> None:
        self._settings = settings
        self.room = _read_room(root / settings.room) if settings.room else None
        self.measured = {
            name: _Measured(
                one,
                {
                    role: _read_path(root / file)
                    for role in ("rest", *OBSTACLES)
                    if (file := getattr(one, role))
                },
            )
            for name, one in settings.earmoulds.items()
        }
        self._room_at = lru_cache(self._make_room)

    def earmould(self, name: str | None, ear: Ear, audiogram: Audiogram) -> Earmould:
        check_earmould(self._settings, name)
        if name is None:
            return earmoulds.suited(audiogram, ear)
        return self.measured[name].earmould(ear) if name in self.measured else earmoulds.built_in(name, ear)

    def nominal(self, earmould: Earmould, ear: Ear, rate_hz: int, stretch: float = 1) -> EarAcoustics:
        """Return an ear's acoustics with no variation. `stretch` raises the paths' frequencies."""
        taps = int(np.ceil(earmould.paths.shape[1] * rate_hz / earmould.rate_hz))
        paths = earmoulds.at_rate(earmould.paths, earmould.rate_hz * stretch, rate_hz, taps)
        if earmould is SEALED:
            return EarAcoustics(
                rest_path=paths[0],
                near_paths=paths[1:],
                room=np.ones(1),
                ambient_db_spl=SEALED_NOISE_DB_SPL,
                recorder_noise_db_spl=SEALED_NOISE_DB_SPL,
                microphone_noise_db_spl=-np.inf,  # The noise that the test box finds must be the build's own.
                leak_db=earmould.leak_db,
            )
        return EarAcoustics(
            rest_path=paths[0],
            near_paths=paths[1:],
            room=self._room_at(ear, rate_hz),
            ambient_db_spl=self._settings.room_noise_db_spl,
            leak_db=earmould.leak_db,
            leak_below_hz=earmould.leak_below_hz,
            shading=earmoulds.shading(ear, rate_hz),
        )

    def for_take(self, earmould: Earmould, ear: Ear, rate_hz: int, seed: int) -> EarAcoustics:
        """Return one take's acoustics. The earmould's seat varies between runs, and less between takes."""
        if earmould is SEALED:
            return self.nominal(earmould, ear, rate_hz)
        seat_db = self._night_and_take(seed, f"seat {ear}", _SEAT_DB)
        closeness_db = self._draw(seed, f"closeness {ear}", _CLOSENESS_DB, len(OBSTACLES))
        acoustics = self.nominal(earmould, ear, rate_hz, 1 + _RESONANCE_SHARE_PER_DB * seat_db)
        return replace(
            acoustics,
            rest_path=acoustics.rest_path * 10 ** (seat_db / 20),
            near_paths=acoustics.near_paths * 10 ** ((seat_db + closeness_db[:, None]) / 20),
            leak_db=acoustics.leak_db + seat_db,
            ambient_db_spl=acoustics.ambient_db_spl + self._night_and_take(seed, "noise", _ROOM_NOISE_DB),
        )

    def drift_ppm(self, earmould: Earmould, seed: int) -> float:
        """Return how much faster the recorder's clock runs than the loudspeaker's."""
        return 0 if earmould is SEALED else float(self._draw(seating_of(seed), "drift", _DRIFT_PPM)[0])

    def as_made(self, movement: Movement, seed: int) -> Movement:
        """Return the movement with a real hand's timing."""
        start, travel, hold = self._draw(seed, f"movement {movement.start_s:.3f}", 1, 3).tolist()
        timing = {
            "start_s": movement.start_s + _START_S * start,
            "travel_s": movement.travel_s * (1 + _DURATION_SHARE * travel),
            "hold_s": max(movement.hold_s + _START_S * hold, 0),
        }
        return movement.model_copy(update=timing)

    def _draw(self, seed: int, what: str, reach: float, count: int = 1) -> np.ndarray:
        rng = np.random.default_rng([seed, *what.encode()])
        return rng.uniform(-1, 1, count) * reach * self._settings.variation

    def _night_and_take(self, seed: int, what: str, reach: dict[str, float]) -> float:
        night = self._draw(seating_of(seed), f"night {what}", reach["night"])
        return float((night + self._draw(seed, what, reach["take"]))[0])

    def _make_room(self, ear: Ear, rate_hz: int) -> np.ndarray:
        if not self.room:
            return standard_room(0, rate_hz)  # The loudspeaker is straight ahead, in a symmetric booth.
        room = Audio(np.pad(_of_ear(self.room, ear), (0, 256)), self.room.rate_hz)  # Resampling rings on.
        return _calibrated(room.resampled(rate_hz))


def _calibrated(room: Audio) -> np.ndarray:
    """Scale a room so that pink noise arrives at the level asked for, as a rig's calibration does."""
    size = max(room.length, 4096)
    hz, power = np.fft.rfftfreq(size, 1 / room.rate_hz), np.abs(np.fft.rfft(room.samples[:, 0], size)) ** 2
    inside = (NOISE_HZ[0] <= hz) & (hz <= NOISE_HZ[1])
    return room.samples[:, 0] / np.sqrt(np.average(power[inside], weights=1 / hz[inside]))


def _of_ear(response: Audio, ear: Ear) -> np.ndarray:
    return response.samples[:, min(EARS.index(ear), response.channels - 1)]


def _read_response(path: Path) -> Audio:
    file = open_audio(path)
    if file.channels > len(EARS):
        raise HearingAidError(f"{path}: has {file.channels} channels. Save one, or left and right.")
    if file.length > _LONGEST_FILE_S * file.rate_hz:
        raise HearingAidError(f"{path}: lasts over {_LONGEST_FILE_S} s, so it is no impulse response.")
    samples = file.read(0, file.length)
    if not samples.any(axis=0).all():
        raise HearingAidError(f"{path}: has a silent channel. Save the impulse response again.")
    return Audio(samples, file.rate_hz)


def _cut(response: Audio, longest_s: float, path: Path, remedy: str) -> Audio:
    kept, rest = np.split(response.samples, [round(longest_s * response.rate_hz)])
    if (np.square(rest).sum(axis=0) > 0.01 * np.square(kept).sum(axis=0)).any():
        raise HearingAidError(f"{path}: over 1% of its energy comes after {longest_s:g} s. {remedy}")
    return Audio(kept, response.rate_hz)


def _read_path(path: Path) -> Audio:
    remedy = "A feedback path is shorter: cut off the sound card's latency and the noise at the end."
    return _cut(_read_response(path), LONGEST_PATH_S, path, remedy)


def _read_room(path: Path) -> Audio:
    """Read a room from its direct sound on. The time before it would count as the aid's delay."""
    room = _read_response(path)
    size = np.abs(room.samples).max(axis=1)
    start = max(int(np.argmax(size > 0.3 * size.max())) - round(_BEFORE_DIRECT_S * room.rate_hz), 0)
    remedy = "Give the room's impulse response, not a recording or a sweep."
    return _cut(Audio(room.samples[start:], room.rate_hz), LONGEST_ROOM_S, path, remedy)
