"""Does an ear hold this stimulus, amplified, from start to end?

A working aid is told from a dead one by the bench's response with the aids off, never by the prescription:
an aid that has lost gain is a valid measurement of bad firmware.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hearing_aid.analysis.timing import LONGEST_AID_DELAY_S, Slip
from hearing_aid.audio import pascal
from hearing_aid.audio.events import FRAME_S, frame_count, spans
from hearing_aid.audio.levels import Levels, db, frames_of
from hearing_aid.audio.spectra import moving_mean
from hearing_aid.audio.stimulus import MARKER_S

_WINDOW_FRAMES = 11
_SHORTEST_STOP_S = 0.15
_FEWEST_BANDS = 2
_WIDE_BANDS = 4
_ABOVE_EXPANSION = pascal(52) ** 2  # An aid may leave softer sound unamplified on purpose.
_LOUD = pascal(78) ** 2  # After this, a slow compressor may still hold the gain down at the last marker.


@dataclass(frozen=True)
class AidLevels:
    """One ear's levels, beside what the ear would hold with the aid off."""

    levels: Levels
    unaided_db: np.ndarray
    artefacts: np.ndarray
    """The frames in or next to howl or alpha, which upset the aid's gain."""

    @cached_property
    def _least_db(self) -> np.ndarray:
        """The gain that only an aid can give. A tight mould leaves more room for being seated less well."""
        return np.clip(-3, self.unaided_db + 3, self.unaided_db + 12)

    @cached_property
    def at_markers(self) -> list[bool]:
        """Whether the aid shows that it works, at the first marker and at the last."""
        levels = self.levels
        return [
            bool(np.sum(gain_db > self._least_db) >= _FEWEST_BANDS)
            # A detector's false alarm on a dead ear must not pass for a sign of life.
            or bool(self.artefacts[marker].any() and levels.heard[marker].sum() > levels.played[marker].sum())
            for gain_db, marker in zip(levels.marker_gains_db, levels.markers, strict=True)
        ]

    @property
    def amplifies(self) -> bool:
        """Noise reduction may hold both markers down, so the programme can show the gain too."""
        if any(self.at_markers):
            return True
        played = self.levels.played[self.levels.programme].mean(axis=0)
        # A room can raise a single tone by much more than it raises its band, hence the stricter limits.
        aided = self.levels.gain_db(self.levels.programme) > self._least_db + 6
        return bool(np.sum(aided & (played > 0.01 * played.sum())) >= _WIDE_BANDS)

    @property
    def hears_markers(self) -> bool:
        return bool(np.sum(self.levels.marker_gains_db.max(axis=0) > -60) >= _FEWEST_BANDS)

    @property
    def is_flat(self) -> bool:
        """A wire passes all bands alike."""
        gains_db = self.levels.marker_gains_db
        return bool(gains_db.min() > -100 and np.ptp(gains_db.mean(axis=0)) < 1 and np.ptp(gains_db) < 3)

    @property
    def ends_loud(self) -> bool:
        programme = self.levels.played[self.levels.programme]
        return bool(moving_mean(programme[-frame_count(2) :].sum(axis=1), 31, axis=0).max() > _LOUD)

    def stops_s(self) -> list[tuple[float, float]]:
        """Return the stretches in which the gain is suddenly gone, though it should be plain to hear.

        Each is held against the gain just before it. Noise reduction and compression lower the gain too, but
        slowly, or by no more than the sound has risen.
        """
        levels = self.levels
        played, heard = (moving_mean(one, _WINDOW_FRAMES, axis=0) for one in (levels.played, levels.heard))
        unaided = played * 10 ** (self._least_db / 10) + 3 * levels.noise
        total = played.sum(axis=1)
        telling = total > _ABOVE_EXPANSION
        if not any(self.at_markers):
            telling[: levels.programme.start] = telling[levels.programme.stop :] = False
        frames, stops = np.flatnonzero(telling), []
        for start, stop in spans((heard < 2 * unaided).all(axis=1)).tolist():
            first, last = frames.searchsorted([start, stop]).tolist()
            if (last - first) * FRAME_S < _SHORTEST_STOP_S:
                continue
            inside, count = frames[first:last], frame_count(MARKER_S)
            beside = frames[max(first - count, 0) : first] if first > count / 2 else frames[last:][:count]
            if not len(beside):
                continue
            then = played[beside].mean(axis=0)
            gain = np.where(then > 0.01 * then.max(), heard[beside].mean(axis=0) / then, 0)
            rise = np.maximum(np.maximum.accumulate(total[inside]) / total[beside].max(), 1)
            expected = played[inside] * gain / rise[:, None]
            plain = expected > 4 * unaided[inside]
            due = (expected * plain).sum(axis=1)
            missing = (due > 20 * (heard[inside] * plain).sum(axis=1)) & (due > 0.2 * expected.sum(axis=1))
            if levels.markers[0].stop < start and stop < levels.markers[1].stop:
                # A feedback canceller can take a tone away while the aid works on.
                missing &= (played[inside] > 0.003 * total[inside, None]).sum(axis=1) >= _WIDE_BANDS
            if missing.sum() * FRAME_S >= _SHORTEST_STOP_S:
                stops.append((start * FRAME_S, stop * FRAME_S))
        return stops

    def leak_took_over(self, slip: Slip) -> bool:
        """Return True if the earlier of a slip's two lags may be that of sound that leaks past the aid."""
        earlier, later = (slip.before, slip.after) if slip.shift_s > 0 else (slip.after, slip.before)
        over_leak_db = [
            np.maximum(self.levels.gain_db(frames_of((one.start_s, one.start_s + MARKER_S))), self.unaided_db)
            - self.unaided_db
            for one in (earlier, later)
        ]
        low_db, high_db = np.median(np.array(over_leak_db)[:, 4:11], axis=1)  # the bands of the probes
        return abs(slip.shift_s) < LONGEST_AID_DELAY_S and low_db < min(10, high_db - 2)

    def likeness(self, until_s: float = np.inf) -> float:
        """Return how well the programme's spectrum and its ups and downs were followed, up to 1."""
        levels = self.levels
        expected = levels.played * 10 ** (levels.marker_gains_db.max(axis=0) / 10) + levels.noise
        expected, heard = (
            moving_mean(one, 2 * _WINDOW_FRAMES + 1, axis=0) for one in (expected, levels.heard)
        )
        # No loudspeaker is so far off: such a burst is the aid's own.
        judged = ~self.artefacts & (heard.sum(axis=1) < 100 * expected.sum(axis=1).max())
        frames = np.arange(len(judged))[levels.programme]
        frames = frames[judged[frames] & (frames * FRAME_S < until_s)]
        expected, heard = expected[frames], heard[frames]
        if len(frames) * FRAME_S < 0.5 or levels.played[frames].sum(axis=1).mean() < _ABOVE_EXPANSION:
            return 1
        if expected.mean(axis=0).sum() < 10 * levels.noise.sum():
            return 1
        spectra = [moving_mean(power.mean(axis=0), 3, axis=0) for power in (expected, heard)]
        overlap = np.sqrt(spectra[0] * spectra[1]).sum() / np.sqrt(spectra[0].sum() * spectra[1].sum())
        # Far below the programme lie hiss and distortion, which a compressor moves as it likes.
        expected, heard = (db(power + levels.noise + 0.03 * power.mean()) for power in (expected, heard))
        expected, heard = expected - expected.mean(axis=0), heard - heard.mean(axis=0)
        if expected.std() < 3:
            return float(overlap)
        return float(min(overlap, np.mean(expected * heard) / (expected.std() * heard.std() + 1e-9)))
