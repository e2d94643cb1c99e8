"""Whether an audio file holds as much sound as its header says. libsndfile accepts more, and less."""

import re
from pathlib import Path
from typing import BinaryIO

import soundfile

_NEGLIGIBLE_BYTES = 64
_PADDING_BYTES = {"FLAC": 8192, "MP3": 8192, "OGG": 8192}
_HOLDS_SOUND = (b"RIFF", b"RF64", b"FORM", b"caff", b".snd", b"data", b"SSND")


def ends_early(path: Path, sound: soundfile.SoundFile) -> bool:
    """Return True if the file was cut short, which libsndfile says only in its log."""
    log, size = sound.extra_info, path.stat().st_size
    found = re.findall(r"(?i)(?:data|ssnd|riff|riff size|data size) *: (\d+) \(should be (\d+)\)", log)
    # A recorder that wrote to a pipe could not know the length, and put about 2 or 4 GiB.
    known = [(int(one), int(held)) for one, held in found if round(int(one) / 2**20) not in (2048, 4096)]
    counts_header = any(stated == size for stated, _ in known)  # as sound, which some programs do
    if not counts_header and any(stated - held > _NEGLIGIBLE_BYTES for stated, held in known):
        return True
    return sound.frames == 2**63 - 1 or "lacks an end-of-stream" in log or "Junk after the last page" in log


def holds_more(path: Path) -> bool:
    """Return True if the stated sound is followed by more than tags and padding.

    A recorder that loses power leaves such a file, and so does joining files byte by byte.
    """
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        if not sound.seekable():
            return False
        sound.seek(max(sound.frames - 1, 0))
        sound.read(1)
        end, spare = file.tell(), _PADDING_BYTES.get(sound.format, 1024)
        return not any(_only_tags(file, end + pad, path.stat().st_size - spare) for pad in range(4))


def _only_tags(file: BinaryIO, start: int, stop: int) -> bool:
    while start < stop:
        file.seek(start)
        head = file.read(12)
        if head.startswith((b"ID3", b"APETAGEX", b"LYRICS")):
            return True
        if not re.match(rb"[ -~]{4}", head) or head.startswith(_HOLDS_SOUND):
            return not any(head) and not any(
                block.strip(b"\0") for block in iter(lambda: file.read(1 << 20), b"")
            )
        # A chunk's size is written as in WAV, AIFF or CAF. Read in the wrong way, it is far too large or 0.
        sizes = [(int.from_bytes(head[4:8], order), 8) for order in ("little", "big")]
        sizes.append((int.from_bytes(head[4:12]), 12))
        whole = file.seek(0, 2)
        fitting = [size + size % 2 + own for size, own in sizes if start + size <= whole]
        if not fitting:
            return False
        start += min(fitting) if any(head[4:8]) else max(fitting)
    return True
