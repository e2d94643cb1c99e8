"""Puts a take's events, movements, baseline and audio on one time axis: the recording's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

from hearing_aid.audio.events import KINDS, Ear, Event, Kind
from hearing_aid.labels import format_labels
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import BaselineTake, ItemRecord, TakeRecord
from hearing_aid_reports.charts import round_ticks
from hearing_aid_reports.listening import take_id
from hearing_aid_reports.media import Media, Source, top_hz
from hearing_aid_reports.pages import number


@dataclass(frozen=True)
class Box:
    """Something drawn on the time axis. `style` places it."""

    kind: str
    text: str
    start_s: float
    end_s: float
    style: str


@dataclass(frozen=True)
class EarView:
    name: Ear
    image: str | None
    events: list[Box]
    movements: list[Box]
    baseline: dict[Kind, list[str]]
    """One SVG path, in seconds, for each of the baseline's takes that has this artefact."""


@dataclass(frozen=True)
class Track:
    """What the player can switch to. Time t of the recording is at t + `offset_s` in it."""

    name: str
    address: str
    offset_s: float = 0
    volume: float = 1


@dataclass(frozen=True)
class TakeView:
    id: str
    record: TakeRecord
    figures: list[str]
    ears: list[EarView]
    tracks: list[Track]
    top_hz: float
    ticks: list[tuple[float, str]]
    labels_address: str
    has_audio: bool


def _heard_baseline(item: ItemRecord) -> BaselineTake | None:
    return next((take for take in item.baseline.takes if take.recording), None) if item.baseline else None


def audio_sources(item: ItemRecord, take: TakeRecord) -> dict[str, Source]:
    if not take.recording:
        return {}
    file = take.recording
    sources = {"recording": Source(file.path, file.sha256, take.full_scale_pa, top_hz(take.events))}
    if take.reference:
        file = take.reference
        sources["reference"] = Source(file.path, file.sha256, (take.reference_full_scale_pa,))
    if (baseline := _heard_baseline(item)) and baseline.recording:
        scales_pa = tuple(channel.full_scale_pa for channel in (baseline.channels or take.channels).values())
        sources["baseline"] = Source(baseline.recording.path, baseline.recording.sha256, scales_pa)
    return sources


def view_take(
    item: ItemRecord, take: TakeRecord, media: dict[Source, Media], headline: Sequence[Quantity], folder: Path
) -> TakeView:
    found = {role: media[source] for role, source in audio_sources(item, take).items() if source in media}
    lag_s = fmean([alignment.lag_s for alignment in take.alignment.values()] or [0])
    images = dict(zip(take.channels, found["recording"].images, strict=True)) if "recording" in found else {}
    highest_hz = top_hz(take.events)
    ears = [
        EarView(
            ear,
            images.get(ear),
            [_event_box(event, take, highest_hz) for event in take.events if event.ear in (ear, None)],
            _movement_boxes(take, ear, lag_s),
            {} if take.leading else _baseline_paths(item, ear, lag_s),
        )
        for ear in take.channels
        if take.duration_s > 0 and (images or take.events)
    ]
    return TakeView(
        take_id(item, take),
        take,
        _figures(take, headline),
        ears,
        _tracks(take, found, _heard_baseline(item), lag_s),
        highest_hz,
        [
            (round(100 * time_s / take.duration_s, 2), number(time_s, "s"))
            for time_s in (round_ticks(0, take.duration_s, 16) if ears else ())
            if time_s < 0.96 * take.duration_s
        ],
        # Browsers ignore a request to download a neighbouring file, but not one for data in the page.
        "data:text/plain;charset=utf-8," + quote(format_labels(take.events), safe=" "),
        bool(take.recording and (folder / take.recording.path).is_file()),
    )


def _figures(take: TakeRecord, quantities: Sequence[Quantity]) -> list[str]:
    """Return a line for each ear, with the quantities that are single numbers."""
    lines = []
    for ear, readings in take.measures.items():
        values = [(one, one.values(readings).get(None)) for one in quantities]
        figures = [f"{one.name} {number(value, one.unit)}" for one, value in values if value is not None]
        lines += [f"{ear}: {', '.join(figures)}"] if figures else []
    return lines


def _tracks(
    take: TakeRecord, found: dict[str, Media], baseline: BaselineTake | None, lag_s: float
) -> list[Track]:
    if "recording" not in found:
        return []
    loudest_pa = max(media.full_scale_pa for role, media in found.items() if role != "reference")

    def each_ear(prefix: str, ears: Iterable[Ear], media: Media, offset_s: float) -> list[Track]:
        return [
            Track(prefix + ear, address, offset_s, media.full_scale_pa / loudest_pa)
            for ear, address in zip(ears, media.sounds, strict=True)
        ]

    tracks = each_ear("", take.channels, found["recording"], 0)
    if "reference" in found:
        tracks.append(Track("reference", found["reference"].sounds[0], -lag_s))
    if baseline and "baseline" in found:
        ears = baseline.channels or take.channels
        tracks += each_ear("baseline ", ears, found["baseline"], baseline.lag_s - lag_s)
    return tracks


def _across(start_s: float, end_s: float, take: TakeRecord) -> str:
    return f"left:{start_s / take.duration_s:.2%};width:{(end_s - start_s) / take.duration_s:.2%}"


def _event_box(event: Event, take: TakeRecord, highest_hz: float) -> Box:
    style = _across(event.start_s, event.end_s, take)
    facts = [f"{event.kind} {event.ear or ''}".strip(), f"{event.start_s:.2f} to {event.end_s:.2f} s"]
    if event.low_hz is not None and event.high_hz is not None:
        facts.append(f"{event.low_hz:.0f} to {event.high_hz:.0f} Hz")
        low, high = max(event.low_hz / highest_hz - 0.04, 0), min(event.high_hz / highest_hz + 0.04, 1)
        style += f";--low:{low:.0%};--above:{1 - high:.0%}"
    if event.severity:
        facts.append(event.severity)
    if event.confidence is not None:
        facts.append(f"confidence {event.confidence:.2f}")
    return Box(event.kind, ", ".join(facts), event.start_s, event.end_s, style)


def _movement_boxes(take: TakeRecord, ear: Ear, lag_s: float) -> list[Box]:
    boxes = []
    for cue in take.cues:
        if cue.movement.ear in (ear, "both"):
            start_s = cue.given_s + lag_s
            end_s = start_s + cue.movement.end_s - cue.movement.start_s
            text = f"{cue.movement.object} at the {ear} ear, {start_s:.1f} to {end_s:.1f} s"
            boxes.append(Box(cue.movement.object, text, start_s, end_s, _across(start_s, end_s, take)))
    return boxes


def _baseline_paths(item: ItemRecord, ear: Ear, lag_s: float) -> dict[Kind, list[str]]:
    if not (item.baseline and item.baseline.takes):
        return {}

    def path(take: BaselineTake, kind: Kind) -> str:
        events = (event for event in take.events if event.kind == kind and event.ear in (ear, None))
        return "".join(f"M{event.start_s + lag_s:.2f} 0h{event.duration_s:.2f}" for event in events)

    return {kind: [drawn for take in item.baseline.takes if (drawn := path(take, kind))] for kind in KINDS}
