"""The way of a stimulus from the loudspeaker to the outside of an ear."""

import threading

import numpy as np
import soxr
from scipy.signal import lfilter, oaconvolve

from hearing_aid.audio import Audio
from hearing_aid.simulator.acoustics import EarAcoustics


def ways_to_ear(acoustics: EarAcoustics, rate_hz: int) -> np.ndarray:
    """Return the responses from the loudspeaker to the microphone, and through the earmould at 0 dB."""
    pole = np.exp(-2 * np.pi * acoustics.leak_below_hz / rate_hz)
    room = np.pad(acoustics.room, (0, round(2 * rate_hz / acoustics.leak_below_hz)))
    return np.array([room, lfilter([1 - pole], [1, -pole], room)], dtype=np.float32)


def through_room(sound: np.ndarray, acoustics: EarAcoustics, rate_hz: int) -> np.ndarray:
    """Return the loudspeaker's sound as it arrives by each of `ways_to_ear`, shaped (2, samples)."""
    return oaconvolve(sound[None], ways_to_ear(acoustics, rate_hz), axes=1)[:, : len(sound)]


class Loudspeaker:
    """It keeps what its last stimulus gave, which serves all repeats and often both ears."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stimulus = np.zeros(0)
        self._arrived: dict[tuple[object, ...], np.ndarray] = {}

    def play(self, stimulus: Audio, acoustics: EarAcoustics, rate_hz: int, drift_ppm: float) -> np.ndarray:
        """Return what `through_room` gives, at the aid's rate and by the recorder's clock."""
        way = stimulus.rate_hz, rate_hz, drift_ppm, acoustics.leak_below_hz, acoustics.room.tobytes()
        with self._lock:
            if len(self._arrived) > 2 or not np.array_equal(self._stimulus, stimulus.samples):
                self._stimulus, self._arrived = stimulus.samples.copy(), {}
            if way not in self._arrived:
                sound = soxr.resample(
                    stimulus.samples[:, 0], stimulus.rate_hz, rate_hz * (1 + drift_ppm * 1e-6)
                )
                missing = max(round(stimulus.duration_s * rate_hz) - len(sound), 0)
                self._arrived[way] = through_room(np.pad(sound, (0, missing)), acoustics, rate_hz)
            return self._arrived[way]
