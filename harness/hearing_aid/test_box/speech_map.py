"""Speech mapping: the gain and the levels of speech in third octaves, beside threshold and prescription."""

from collections.abc import Iterator

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.audio.events import Ear
from hearing_aid.audio.levels import db, db_spl
from hearing_aid.audio.stimulus import LEAD_S, SILENCE_S
from hearing_aid.intelligibility.audibility import THIRD_OCTAVES, field_to_eardrum_db
from hearing_aid.intelligibility.audiogram import nal_rp_gain_db
from hearing_aid.project.procedures import SPEECH_SETTLING_S
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.test_box import NOISE_BAND_HZ
from hearing_aid.test_box.quantities import curve, figure
from hearing_aid.test_box.signals import Signal, Signals, Spectrum, signals_of

PERCENTILES = (30, 65, 99)
_WINDOW_S = 0.125
_NEAR_PERCENT = 2
"""A percentile's gain is the median of the windows whose input ranks within this of it."""
_OVER_NOISE = 10
_BANDS = slice(2, -1)
_BANDS_HZ = THIRD_OCTAVES.centre_hz[_BANDS]
_EDGES = 2 ** np.array([-1 / 6, 1 / 6])
_NORMAL_THRESHOLD_DB_SPL = (THIRD_OCTAVES.internal_noise_db + 10 * np.log10(THIRD_OCTAVES.width_hz))[_BANDS]
"""The level of a third octave of noise that a normal ear just hears in a free field, as the SII has it."""


def _in_bands(spectrum: Spectrum) -> list[float]:
    return [spectrum.between(*hz * _EDGES) for hz in _BANDS_HZ]


def _windows(signal: Signal, length_s: float) -> np.ndarray:
    """Return the power in each window after the aid has settled, shaped (windows, bands)."""
    starts_s = np.arange(SPEECH_SETTLING_S, length_s - _WINDOW_S, _WINDOW_S / 2)
    return np.array([_in_bands(signal.spectrum(at_s, at_s + _WINDOW_S)) for at_s in starts_s])


def _noise(signals: Signals) -> tuple[np.ndarray, np.ndarray]:
    """Return the rig's own noise in each band, at the aid and in the coupler. The latter is taken as pink."""
    quiet = -LEAD_S + 0.01, -LEAD_S + SILENCE_S - 0.01
    at_aid = np.array(_in_bands(signals.input_noise(*quiet)))
    if signals.coupler_noise is None:
        return at_aid, np.array(_in_bands(signals.output.spectrum(*quiet)))
    thirds = 3 * np.log2(NOISE_BAND_HZ[1] / NOISE_BAND_HZ[0])
    return at_aid, np.full(len(_BANDS_HZ), signals.coupler_noise / thirds)


def _read(take: AlignedTake, ear: Ear) -> dict[str, object]:
    signals = signals_of(take.take, ear, take.lag_s(ear))
    arrived, heard = (_windows(one, take.played.duration_s) for one in (signals.input, signals.output))
    at_aid, in_coupler = _noise(signals)
    recorded = _BANDS_HZ * _EDGES[1] < signals.highest_hz

    def points(values: np.ndarray, bounds: np.ndarray, kept: np.ndarray) -> dict[int, tuple[float, bool]]:
        rows = zip(_BANDS_HZ.tolist(), values.tolist(), bounds.tolist(), kept & recorded, strict=True)
        return {hz: (value, bound) for hz, value, bound, keep in rows if keep}

    def readings(stem: str, input: np.ndarray, output: np.ndarray, gain_db: np.ndarray) -> dict[str, object]:
        """Where the box's noise covers the speech there is no figure, and under the coupler's a bound."""
        kept, bounds = input > _OVER_NOISE * at_aid, output < _OVER_NOISE * in_coupler
        gains, levels = points(gain_db, bounds, kept), points(db_spl(output), bounds, kept)
        return {**curve(f"{stem}_gain_db", gains), **curve(f"{stem}_level_db_spl", levels)}

    mean_in, mean_out = arrived.mean(axis=0), heard.mean(axis=0)
    found = readings("speech", mean_in, mean_out, db(mean_out) - db(mean_in))
    ranked_db = np.take_along_axis(db(heard) - db(arrived), arrived.argsort(axis=0), axis=0)
    ranks = np.linspace(0, 100, len(ranked_db))
    for percent in PERCENTILES:
        gain_db = np.median(ranked_db[np.abs(ranks - percent) <= min(_NEAR_PERCENT, 100 - percent)], axis=0)
        input = np.percentile(arrived, percent, axis=0)
        found |= readings(f"speech_p{percent}", input, input * 10 ** (gain_db / 10), gain_db)
    audiogram = take.fitting.audiograms[ear]
    ear_db = (take.take.channels[ear].coupler == "ear-simulator") * field_to_eardrum_db(_BANDS_HZ)
    guides = {
        "threshold_db_spl": _NORMAL_THRESHOLD_DB_SPL + audiogram.at(_BANDS_HZ) + ear_db,
        "prescribed_level_db_spl": db_spl(mean_in) + nal_rp_gain_db(audiogram, _BANDS_HZ) + ear_db,
    }
    return found | {
        id: dict(zip(_BANDS_HZ.tolist(), one.round(1), strict=True)) for id, one in guides.items()
    }


def _quantities() -> Iterator[Quantity]:
    stems = {"speech": "speech"} | {f"speech_p{one}": f"the {one}th percentile" for one in PERCENTILES}
    for stem, words in stems.items():
        gain, level = f"{stem}_gain_db", f"{stem}_level_db_spl"
        yield from figure(gain, f"gain for {words}", "dB", "either", 2, point_unit="Hz", partial=True)
        yield from figure(level, f"level of {words}", "dB SPL", None, 0, point_unit="Hz")
    yield Quantity(id="threshold_db_spl", unit="dB SPL", point_unit="Hz", worse=None)
    yield Quantity(id="prescribed_level_db_spl", unit="dB SPL", point_unit="Hz", worse=None)


SPEECH_MAP = Measure(
    "speech-map", list(_quantities()), _read, suits=lambda scenario: scenario.procedure_kind == "speech-map"
)
