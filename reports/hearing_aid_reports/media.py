"""Spectrogram images and listening copies of a run's audio.

A page opened from a file may not process audio: it can neither pick one ear nor raise the level. So each
ear gets a small file of its own, at a safe level.
"""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from hearing_aid.audio import Audio, pascal, read_audio
from hearing_aid.audio.events import Event, frame_count
from hearing_aid.audio.spectra import BIN_HZ, power_spectrogram, read_padded
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256
from hearing_aid.records.folder import verified
from hearing_aid.records.run import StoredFile

MEDIA_FOLDER = "report-media"
LOUDEST_DB_FS = -16
QUIET_DB_SPL = 50
"""Anything quieter is not raised to the full level: silence should sound like silence."""
FLAC_BLOCK = 1152
MOST_COLUMNS = 1600
RANGE_DB = 60
USUAL_TOP_HZ = 10_000
LEVEL_SHADES = ((255, 255, 255), (205, 220, 236), (104, 143, 188), (33, 64, 116), (4, 10, 28))


@dataclass(frozen=True)
class Source:
    """A stored file, and what the page needs of it. Files with the same content share their copies."""

    path: str = field(compare=False, repr=False)
    sha256: str
    full_scale_pa: tuple[float, ...]
    spectrogram_to_hz: float | None = None


@dataclass(frozen=True)
class Media:
    """The addresses are relative to the page, and there is one for each channel."""

    sounds: list[str]
    images: list[str]
    full_scale_pa: float
    """This is the listening copies' full scale. It gives two recordings their true difference in level."""


def write_media(sources: set[Source], run_folder: Path, page_folder: Path) -> dict[Source, Media]:
    """Sources whose audio has been pruned, has changed or cannot be read are left out."""
    with ThreadPoolExecutor(2) as pool:
        written = pool.map(lambda source: (source, _write(source, run_folder, page_folder)), sources)
        return {source: media for source, media in written if media}


def _write(source: Source, run_folder: Path, page_folder: Path) -> Media | None:
    try:
        audio = read_audio(verified(run_folder, StoredFile(path=source.path, sha256=source.sha256)))
    except HearingAidError:
        return None
    if audio.length < FLAC_BLOCK or audio.channels != len(source.full_scale_pa):
        return None
    np.nan_to_num(audio.samples, copy=False, posinf=0, neginf=0)
    audio.samples[:] *= np.array(source.full_scale_pa, dtype=np.float32)
    return write_copies(audio, page_folder, text_sha256(source)[:16], source.spectrogram_to_hz)


def top_hz(events: Iterable[Event]) -> float:
    """Return the highest frequency that a spectrogram with these events must show."""
    highest_hz = max((event.high_hz or 0 for event in events), default=0)
    return USUAL_TOP_HZ if highest_hz <= 1.02 * USUAL_TOP_HZ else 2 * USUAL_TOP_HZ


def write_copies(audio: Audio, page_folder: Path, name: str, spectrogram_to_hz: float | None) -> Media:
    """Write a listening copy of each channel of `audio`, which is in pascal, and a spectrogram if asked."""
    stem = f"{MEDIA_FOLDER}/{name}"
    (page_folder / MEDIA_FOLDER).mkdir(parents=True, exist_ok=True)

    channels, full_scale_pa = listening_copy(audio)
    sounds = [f"{stem}-{index}.flac" for index in range(len(channels))]
    for address, samples in zip(sounds, channels, strict=True):
        soundfile.write(page_folder / address, samples, audio.rate_hz, compression_level=0)
    pictures = spectrograms(audio, spectrogram_to_hz) if spectrogram_to_hz else []
    images = [f"{stem}-{index}.jpg" for index in range(len(pictures))]
    for address, picture in zip(images, pictures, strict=True):
        picture.save(page_folder / address, quality=60)
    return Media(sounds, images, full_scale_pa)


def listening_copy(audio: Audio) -> tuple[np.ndarray, float]:
    """Return 16-bit samples shaped (channels, samples), and their full scale. Both ears get the same gain."""
    blocks = read_padded(audio, 0, audio.length + -audio.length % FLAC_BLOCK)
    blocks = blocks.reshape(audio.channels, -1, FLAC_BLOCK)
    loudest_pa = max(_block_rms(blocks).max(), pascal(QUIET_DB_SPL))
    full_scale_pa = float(max(loudest_pa * 10 ** (-LOUDEST_DB_FS / 20), 1.2 * np.abs(blocks).max()))
    blocks *= 32767 / full_scale_pa
    # FLAC stores no low bits that are zero throughout a block. Rounding to 35 dB under each block's treble
    # halves the file, and is twenty times as quick as Vorbis or MP3.
    step = 2 ** np.floor(np.log2(np.maximum(_block_rms(np.diff(blocks)) / 16, 1)))[..., None]
    blocks /= step
    samples = np.rint(blocks, out=blocks).astype(np.int16) * step.astype(np.int16)
    return samples.reshape(audio.channels, -1)[:, : audio.length], full_scale_pa


def _block_rms(blocks: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(blocks, blocks) / blocks.shape[-1])


def palette(shades: Sequence[tuple[int, int, int]]) -> np.ndarray:
    """Return 256 colours that pass through these shades, shaped (256, 3)."""
    places = np.linspace(0, len(shades) - 1, 256)
    return np.array(
        [np.interp(places, range(len(shades)), part) for part in np.transpose(shades)], np.uint8
    ).T


def spectrograms(audio: Audio, to_hz: float) -> list[Image.Image]:
    """Return one image a channel, on one scale. A column is the peak of its frames, so short howls show."""
    frames = frame_count(audio.duration_s)
    per_column = math.ceil(frames / MOST_COLUMNS)
    chunk = per_column * max(1024 // per_column, 1)
    columns = []
    for first in range(0, frames, chunk):
        count = min(chunk, math.ceil((frames - first) / per_column) * per_column)
        power = power_spectrogram(audio, first, count, round(to_hz / BIN_HZ) + 1)
        columns.append(power.reshape(audio.channels, -1, per_column, power.shape[2]).max(axis=2))
    level_db = 10 * np.log10(np.concatenate(columns, axis=1) + 1e-20)
    top_db = max(np.quantile(level_db[:, ::4], 0.999), -150)
    shades = np.clip((level_db - top_db + RANGE_DB) * (255 / RANGE_DB), 0, 255).astype(np.uint8)
    images = [Image.fromarray(channel.T[::-1]) for channel in shades]
    for image in images:
        image.putpalette(palette(LEVEL_SHADES).tobytes())
    return [image.convert("RGB") for image in images]
