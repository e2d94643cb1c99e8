"""Cuts a part out of a track, and the matching part out of its reference."""

from functools import lru_cache
from pathlib import Path

from hearing_aid.alignment import Alignment, align
from hearing_aid.audio import Audio, Sound, open_audio
from hearing_aid.audio.spectra import read_padded
from hearing_aid.review.subject import Track


def heard(track: Track, start_s: float, end_s: float) -> Audio:
    return _cut(open_audio(track.audio, [track.channel]), start_s, end_s)


def played(track: Track, start_s: float, end_s: float) -> Audio | None:
    """Return what was played while the track recorded this part, if the track has a reference."""
    if track.reference is None:
        return None
    lag_s = _alignment(track.audio, track.sha256, track.reference).lag_at(start_s)
    return _cut(open_audio(track.reference), start_s - lag_s, end_s - lag_s).mono()


@lru_cache(maxsize=1024)
def _alignment(recording: Path, sha256: str, reference: Path) -> Alignment:
    """The hash keeps the cache from answering for a file that has since changed."""
    return max(align(open_audio(recording), open_audio(reference)), key=lambda one: one.confidence)


def _cut(sound: Sound, start_s: float, end_s: float) -> Audio:
    start, stop = (round(at_s * sound.rate_hz) for at_s in (start_s, end_s))
    return Audio(read_padded(sound, start, stop).T, sound.rate_hz)
