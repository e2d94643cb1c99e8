"""Folders of recordings: NAME.wav, its reference NAME.ref.wav, and labels NAME.txt or NAME.ANNOTATOR.txt."""

import itertools
import logging
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from hearing_aid.audio import AUDIO_SUFFIXES, Audio, AudioFile, audio_kind, open_audio
from hearing_aid.audio.events import EARS, KINDS, SHORTEST_S, Event, Kind, frame_count
from hearing_aid.errors import HearingAidError
from hearing_aid.files.schema import Schema
from hearing_aid.labelled import metrics
from hearing_aid.labels import read_labels, read_unknown

SOURCE_MARK = "__"
"""Recordings named SOURCE__anything were made from the same programme material."""
OVERHANG_S = 0.5
"""How far a label may have been dragged past the end of its audio."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    name: str
    """The path below the folder that was given, with forward slashes and no extension."""
    audio: Path
    reference: Path | None = None
    label_files: tuple[Path, ...] = ()

    @cached_property
    def sound(self) -> AudioFile:
        sound = open_audio(self.audio)
        if sound.channels > len(EARS):
            raise HearingAidError(
                f"{self.audio}: has {sound.channels} channels. Save left and right as a file of their own, "
                f"and any reference as {self.audio.stem}.ref{self.audio.suffix}."
            )
        return sound

    @property
    def duration_s(self) -> float:
        return self.sound.length / self.sound.rate_hz

    @property
    def frames(self) -> int:
        return frame_count(self.duration_s)

    @cached_property
    def source(self) -> str:
        """What was played. Recordings of one source must stay on one side of a split."""
        source, mark, _ = self.audio.stem.partition(SOURCE_MARK)
        if mark or self.reference is None:
            return source.casefold()
        played = open_audio(self.reference)
        return Audio(played.read(0, 60 * played.rate_hz), played.rate_hz).sha256()

    @cached_property
    def annotations(self) -> dict[str, list[Event]]:
        """Each annotator's labels. The author of NAME.txt is called ""."""
        return {
            path.stem[len(self.audio.stem) + 1 :].casefold(): self.read_labels(path)
            for path in self.label_files
        }

    @cached_property
    def unknown_kinds(self) -> frozenset[Kind]:
        """The artefacts that no annotator has labelled. They count neither as present nor as absent."""
        return frozenset(KINDS).intersection(*map(read_unknown, self.label_files))

    def events(self) -> list[Event] | None:
        """Return the union of all annotators' labels, or None if nobody has reviewed the recording."""
        return union(itertools.chain(*self.annotations.values())) if self.label_files else None

    def read_labels(self, path: Path) -> list[Event]:
        """Read a label file and check it against this audio. A point label becomes the shortest event."""
        events = read_labels(path)
        for event in events:
            if event.start_s > self.duration_s or not 0 <= event.end_s <= self.duration_s + OVERHANG_S:
                raise HearingAidError(
                    f"{path}: the label from {event.start_s:g} to {event.end_s:g} s lies outside "
                    f"{self.audio.name}, which lasts {self.duration_s:.2f} s. Check that the labels belong "
                    "to this recording and are in seconds, and that the audio is whole."
                )
        return [e if e.duration_s else replace(e, end_s=e.start_s + SHORTEST_S) for e in events]


def union(events: Iterable[Event]) -> list[Event]:
    """Join overlapping events of the same artefact and ear."""
    events = sorted(events, key=lambda event: event.start_s)
    merged = []
    for key in itertools.product(KINDS, (*EARS, None)):
        track: list[Event] = []
        for event in (event for event in events if (event.kind, event.ear) == key):
            if track and event.start_s <= track[-1].end_s:
                track[-1] = Event(*key, track[-1].start_s, max(track[-1].end_s, event.end_s))
            else:
                track.append(event)
        merged += track
    return sorted(merged, key=lambda event: event.start_s)


def find_recordings(paths: Iterable[Path]) -> list[Recording]:
    """Return the recordings in these files and folders, at any depth. No audio or labels are read yet."""
    found: dict[Path, tuple[Path, Recording]] = {}
    listed: dict[Path, dict[str, Recording]] = {}
    paths = list(paths)
    for path in paths:
        root = path if path.is_dir() else path.parent
        for recording in _below(path) if path.is_dir() else _named_by(path, listed):
            name = recording.audio.relative_to(root).with_suffix("").as_posix()
            found.setdefault(recording.audio.resolve(), (root, replace(recording, name=name)))
    if not found:
        raise HearingAidError(
            f"no recordings in {', '.join(map(str, paths))}. Expected audio files such as NAME.wav "
            "(NAME.ref.wav is a reference, not a recording)."
        )
    recordings = [recording for _, recording in found.values()]
    if _clash(recordings):
        recordings = [replace(r, name=f"{root.resolve().name}/{r.name}") for root, r in found.values()]
    if clash := _clash(recordings):
        raise HearingAidError(f"{clash[0].audio} and {clash[1].audio} have the same name. Rename one.")
    return recordings


def _clash(recordings: Sequence[Recording]) -> list[Recording]:
    name, count = Counter(recording.name.casefold() for recording in recordings).most_common(1)[0]
    return [recording for recording in recordings if recording.name.casefold() == name] if count > 1 else []


def _below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Recording]:
    if folder.resolve() in above:  # a link that leads back up
        return
    yield from _in_folder(folder, whole=True).values()
    for child in _visible(folder):
        if child.is_dir():
            yield from _below(child, (*above, folder.resolve()))


def _named_by(path: Path, listed: dict[Path, dict[str, Recording]]) -> list[Recording]:
    """Return the recording in this file. References and labels give none, since `folder/*` names them too."""
    if not path.exists():
        raise HearingAidError(f"{path}: no such file or folder")
    if path.parent not in listed:
        listed[path.parent] = _in_folder(path.parent, whole=False)
    recording = listed[path.parent].get(path.name.casefold())
    return [recording] if recording else []


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _audio_by_stem(files: list[Path]) -> dict[str, list[Path]]:
    """Group the audio files by name. An unreadable one is listed too, unless it has been converted."""
    audio, unreadable = defaultdict(list), {}
    for path in files:
        kind = "readable" if path.suffix.lower() in AUDIO_SUFFIXES else audio_kind(path)
        if kind == "readable":
            audio[path.stem.casefold()].append(path)
        elif kind == "unreadable":
            unreadable[path.stem.casefold()] = [path]
    return dict(sorted((unreadable | audio).items(), key=lambda entry: entry[1]))


def _in_folder(folder: Path, whole: bool) -> dict[str, Recording]:
    """Return the recordings of one folder, by file name. Names match in any letter case, as on Windows."""
    files = [path for path in _visible(folder) if not path.is_dir()]
    audio = _audio_by_stem(files)
    labels = defaultdict(list)
    for path in files:
        if path.suffix.lower() == ".txt":
            stem = path.stem.casefold()
            owner = stem if stem in audio or stem.endswith(".ref") else stem.rpartition(".")[0]
            labels[owner].append(path)
            if whole and audio and owner not in audio and not stem.startswith(("readme", "licen")):
                log.warning("%s: left out, since no recording beside it has that name", path)
    recordings = {}
    for stem in (stem for stem in audio if not stem.endswith(".ref")):
        reference, *others = audio.get(f"{stem}.ref", [None])
        if others:
            raise HearingAidError(f"{reference} and {others[0]} are references of one recording. Keep one.")
        for path in audio[stem]:
            recordings[path.name.casefold()] = Recording(path.stem, path, reference, tuple(labels[stem]))
    return recordings


def reviewed(recordings: Sequence[Recording]) -> list[Recording]:
    """Return the recordings that have a label file. The others are unreviewed, not clean."""
    kept = [recording for recording in recordings if recording.label_files]
    if not kept:
        raise HearingAidError(
            f"none of the {len(recordings)} recordings has a label file. Put NAME.txt beside NAME.wav; "
            "an empty file says that the recording was reviewed and is clean."
        )
    return kept


def thinned(recordings: Sequence[Recording], about_s: float) -> Sequence[Recording]:
    """Return every n-th recording, so that they last about this long at most."""
    return recordings[:: math.ceil(sum(recording.duration_s for recording in recordings) / about_s) or 1]


def folds(recordings: Sequence[Recording], count: int, seed: int = 0) -> list[list[Recording]]:
    """Split the recordings into parts of about equal length, with each source in one part."""
    by_source = defaultdict(list)
    for recording in recordings:
        by_source[recording.source].append(recording)
    if len(by_source) < count:
        raise HearingAidError(
            f"splitting into {count} parts takes recordings of at least {count} different sources, "
            f"and these have {len(by_source)}. Label more recordings."
        )
    groups = [by_source[source] for source in sorted(by_source)]
    random.Random(seed).shuffle(groups)
    parts: list[list[Recording]] = [[] for _ in range(count)]
    lengths_s = np.zeros(count)
    for group in groups:
        shortest = int(lengths_s.argmin())
        parts[shortest] += group
        lengths_s[shortest] += sum(recording.duration_s for recording in group)
    return parts


class Agreement(Schema):
    """How two annotators agree on the recordings that both labelled, frame by frame with ears merged."""

    annotators: tuple[str, str]
    recordings: int
    mcc: float | None
    shared: float | None
    """Of the frames that either marked, the share that both marked alike."""

    def __str__(self) -> str:
        who = f"Annotators {' and '.join(self.annotators)} (recordings in common: {self.recordings})"
        if self.shared is None:
            return f"{who} both marked nothing."
        mcc = "undefined" if self.mcc is None else f"{self.mcc:.3f}"
        return f"{who} agree on {self.shared:.0%} of the time that either marked; MCC {mcc}."


def agreement(recordings: Iterable[Recording]) -> list[Agreement]:
    matrices = defaultdict(list)
    for recording in recordings:
        for pair in itertools.combinations(sorted(recording.annotations), 2):
            first, second = (metrics.classes(recording.annotations[name], recording.frames) for name in pair)
            matrices[pair].append(metrics.confusion(first, second))
    agreements = []
    for (one, other), each in sorted(matrices.items()):
        matrix = np.sum(each, axis=0)
        shared = metrics.ratio(matrix.trace() - matrix[0, 0], matrix.sum() - matrix[0, 0])
        names = (one or "(unnamed)", other)
        agreements.append(
            Agreement(annotators=names, recordings=len(each), mcc=metrics.mcc(matrix), shared=shared)
        )
    return agreements
