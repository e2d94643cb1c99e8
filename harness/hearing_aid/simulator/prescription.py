"""The gain of the built-in aid, which the earmould that suits an audiogram also depends on."""

import numpy as np

from hearing_aid.intelligibility.audiogram import Audiogram, nal_rp_gain_db
from hearing_aid.project.design import AidDesign

SPEECH_DB_SPL = 65


def quiet_gain(design: AidDesign, audiogram: Audiogram, frequencies_hz: np.ndarray) -> np.ndarray:
    """Return the amplitude gain for input under the compressor's knee."""
    gain_db = nal_rp_gain_db(audiogram, frequencies_hz) + design.gain_db
    gain_db += np.interp(frequencies_hz, [1800, 2200], [0, design.high_gain_db])
    gain_db += np.interp(frequencies_hz, [design.bandwidth_hz, 1.25 * design.bandwidth_hz], [0, -20])
    gain_db += (1 - 1 / design.compression_ratio) * max(SPEECH_DB_SPL - design.knee_db_spl, 0)
    for at_hz, trim_db in design.trim_db.items():
        gain_db += trim_db * np.exp(-2 * np.log2((frequencies_hz + 1) / at_hz) ** 2)
    return 10 ** (gain_db / 20)
