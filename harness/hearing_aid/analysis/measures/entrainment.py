"""Entrainment: a canceller takes a tonal input for feedback, and adds sound that was never played."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear
from hearing_aid.audio.spectra import moving_mean
from hearing_aid.audio.stimulus import marker_spans_s
from hearing_aid.intelligibility.audibility import decibels
from hearing_aid.intelligibility.wearer import power_density
from hearing_aid.records.quantities import Quantity

WINDOW_SAMPLES = 2000
"""Bins of 10 Hz: the added tones lie one over the loop delay, some 130 Hz, from those that were played."""
SHIFT_BINS = 3
REVERBERATION_FRAMES = 3
FOREIGN_DB = 10
FLOOR_DB = -30
"""Below this the figure would follow the noise of aid and rig."""


def _read(take: AlignedTake, ear: Ear) -> dict[str, float]:
    """Return the share of the output's power, in dB, that lies well above what the input explains."""
    stimulus, recording, programme_s = take.take.stimulus, take.recorded(ear), take.take.programme_s
    marker_s = marker_spans_s(programme_s)[0]
    played = _power(stimulus, programme_s)
    # The recent past and the neighbouring bins explain sound too: the room rings, and the aid may shift.
    padded = np.pad(played, ((REVERBERATION_FRAMES, 0), (SHIFT_BINS, SHIFT_BINS)))
    explaining = sliding_window_view(padded, (REVERBERATION_FRAMES + 1, 2 * SHIFT_BINS + 1)).max(axis=(2, 3))
    lag_s = max(take.lag_s(ear), -marker_s[0])
    # The marker is noise, and comes before the programme can have misled the canceller.
    noise_in, noise_out = (
        moving_mean(power.mean(axis=0), 41, axis=0)
        for power in (_power(stimulus, marker_s), _power(recording, marker_s, lag_s))
    )
    gain = noise_out / np.maximum(noise_in, noise_in.max() / 1000)
    heard = _power(recording, programme_s, lag_s)[: len(played)]
    foreign = heard > explaining[: len(heard)] * gain * 10 ** (FOREIGN_DB / 10)
    share_db = float(decibels(heard[foreign].sum() / heard.sum()))
    return {"entrainment_db": round(max(share_db, FLOOR_DB), 2)}


def _power(sound: Audio, span_s: tuple[float, float], lag_s: float = 0) -> np.ndarray:
    start, stop = (round((time_s + lag_s) * sound.rate_hz) for time_s in span_s)
    return power_density(Audio(sound.read(start, stop), sound.rate_hz), WINDOW_SAMPLES)


_SHARE = Quantity(
    id="entrainment",
    reading="entrainment_db",
    unit="dB",
    span=(FLOOR_DB, 0),
    margin=4,
    ceiling=-15,
    keys={"widening": "bench_widening"},
)
ENTRAINMENT = Measure(
    "entrainment", [_SHARE], _read, suits=lambda scenario: scenario.procedure_kind == "entrainment"
)
