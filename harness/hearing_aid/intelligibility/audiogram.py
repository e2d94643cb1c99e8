"""Hearing thresholds, and the gain that NAL-RP prescribes for them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def _along_log_frequency(at_hz: ArrayLike, known_hz: ArrayLike, values: ArrayLike) -> np.ndarray:
    return np.interp(np.log(np.maximum(at_hz, 1.0)), np.log(known_hz), np.asarray(values, dtype=float))


@dataclass(frozen=True)
class Audiogram:
    """One ear. Between the points it is linear in log frequency; beyond them the ends hold."""

    frequencies_hz: tuple[float, ...]
    thresholds_db_hl: tuple[float, ...]

    def at(self, frequencies_hz: ArrayLike) -> np.ndarray:
        return _along_log_frequency(frequencies_hz, self.frequencies_hz, self.thresholds_db_hl)


# Bisgaard, Vlaming and Dahlquist 2010.
_STANDARD_HZ = (250, 375, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000)
STANDARD_AUDIOGRAMS = {
    "N1": Audiogram(_STANDARD_HZ, (10, 10, 10, 10, 10, 10, 15, 20, 30, 40)),
    "N2": Audiogram(_STANDARD_HZ, (20, 20, 20, 22.5, 25, 30, 35, 40, 45, 50)),
    "N3": Audiogram(_STANDARD_HZ, (35, 35, 35, 35, 40, 45, 50, 55, 60, 65)),
    "N4": Audiogram(_STANDARD_HZ, (55, 55, 55, 55, 55, 60, 65, 70, 75, 80)),
    "N5": Audiogram(_STANDARD_HZ, (65, 67.5, 70, 72.5, 75, 80, 80, 80, 80, 80)),
    "N6": Audiogram(_STANDARD_HZ, (75, 77.5, 80, 82.5, 85, 90, 90, 95, 100, 100)),
    "N7": Audiogram(_STANDARD_HZ, (90, 92.5, 95, 100, 105, 105, 105, 105, 105, 105)),
    "S1": Audiogram(_STANDARD_HZ, (10, 10, 10, 10, 10, 10, 15, 30, 55, 70)),
    "S2": Audiogram(_STANDARD_HZ, (20, 20, 20, 22.5, 25, 35, 55, 75, 95, 95)),
    "S3": Audiogram(_STANDARD_HZ, (30, 30, 35, 47.5, 60, 70, 75, 80, 80, 85)),
}

# Byrne and Dillon 1986; Byrne, Parkinson and Newall 1991.
_NAL_HZ = (250, 500, 1000, 1500, 2000, 3000, 4000, 6000)
_NAL_SHAPE_DB = (-17, -8, 1, 1, -1, -2, -2, -2)
_NAL_PROFOUND_DB = {
    95: (4, 3, 0, -1, -2, -2, -2, -2),
    100: (6, 4, 0, -2, -3, -3, -3, -3),
    105: (8, 5, 0, -3, -5, -5, -5, -5),
    110: (11, 7, 0, -3, -6, -6, -6, -6),
    115: (13, 8, 0, -4, -8, -8, -8, -8),
    120: (15, 9, 0, -5, -9, -9, -9, -9),
}


def nal_rp_gain_db(audiogram: Audiogram, frequencies_hz: ArrayLike) -> np.ndarray:
    """Return the prescribed insertion gain."""
    average_db = audiogram.at([500, 1000, 2000]).mean()
    gain_db = 0.15 * average_db + 0.31 * audiogram.at(_NAL_HZ) + _NAL_SHAPE_DB + 0.2 * max(average_db - 60, 0)
    gain_db += [
        np.interp(audiogram.at(2000), list(_NAL_PROFOUND_DB), column, left=0)
        for column in zip(*_NAL_PROFOUND_DB.values(), strict=True)
    ]
    return _along_log_frequency(frequencies_hz, _NAL_HZ, np.maximum(gain_db, 0))
