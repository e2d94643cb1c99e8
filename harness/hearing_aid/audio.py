"""Sound in memory and on disk. Samples are float32, shaped (samples, channels)."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile
import soxr

from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing

REFERENCE_PA = 20e-6
AUDIO_SUFFIXES = frozenset(
    {f".{name.lower()}" for name in soundfile.available_formats() if name != "RAW"}
    | {".aif", ".oga", ".opus"}
)


class Sound(Protocol):
    """Audio that is read piece by piece, so that its length does not decide the memory needed."""

    @property
    def rate_hz(self) -> int: ...
    @property
    def length(self) -> int: ...
    @property
    def channels(self) -> int: ...
    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples `start` to `stop`, cut short at the ends of the sound."""


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray
    rate_hz: int

    def __post_init__(self) -> None:
        samples = np.asarray(self.samples, dtype=np.float32)
        object.__setattr__(self, "samples", samples[:, None] if samples.ndim == 1 else samples)

    @property
    def length(self) -> int:
        return len(self.samples)

    @property
    def channels(self) -> int:
        return self.samples.shape[1]

    @property
    def duration_s(self) -> float:
        return self.length / self.rate_hz

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.samples[max(start, 0) : max(stop, 0)]

    def mono(self) -> "Audio":
        return Audio(self.samples.mean(axis=1), self.rate_hz)

    def resampled(self, rate_hz: int) -> "Audio":
        if rate_hz == self.rate_hz:
            return self
        return Audio(soxr.resample(self.samples, self.rate_hz, rate_hz), rate_hz)

    def at_level(self, level_db_spl: float) -> "Audio":
        """The same sound in pascal, with this RMS level."""
        return Audio(self.samples * (pascal(level_db_spl) / rms(self.samples)), self.rate_hz)

    def sha256(self) -> str:
        """A hash of the content: equal samples can give files with different bytes."""
        digest = hashlib.sha256(f"{self.rate_hz} {self.channels} ".encode())
        digest.update(np.ascontiguousarray(self.samples).data)
        return digest.hexdigest()


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples), dtype=np.float64)))


def pascal(level_db_spl: float) -> float:
    return REFERENCE_PA * 10 ** (level_db_spl / 20)


def read_audio(path: Path) -> Audio:
    try:
        samples, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise HearingAidError(f"{path}: cannot be read as audio ({error.error_string})") from error
    return Audio(samples, rate_hz)


def write_audio(path: Path, audio: Audio) -> None:
    """Write float WAV or 24-bit FLAC, by the suffix. FLAC clips at full scale and cannot hold NaN."""
    container, subtype = ("FLAC", "PCM_24") if path.suffix == ".flac" else ("WAV", "FLOAT")
    with replacing(path) as partial:
        soundfile.write(partial, audio.samples, audio.rate_hz, subtype, format=container)
