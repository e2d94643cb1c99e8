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
_PROBE_BANDS = slice(4, 11)  # 800 to 3150 Hz
_ABOVE_EXPANSION = pascal(56) ** 2  # An aid may leave softer sound unamplified on purpose.
_LOUD = pascal(78) ** 2  # After this, a slow compressor may still hold the gain down at the last marker.


@dataclass(frozen=True)
class Stop:
    seen_s: float
    """When the aid was last seen to work. A pause in the programme may follow."""
    start_s: float
    end_s: float
    came_back: bool
    off: bool = True
    """More than a tone was gone, so the aid was surely off."""


@dataclass(frozen=True)
class AidLevels:
    """One ear's levels, beside what the ear would hold with the aid off."""

    levels: Levels
    unaided_db: np.ndarray
    artefacts: np.ndarray
    """The frames in or next to howl or alpha, which upset the aid's gain."""

    @cached_property
    def _least_db(self) -> np.ndarray:
        """The least gain that shows a working aid.

        A tight earmould needs more room, because it may leak more when it is seated again.
        """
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
        """Whether the aid amplifies the markers or, since noise reduction may lower those, the programme."""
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
        """Whether all bands have the same gain, as they have through a wire."""
        gains_db = self.levels.marker_gains_db
        return bool(gains_db.min() > -100 and np.ptp(gains_db.mean(axis=0)) < 1 and np.ptp(gains_db) < 3)

    @property
    def ends_loud(self) -> bool:
        programme = self.levels.played[self.levels.programme]
        return bool(moving_mean(programme[-frame_count(4) :].sum(axis=1), 31, axis=0).max() > _LOUD)

    def stops(self) -> list[Stop]:
        """Return the stretches in which the gain is suddenly gone, though it should be plain to hear.

        Each is held against the gain just before it. Noise reduction and compression lower the gain too, but
        slowly, or by no more than the sound has risen.
        """
        levels = self.levels
        played, heard = (moving_mean(one, _WINDOW_FRAMES, axis=0) for one in (levels.played, levels.heard))
        telling = played.sum(axis=1) > _ABOVE_EXPANSION
        if not any(self.at_markers):
            telling[: levels.programme.start] = telling[levels.programme.stop :] = False
        frames, played, heard = np.flatnonzero(telling), played[telling], heard[telling]
        unaided = played * 10 ** (self._least_db / 10) + 3 * levels.noise
        count, stops = frame_count(MARKER_S), []
        for first, last in spans((heard < 2 * unaided).all(axis=1)).tolist():
            if (last - first) * FRAME_S < _SHORTEST_STOP_S or last - first > len(frames) - count / 2:
                continue
            inside = slice(first, last)
            beside = slice(max(first - count, 0), first) if first > count / 4 else slice(last, last + count)
            missing = _missing(played[inside], heard[inside], unaided[inside], played[beside], heard[beside])
            if missing.sum() * FRAME_S < _SHORTEST_STOP_S:
                continue
            # A feedback canceller can take a tone or a note away, but neither a wide sound nor the hiss.
            wide = (played[inside] > 0.003 * played[inside].sum(axis=1, keepdims=True)).mean(axis=1) > 0.6
            off = (missing & wide).sum() * FRAME_S >= _SHORTEST_STOP_S
            off = off or self._hiss_is_gone(frames[first], frames[last - 1], np.delete(frames, inside))
            if off or frames[first] <= levels.markers[0].start or frames[last - 1] >= levels.markers[1].start:
                seen_s, start_s, end_s = (frames[[max(first - 1, 0), first, last - 1]] * FRAME_S).tolist()
                stops.append(Stop(seen_s, start_s, end_s, last < len(frames) - _WINDOW_FRAMES, off))
        return stops

    def _hiss_is_gone(self, start: int, stop: int, others: np.ndarray) -> bool:
        """Return True if the aid's own noise is missing in these frames.

        A compressor lowers that noise too, so it is compared with other frames that have as much sound.
        """
        levels = self.levels
        others = others[(levels.programme.start <= others) & (others < levels.programme.stop)]
        if len(others) * FRAME_S < MARKER_S:
            return False
        usual = np.minimum(np.quantile(levels.heard[others], 0.4, axis=0), levels.noise)
        return bool(np.sum(np.quantile(levels.heard[start:stop], 0.4, axis=0) < usual / 3) >= _WIDE_BANDS)

    def leak_took_over(self, slip: Slip) -> bool:
        """Return True if one of a slip's two lags may be that of sound that leaks past the aid."""
        before_db, after_db = (self._least_over_leak_db(one.start_s) for one in (slip.before, slip.after))
        weaker_after = after_db < min(10, before_db - 2)
        if weaker_after and slip.after.start_s < self.levels.programme_s[1]:
            return True  # In a loop, the leak of another turn can come at any lag.
        earlier_is_leak = before_db < min(10, after_db - 2) if slip.shift_s > 0 else weaker_after
        return earlier_is_leak and abs(slip.shift_s) < LONGEST_AID_DELAY_S

    def _least_over_leak_db(self, start_s: float) -> float:
        """Return the gain over the leak in the weaker half of a probe, since an aid can stop within one."""
        halves = (frames_of((at_s, at_s + MARKER_S / 2)) for at_s in (start_s, start_s + MARKER_S / 2))
        over_db = np.array([self.levels.gain_db(half) for half in halves]) - self.unaided_db
        return float(np.median(over_db[:, _PROBE_BANDS], axis=1).clip(0).min())

    def likeness(self, until_s: float) -> float:
        """Return how well the programme's spectrum and its ups and downs were followed, up to 1."""
        levels = self.levels
        expected = levels.played * 10 ** (levels.marker_gains_db.max(axis=0) / 10) + levels.noise
        expected, heard = (
            moving_mean(one, 2 * _WINDOW_FRAMES + 1, axis=0) for one in (expected, levels.heard)
        )
        # No loudspeaker errs by so much, so such a burst comes from the aid.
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
        played = levels.played[frames].mean(axis=0)
        if np.sort(played)[-3:].sum() > 0.95 * played.sum():
            # Noise reduction and a canceller can change a tone's level freely, so only its place counts.
            return float(overlap**2)
        # Far below the programme lie hiss and distortion, which a compressor moves as it likes.
        expected, heard = (db(power + levels.noise + 0.03 * power.mean()) for power in (expected, heard))
        expected, heard = expected - expected.mean(axis=0), heard - heard.mean(axis=0)
        if expected.std() < 3:
            return float(overlap)
        return float(min(overlap, np.mean(expected * heard) / (expected.std() * heard.std() + 1e-9)))


def _missing(
    played: np.ndarray,
    heard: np.ndarray,
    unaided: np.ndarray,
    played_then: np.ndarray,
    heard_then: np.ndarray,
) -> np.ndarray:
    """Return the frames that hold far less than the gain of another time would give."""
    usual = played_then.mean(axis=0)
    gain = np.where(usual > 0.01 * usual.max(), heard_then.mean(axis=0) / usual, 0)
    rise = np.maximum.accumulate(played.sum(axis=1)) / played_then.sum(axis=1).max()
    expected = played * gain / np.maximum(rise, 1)[:, None]
    plain = expected > 4 * unaided
    due = (expected * plain).sum(axis=1)
    return (due > 20 * (heard * plain).sum(axis=1)) & (due > 0.2 * expected.sum(axis=1))
