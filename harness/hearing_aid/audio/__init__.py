"""Sound in memory and on disk. Samples are float32, shaped (samples, channels)."""

import hashlib
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import soundfile
import soxr

from hearing_aid.audio.headers import ends_early, holds_more
from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing

REFERENCE_PA = 20e-6
RATES_HZ = (8000, 384_000)
LONGEST_H = 48
AUDIO_SUFFIXES = frozenset(
    {f".{name.lower()}" for name in soundfile.available_formats() if name != "RAW"}
    | {".aif", ".aifc", ".bwf", ".oga", ".opus", ".wave"}
)
_OTHER_MEDIA = re.compile(
    r"\.(3gp|aac|ac3|alac|amr|ape|asf|avi|dff|dsf|m4[abv]|mk[av]|mov|mp4|mpe?g|mts|pcm|raw|spx|webm|wm[av]|wv)"
)
# libsndfile takes UTF-16 text for MP3, and reads MATLAB's files whatever they hold.
_NEVER_AUDIO_SUFFIXES = frozenset([".csv", ".json", ".log", ".mat", ".md", ".toml", ".tsv", ".txt", ".xml"])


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

    def mono(self) -> Audio:
        return Audio(self.samples.mean(axis=1), self.rate_hz)

    def resampled(self, rate_hz: int) -> Audio:
        if rate_hz == self.rate_hz:
            return self
        return Audio(soxr.resample(self.samples, self.rate_hz, rate_hz), rate_hz)

    def at_level(self, level_db_spl: float) -> Audio:
        """Return the same sound in pascal, with this RMS level."""
        return Audio(self.samples * (pascal(level_db_spl) / rms(self.samples)), self.rate_hz)

    def sha256(self) -> str:
        """Return a hash of the samples, since equal samples can give files with different bytes."""
        digest = hashlib.sha256(f"{self.rate_hz} {self.channels} ".encode())
        digest.update(np.ascontiguousarray(self.samples).data)
        return digest.hexdigest()


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples), dtype=np.float64)))


def pascal(level_db_spl: float) -> float:
    return REFERENCE_PA * 10 ** (level_db_spl / 20)


@dataclass(frozen=True)
class AudioFile:
    """A sound on disk. Reading it raises an error at samples that are missing or not finite."""

    path: Path
    rate_hz: int
    length: int
    chosen_channels: tuple[int, ...]
    subtype: str

    @property
    def channels(self) -> int:
        return len(self.chosen_channels)

    def read(self, start: int, stop: int) -> np.ndarray:
        samples = self._decode(start, stop)
        if not self.subtype.startswith("PCM") and not np.abs(samples).max(initial=0) < 1e12:
            at_s = (max(start, 0) + (np.abs(samples) < 1e12).all(axis=1).argmin()) / self.rate_hz
            raise HearingAidError(f"{self.path}: has non-finite samples at {at_s:.2f} s. Record it again.")
        return samples

    def _decode(self, start: int, stop: int) -> np.ndarray:
        start, stop = np.clip([start, max(start, stop)], 0, self.length).tolist()
        # numpy converts integers several times as fast as libsndfile.
        dtype, scale = {"PCM_16": ("int16", 2**-15), "PCM_24": ("int32", 2**-31)}.get(
            self.subtype, ("float32", 1)
        )
        with _opened(self.path) as file:
            if start < stop:
                file.seek(start)
            samples = file.read(stop - start, dtype, always_2d=True)
        if len(samples) < stop - start:
            raise _truncated(self.path)
        if self.chosen_channels != tuple(range(samples.shape[1])):
            samples = samples[:, self.chosen_channels]
        return samples if scale == 1 else np.multiply(samples, np.float32(scale), dtype=np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    if not path.is_file():
        raise HearingAidError(f"{path}: no such file")
    suffix = path.suffix.lower()
    unread = HearingAidError(f"{path}: {suffix} is not a format that is read. Convert it to WAV or FLAC.")
    if suffix == ".raw":  # soundfile would ask for the rate and the channels
        raise unread
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except soundfile.LibsndfileError as error:
        if _OTHER_MEDIA.fullmatch(suffix):
            raise unread from error
        raise HearingAidError(
            f"{path}: cannot be read as audio ({error.error_string.strip()}). It may be truncated or "
            "damaged: copy it again, or save it as WAV or FLAC."
        ) from error


def _truncated(path: Path) -> HearingAidError:
    return HearingAidError(f"{path}: the file is truncated, so its end is missing. Copy or record it again.")


def audio_kind(path: Path) -> Literal["readable", "unreadable", "other"]:
    """Tell audio that can be read, under any suffix, from audio or video that cannot, and from other files.

    A file that is damaged further on than its header is "readable" here, and `open_audio` refuses it.
    """
    suffix = path.suffix.lower()
    if suffix in _NEVER_AUDIO_SUFFIXES:
        return "other"
    try:
        with _opened(path):
            return "readable"
    except HearingAidError:
        return "unreadable" if suffix in AUDIO_SUFFIXES or _OTHER_MEDIA.fullmatch(suffix) else "other"


def open_audio(path: Path, channels: Sequence[int] | None = None) -> AudioFile:
    """Check a file's header. `channels` counts from 0; by default all are read."""
    with _opened(path) as file:
        if ends_early(path, file):
            raise _truncated(path)
        if holds_more(path):
            raise HearingAidError(
                f"{path}: its header says {file.frames / file.samplerate:.2f} s, but more sound follows. The "
                "recorder may have lost power. Repair the header, as with `sox --ignore-length OLD NEW`."
            )
        if not RATES_HZ[0] <= file.samplerate <= RATES_HZ[1]:
            raise HearingAidError(
                f"{path}: its rate is {file.samplerate} Hz. Resample it to between 8 and 384 kHz."
            )
        if file.frames > LONGEST_H * 3600 * file.samplerate:
            raise HearingAidError(f"{path}: lasts over {LONGEST_H} hours. Split it.")
        if channels and max(channels) >= file.channels:
            raise HearingAidError(f"{path}: has no channel {max(channels) + 1}, only {file.channels} in all.")
        return AudioFile(
            path, file.samplerate, file.frames, tuple(channels or range(file.channels)), file.subtype
        )


def read_audio(path: Path) -> Audio:
    """Read a whole file. Samples that are not finite are left for the caller to judge."""
    file = open_audio(path)
    return Audio(file._decode(0, file.length), file.rate_hz)


def write_audio(path: Path, audio: Audio) -> None:
    """Write float WAV or 24-bit FLAC, by the suffix. FLAC clips at full scale and cannot hold NaN."""
    container, subtype = ("FLAC", "PCM_24") if path.suffix == ".flac" else ("WAV", "FLOAT")
    encoded = io.BytesIO()  # libsndfile can lose a disk error when it closes a file
    soundfile.write(encoded, audio.samples, audio.rate_hz, subtype, format=container)
    with replacing(path) as partial:
        partial.write_bytes(encoded.getbuffer())
