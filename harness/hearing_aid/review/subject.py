"""What a review is about: recordings, and the events that the detector marked in them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hearing_aid.audio import open_audio
from hearing_aid.audio.events import EARS, Ear, Event
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256, text_sha256
from hearing_aid.labelled import Recording
from hearing_aid.records.folder import take_stem, verified
from hearing_aid.records.run import ItemRecord, RunRecord, TakeRecord


@dataclass(frozen=True, eq=False)
class Track:
    """One ear of one recording. The ear of a mono recording is None."""

    recording: str
    ear: Ear | None
    audio: Path
    sha256: str
    channel: int
    reference: Path | None
    source: str
    """Tracks of one source hold the same programme, and stay on one side of a training split."""
    programme_s: tuple[float, float]
    duration_s: float
    events: tuple[Event, ...]
    failed_kinds: frozenset[str] = frozenset()
    """The artefacts for which this ear failed a gate."""


@dataclass(frozen=True)
class Subject:
    name: str
    tracks: Sequence[Track]
    run: RunRecord | None = None
    left_out: int = 0
    """The number of recordings that have no audio or no annotation."""

    def __post_init__(self) -> None:
        if not self.tracks:
            raise HearingAidError(
                f"{self.name}: has nothing to review. Name a run whose valid takes still have their audio, "
                "or recordings with the --labels that `hearing-aid annotate` wrote for them."
            )

    @property
    def simulated(self) -> bool:
        return bool(self.run and self.run.simulated)

    @cached_property
    def sha256(self) -> str:
        """Identifies the audio and the events, wherever they are moved to."""
        return text_sha256(
            *sorted(
                text_sha256(one.recording, one.ear, one.channel, one.sha256, *map(_place, one.events))
                for one in self.tracks
            )
        )


def _place(event: Event) -> str:
    return f"{event.kind} {event.start_s:.4f} {event.end_s:.4f}"


def _in_ear(events: Iterable[Event], ear: Ear | None) -> tuple[Event, ...]:
    """An event that names no ear counts in each, as it does for the gates."""
    return tuple(replace(event, ear=ear) for event in events if ear is None or event.ear in (ear, None))


def run_subject(run: RunRecord, folder: Path) -> Subject:
    """Return the valid takes of a run that still have their audio."""
    valid = [(item, take) for item in run.items for take in item.takes if not take.problems]
    each = [_take_tracks(run, item, take, folder) for item, take in valid]
    tracks = [track for tracks in each for track in tracks]
    return Subject(f"run {run.id}", tracks, run, each.count([]))


def _take_tracks(run: RunRecord, item: ItemRecord, take: TakeRecord, folder: Path) -> list[Track]:
    if not (take.recording and (folder / take.recording.path).exists()):
        return []
    audio = verified(folder, take.recording)
    reference = verified(folder, take.reference) if take.reference else None
    pooled = [one for one in run.items if one.kind == "pooled" and one.fitting == item.fitting]
    failed = [gate for one in (item, *pooled) for gate in one.gates if gate.outcome == "failed"]
    lag_s = max(take.alignment.values(), key=lambda one: one.confidence).lag_s if take.alignment else 0
    start_s, end_s = (min(max(at_s + lag_s, 0), take.duration_s) for at_s in take.programme_s)
    return [
        Track(
            recording=take_stem(item.name, take).partition("/")[2],
            ear=ear,
            audio=audio,
            sha256=take.recording.sha256,
            channel=channel,
            reference=reference,
            source=item.conditions.stimulus_sha256 if item.conditions else item.name,
            programme_s=(start_s, end_s),
            duration_s=take.duration_s,
            events=_in_ear(take.events, ear),
            failed_kinds=frozenset(gate.gate for gate in failed if gate.ear in (ear, None)),
        )
        for channel, ear in enumerate(take.channels)
    ]


class Marked(NamedTuple):
    events: Sequence[Event]
    channels: Sequence[int] | None = None
    """The file's channels that the detector took as the ears. With None, it took them all."""


def folder_subject(
    name: str, recordings: Sequence[Recording], annotated: Callable[[Recording], Marked | None]
) -> Subject:
    """Return the recordings for which `annotated` gives the detector's events."""
    each = [_recording_tracks(one, found) if (found := annotated(one)) else [] for one in recordings]
    return Subject(name, [track for tracks in each for track in tracks], left_out=each.count([]))


def _recording_tracks(recording: Recording, marked: Marked) -> list[Track]:
    sound = open_audio(recording.audio, marked.channels) if marked.channels else recording.sound
    duration_s = sound.length / sound.rate_hz
    if any(event.start_s >= duration_s for event in marked.events):
        raise HearingAidError(f"{recording.audio}: ends before its events do. Annotate it again.")
    ears: Sequence[Ear | None] = EARS if sound.channels == len(EARS) else (None,)
    sha256 = file_sha256(recording.audio)
    return [
        Track(
            recording=recording.name,
            ear=ear,
            audio=recording.audio,
            sha256=sha256,
            channel=channel,
            reference=recording.reference,
            source=recording.source,
            programme_s=(0, duration_s),
            duration_s=duration_s,
            events=_in_ear(marked.events, ear),
        )
        for channel, ear in zip(sound.chosen_channels, ears, strict=True)
    ]
