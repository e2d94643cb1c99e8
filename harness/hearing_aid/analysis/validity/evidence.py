"""What a stretch of a recording shows of each ear: whether it holds the programme, only noise, or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.alignment import find_lags
from hearing_aid.analysis.stretches import Stretch
from hearing_aid.analysis.validity.channels import BLOCK_FRAMES, BLOCK_S, SILENT_POWER, Activity
from hearing_aid.audio.events import EARS, FRAME_S, Event, spans, to_mask

CROSSTALK_DB = 50
"""A channel this far under the other is dead, and holds only crosstalk."""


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


def gather(stretch: Stretch, events: Sequence[Event]) -> list[Evidence]:
    """Return one entry for each ear. `events` are the detector's, in the recording's time."""
    ears = [_Ear(stretch, index, events) for index in range(len(stretch.heard))]
    evidence = []
    for ear, other in zip(ears, ears[::-1], strict=True):
        dropout, lively = None, ear.lively
        if stretch.played is not None:
            played = stretch.played[ear.index]
            expected_power = float(played[::8].mean())
            alive = stretch.lags[ear.index][1] >= 0.5 or _same_drone(ear.power, played)
            dropout = ear.dropout(played) if alive else None
        elif stretch.paired:
            expected_power = float(other.lively)
            alive = ear.resembles(other) or (lively and (ear.varied or other.is_drowned()))
            alive = alive or (ear.wavers and other.wavers and not other.varied)
            dropout = ear.dropout(other.power)
            if dropout and other.howling[dropout].mean() > 0.2:
                dropout = None
        else:
            expected_power, alive = 0.0, lively or ear.wavers
        crosstalk = (
            ear.usual_power < other.usual_power * 10 ** (-CROSSTALK_DB / 10) and not other.is_drowned()
        )
        evidence.append(
            Evidence(
                start_s=(stretch.first_frame + stretch.own.start) * FRAME_S,
                expected_power=expected_power,
                silent=ear.silent,
                lively=lively,
                alive=not (ear.silent or crosstalk) and (alive or ear.is_drowned()),
                dropout_at_s=(stretch.first_frame + dropout.start) * FRAME_S if dropout else None,
            )
        )
    return evidence


class _Ear(Activity):
    def __init__(self, stretch: Stretch, index: int, events: Sequence[Event]) -> None:
        self._stretch, self.index = stretch, index
        self.power = stretch.heard[index]
        super().__init__(self.power)
        self.usual_power = float(np.median(self.blocks.sum(axis=1)))
        own = [event.shifted(-stretch.first_frame * FRAME_S) for event in events]
        self.howling = to_mask(own, len(self.power), "howl", EARS[index])

    def resembles(self, other: _Ear) -> bool:
        lags = find_lags(self.power[None], other.power, -BLOCK_FRAMES, BLOCK_FRAMES)
        return lags[0][1] >= 0.5 or (self.lively and _same_drone(self.power, other.power))

    def dropout(self, expected: np.ndarray) -> slice | None:
        """Return the first frames in which the ear is mute, or very quiet and unrelated for seconds."""
        level = self.blocks.sum(axis=1)
        quiet = [
            span for span in spans(level < level.max() / 300).tolist() if (span[1] - span[0]) * BLOCK_S > 0.5
        ]
        if not quiet:
            return None
        expected_level = Activity(expected).blocks.sum(axis=1)
        loud = expected_level > np.quantile(expected_level, 0.9) / 30
        for start, stop in quiet:
            frames, due = slice(start * BLOCK_FRAMES, stop * BLOCK_FRAMES), loud[start:stop]
            if (due & (level[start:stop] < SILENT_POWER)).sum() * BLOCK_S > 0.5:
                return frames
            lasting = due.sum() * BLOCK_S > 1.5 and len(due) * BLOCK_S > 3
            if lasting and find_lags(self.power[None, frames], expected[frames], -1, 1)[0][1] < 0.35:
                return frames
        return None

    def is_drowned(self) -> bool:
        """Return True if a howl hides the programme.

        Against a wrong reference any sound may be marked, so the sound must also be a tone or be clipped.
        """
        stretch = self._stretch
        howling = self.howling[stretch.own]
        if howling.mean() < 0.1:
            return False
        power = self.power[stretch.own][howling][::4]
        tonal = np.median(np.sort(power)[:, -4:].sum(axis=1) / (power.sum(axis=1) + 1e-30)) > 0.6
        if tonal and howling.mean() > 0.5:
            return True
        edges_s = (stretch.first_frame + np.array([stretch.own.start, stretch.own.stop])) * FRAME_S
        samples = stretch.recording.read(*(edges_s * stretch.recording.rate_hz).astype(int).tolist())
        size = np.abs(samples[:, self.index])
        # Programme spends little of its time near its peaks. A loop that has run away is held there.
        return bool((size > 0.7 * np.quantile(size, 0.999)).mean() > 0.15)


def _same_drone(one: np.ndarray, other: np.ndarray) -> bool:
    """Return True if the same steady tones are in both. They have no changes to align by."""
    ours, theirs = (_steady_peaks_db(power) for power in (one, other))
    return bool(theirs.max() > 10 and ours @ theirs > 0.75 * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _steady_peaks_db(power: np.ndarray) -> np.ndarray:
    spectrum = np.median(power[::8], axis=0)
    level_db = 10 * np.log10(spectrum + spectrum.max() * 1e-3 + 1e-20)
    around = sliding_window_view(np.pad(level_db, 6, "reflect"), 13)
    return np.maximum(level_db - np.median(around, axis=1) - 2, 0)
