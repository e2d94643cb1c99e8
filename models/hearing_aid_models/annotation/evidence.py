"""What a stretch shows of each ear: whether it holds the programme, only noise, or nothing."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.alignment import find_lags
from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.stretches import Stretch
from hearing_aid.audio import Audio
from hearing_aid.audio.events import FRAME_S, frame_count, spans, to_mask
from hearing_aid_models.detector.prediction import TINY

_BLOCK_FRAMES = 16
_BLOCK_S = _BLOCK_FRAMES * FRAME_S
_SILENT_POWER = 1e-16


@dataclass(frozen=True)
class Evidence:
    start_s: float
    expected_power: float
    """How strongly the reference plays. With none, 1 if the other ear shows that something does."""
    silent: bool
    lively: bool
    """It holds more than steady noise."""
    alive: bool
    """It holds what was expected, or a howl that drowns it."""
    dropout_at_s: float | None


def gather(stretch: Stretch, detector: Detector) -> list[Evidence]:
    """One entry per ear."""
    ears = [_Ear(stretch, index, detector) for index in range(len(stretch.heard))]
    evidence = []
    for ear, other in zip(ears, ears[::-1], strict=True):
        dropout = None
        if stretch.played is not None:
            played = stretch.played[ear.index]
            expected_power = float(played[::8].mean())
            alive = stretch.lags[ear.index][1] >= 0.5 or _same_drone(ear.power, played)
            dropout = ear.dropout(played) if alive else None
        elif stretch.paired:
            expected_power = float(other.lively)
            alive = ear.resembles(other) or (ear.lively and (ear.varied or other.howl_share() > 0.5))
            dropout = ear.dropout(other.power)
            if dropout and other.howl_share(dropout) > 0.2:
                dropout = None
        else:
            expected_power, alive = 0.0, ear.lively
        crosstalk = ear.usual_power < other.usual_power * 1e-5 and other.howl_share() <= 0.5
        evidence.append(
            Evidence(
                start_s=(stretch.first_frame + stretch.own.start) * FRAME_S,
                expected_power=expected_power,
                silent=ear.silent,
                lively=ear.lively,
                alive=not (ear.silent or crosstalk) and (alive or ear.howl_share() > 0.5),
                dropout_at_s=(stretch.first_frame + dropout.start) * FRAME_S if dropout else None,
            )
        )
    return evidence


class _Ear:
    def __init__(self, stretch: Stretch, index: int, detector: Detector) -> None:
        self._stretch, self.index, self._detector = stretch, index, detector
        self.power = stretch.heard[index]
        self._blocks = _blocks(self.power)
        self.silent = bool(self._blocks.max() < _SILENT_POWER)
        self.usual_power = float(np.median(self._blocks.sum(axis=1)))
        # Padding is left out, and so are the blocks at its edges.
        sounding = self._blocks[self._blocks.max(axis=1) >= self._blocks.max() * 1e-10]
        sounding = sounding[1:-1] if len(sounding) > 2 else sounding
        floor = np.median(sounding, axis=0).max() * 1e-6 + TINY
        strays_db = 10 * np.log10((sounding + floor) / (np.median(sounding, axis=0) + floor))
        self.lively = not self.silent and bool((np.abs(strays_db) > 6).any(axis=1).sum() >= 3)
        # Clicks and a wandering noise floor are lively too, but their spectrum keeps its shape.
        self.varied = bool((np.ptp(strays_db, axis=1) > 10).mean() > 0.25)

    def resembles(self, other: "_Ear") -> bool:
        lags = find_lags(self.power[None], other.power, -_BLOCK_FRAMES, _BLOCK_FRAMES)
        return lags[0][1] >= 0.5 or (self.lively and _same_drone(self.power, other.power))

    def dropout(self, expected: np.ndarray) -> slice | None:
        """The first frames in which the ear is mute, or is very quiet for seconds and does not follow."""
        level, expected_level = self._blocks.sum(axis=1), _blocks(expected).sum(axis=1)
        loud = expected_level > np.quantile(expected_level, 0.9) / 30
        for start, stop in spans(level < level.max() / 300).tolist():
            frames, due = slice(start * _BLOCK_FRAMES, stop * _BLOCK_FRAMES), loud[start:stop]
            if (due & (level[start:stop] < _SILENT_POWER)).sum() * _BLOCK_S > 0.5:
                return frames
            lasting = due.sum() * _BLOCK_S > 1.5 and len(due) * _BLOCK_S > 3
            if lasting and find_lags(self.power[None, frames], expected[frames], -1, 1)[0][1] < 0.35:
                return frames
        return None

    def howl_share(self, frames: slice | None = None) -> float:
        """As the detector hears this ear on its own."""
        recording, frames = self._stretch.recording, frames or self._stretch.own
        edges_s = (self._stretch.first_frame + np.array([frames.start, frames.stop])) * FRAME_S
        samples = recording.read(*(edges_s * recording.rate_hz).astype(int).tolist())
        alone = Audio(samples[:, self.index], recording.rate_hz)
        events = self._detector.detect(alone, None)
        return float(to_mask(events, frame_count(alone.duration_s), "howl").mean())


def _blocks(power: np.ndarray) -> np.ndarray:
    """Mean power in blocks of 0.1 s and bands of 600 Hz, above any hum."""
    count = len(power) // _BLOCK_FRAMES
    in_time = power[: count * _BLOCK_FRAMES].reshape(count, _BLOCK_FRAMES, -1).mean(axis=1)
    return in_time[:, 3:123].reshape(count, -1, 8).mean(axis=2)


def _same_drone(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether the same steady tones are in both. They have no changes to align by."""
    ours, theirs = (_steady_peaks_db(power) for power in (one, other))
    return bool(theirs.max() > 10 and ours @ theirs > 0.75 * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _steady_peaks_db(power: np.ndarray) -> np.ndarray:
    spectrum = np.median(power[::8], axis=0)
    level_db = 10 * np.log10(spectrum + spectrum.max() * 1e-3 + TINY)
    around = sliding_window_view(np.pad(level_db, 6, "reflect"), 13)
    return np.maximum(level_db - np.median(around, axis=1) - 2, 0)
