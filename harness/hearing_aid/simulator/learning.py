"""The part of a self-learning aid that remembers its wearer's volume."""

import numpy as np

LEVELS_DB_SPL = np.arange(20, 121)
REACH_DB = 4
"""How far along the input level a lesson carries."""


class VolumeMemory:
    """A gain for each input level. It outlives a restart."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._gains_db = np.zeros(len(LEVELS_DB_SPL))

    def gain_db(self, level_db_spl: float) -> float:
        return float(np.interp(level_db_spl, LEVELS_DB_SPL, self._gains_db))

    def learn(self, level_db_spl: float, volume_db: float) -> None:
        """The wearer listened at this level, with the volume control turned by this much."""
        self._gains_db += (
            self._rate * volume_db * np.exp(-0.5 * ((LEVELS_DB_SPL - level_db_spl) / REACH_DB) ** 2)
        )
