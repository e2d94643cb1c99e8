"""Faults that can be planted in the built-in aid, to see what the gates catch.

They change what the aid hears or gives, but do not go round the feedback loop.
"""

from typing import Any

import numpy as np

from hearing_aid.audio import pascal
from hearing_aid.simulator.aid import BuiltInAid
from hearing_aid.simulator.ear import white_noise

_LINE_S = 0.1


class FaultyAid(BuiltInAid):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._faults = self.design.faults
        self._line = np.zeros(round(_LINE_S * self._rate_hz), dtype=np.float32)
        self._squeals = self._rng.random() < self._faults.squeal_share

    def process(self, sound: np.ndarray, paths: np.ndarray, path_weights: np.ndarray) -> np.ndarray:
        time_s = (self._hops_done * self.hop + np.arange(len(sound))) / self._rate_hz
        if self._faults.overflow_db_spl:
            limit = pascal(self._faults.overflow_db_spl)
            sound = (sound + limit) % (2 * limit) - limit
        played = self._delayed(super().process(sound, paths, path_weights), time_s)
        return (self._damaged(played, time_s) + self._added(time_s)).astype(np.float32)

    def _delayed(self, played: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        faults, line = self._faults, np.concatenate([self._line, played])
        self._line = line[len(played) :]
        delay_ms = faults.delay_ms + faults.warble_ms * (1 + np.sin(2 * np.pi * 5 * time_s)) / 2
        # To repeat a block is to hear it again one block later, and then two blocks later.
        stuck_ms = 1000 * ((time_s + 0.25) % 0.5)
        delay_ms += np.where(stuck_ms < faults.repeat_ms, 2 * (1 + stuck_ms // 2), 0)
        at = len(self._line) + np.arange(len(played)) - delay_ms * self._rate_hz / 1000
        return np.interp(at, np.arange(len(line)), line) if len(played) else played

    def _damaged(self, played: np.ndarray, time_s: np.ndarray) -> np.ndarray:
        faults = self._faults
        played = played * 10 ** (faults.pump_db * np.sin(2 * np.pi * 3 * time_s) / 20)
        if faults.clip_db_spl:
            played = played.clip(-pascal(faults.clip_db_spl), pascal(faults.clip_db_spl))
        return played * ~_during(time_s, faults.mute_ms, 1) * (-1 if faults.invert else 1)

    def _added(self, time_s: np.ndarray) -> np.ndarray:
        faults = self._faults
        sounds = [
            (faults.click_db_spl, _during(time_s, 1000 / self._rate_hz, 1)),
            (faults.hum_db_spl, _tone(time_s, 100)),
            (faults.squeal_db_spl * self._squeals, _tone(time_s, 3100) * _during(time_s, 250, 4)),
            (faults.burst_db_spl, white_noise(self._rng, 94, len(time_s)) * _during(time_s, 30, 2)),
        ]
        return sum((pascal(db_spl) * sound for db_spl, sound in sounds if db_spl), np.zeros(len(time_s)))


def _tone(time_s: np.ndarray, hz: float) -> np.ndarray:
    return np.sqrt(2) * np.sin(2 * np.pi * hz * time_s)


def _during(time_s: np.ndarray, length_ms: float, period_s: float) -> np.ndarray:
    """Mark this long from the middle of each period."""
    return (time_s + period_s / 2 + 1e-7) % period_s < length_ms / 1000
