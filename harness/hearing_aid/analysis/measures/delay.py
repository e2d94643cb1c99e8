"""When the aid's sound comes, and with which sign. All is read from the first marker, which is noise."""

import numpy as np
import scipy.fft

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.measures.parts import is_plain
from hearing_aid.analysis.timing import Arrival
from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear
from hearing_aid.audio.spectra import read_padded
from hearing_aid.records.quantities import Quantity

_BEFORE_S = 0.1
_WINDOW_S = 0.4
"""It holds the marker and the room's echo."""
_HZ = np.arange(round(2000 * _WINDOW_S)) / _WINDOW_S
_POLARITY_BANDS_HZ = {350: (200, 500), 700: (500, 1000), 1400: (1000, 2000)}
_LEAST_COHERENCE = 0.45


def _read(take: AlignedTake, ear: Ear) -> dict[str, object]:
    first, latency_s = take.timings[ear].first, take.latency_s
    if first is None:
        return {}
    other = next((one.first for side, one in take.timings.items() if side != ear), None)
    played = _spectrum(take.take.stimulus, first.start_s)
    cross = _spectrum(take.recorded(ear), first.start_s + first.lag_s) * played.conj()
    return {
        "delay_ms": None if latency_s is None else _ms(first.lag_s - latency_s),
        "delay_between_ears_ms": other and _ms(first.lag_s - other.lag_s),
        "polarity": _polarity(cross),
    }


def latency_s(take: AlignedTake) -> float | None:
    """Return how late the rig itself records the stimulus, if a witness shows it."""
    witnesses = take.take.witnesses
    if not witnesses.has_card:
        return 0
    # A loopback leaves the way through the air in the delay, but it is never hidden by howl.
    witness = witnesses.loopback or witnesses.microphone
    lag_s = take.lag_s(take.ears[0])
    first: Arrival | None = (
        take.spectra.played.probes.timing(witness, lag_s, lag_s).first if witness else None
    )
    return first.lag_s if first else None


def _ms(seconds: float) -> float:
    return round(1000 * seconds, 2)


def _spectrum(sound: Audio, marker_s: float) -> np.ndarray:
    start = (marker_s - _BEFORE_S) * sound.rate_hz
    samples = read_padded(sound, round(start), round(start) + round(_WINDOW_S * sound.rate_hz))[0]
    late_s = (round(start) - start) / sound.rate_hz
    return scipy.fft.rfft(samples)[: len(_HZ)] * np.exp(-2j * np.pi * _HZ * late_s)


def _polarity(cross: np.ndarray) -> dict[str, float]:
    """Return the cosine and sine of each band's phase. An inversion changes one of them by 1.4 or more.

    A frequency shift turns the phase all the time, so a band that is shifted has none.
    """
    found: dict[str, float] = {}
    for hz, (low_hz, high_hz) in _POLARITY_BANDS_HZ.items():
        band = cross[(low_hz <= _HZ) & (high_hz > _HZ)]
        if abs(total := band.sum()) > _LEAST_COHERENCE * np.abs(band).sum():
            turn = total / abs(total)
            found |= {f"{hz} Hz, cosine": round(turn.real, 2), f"{hz} Hz, sine": round(turn.imag, 2)}
    return found


def _steady(id: str, name: str, unit: str, margin: float) -> Quantity:
    return Quantity(
        id=id,
        name=name,
        unit=unit,
        worse="either",
        margin=margin,
        widening=1,
        gross=1000,
        optional=True,
        partial=True,
        if_steady=True,
    )


DELAY = Measure(
    "delay",
    [
        _steady("delay_ms", "delay", "ms", 1),
        _steady("delay_between_ears_ms", "delay behind the other ear", "ms", 0.4),
        _steady("polarity", "polarity", "", 1.1),
    ],
    _read,
    suits=is_plain,
)
