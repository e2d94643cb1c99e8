"""Group delay by frequency, from noise. It holds under a frequency shift, which is undone in each band."""

from statistics import fmean

import numpy as np
import scipy.fft

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear
from hearing_aid.records.quantities import Quantity
from hearing_aid.test_box.quantities import HFA_HZ
from hearing_aid.test_box.signals import Signal, signals_of
from hearing_aid.test_box.tones import MOST_SHIFT_HZ

BANDS_HZ = (250, 320, 400, 500, 630, 800, 1000, 1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300)
_HALF_BAND = 0.17
_WIDEST_HALF_HZ = 300
_SMALLEST_SHIFT_HZ = 0.5
_REACH_S = 0.025
"""How far a band's delay may be from that of the whole sound."""
_PAD_S = 0.1
_ERROR_S = 0.00005
"""A band is left out if chance could move its delay by more than this, as one standard deviation."""


def _read(take: AlignedTake, ear: Ear) -> dict[str, object]:
    signals = signals_of(take.take, ear, take.lag_s(ear))
    rate_hz, length_s = signals.output.sound.rate_hz, take.played.duration_s + 2 * _PAD_S
    arriving = Signal(signals.input.sound.resampled(rate_hz), signals.input.start_s)
    sounds = [Audio(one.samples(-_PAD_S, length_s - _PAD_S), rate_hz) for one in (arriving, signals.output)]
    first, second = (round((one.start_s - _PAD_S) * rate_hz) for one in (arriving, signals.output))
    spectra = [scipy.fft.rfft(one.samples[:, 0].astype(float)) for one in sounds]
    bands = {
        hz: found
        for hz in BANDS_HZ
        if hz + _WIDEST_HALF_HZ + MOST_SHIFT_HZ < signals.highest_hz
        and (found := _delay_and_shift(spectra[0], spectra[1], hz, sounds[0].duration_s))
    }
    delays_ms = {
        hz: round(1000 * (lag_s + (second - first) / rate_hz), 3) for hz, (lag_s, _) in bands.items()
    }
    shift_hz = max((shift_hz for _, shift_hz in bands.values()), key=abs, default=0)
    has_hfa = delays_ms.keys() >= {*HFA_HZ}
    return {
        "group_delay_ms": delays_ms,
        "hfa_group_delay_ms": fmean(delays_ms[hz] for hz in HFA_HZ) if has_hfa else None,
        "frequency_shift_hz": round(shift_hz, 1) if abs(shift_hz) > _SMALLEST_SHIFT_HZ else None,
    }


def _delay_and_shift(
    arriving: np.ndarray, heard: np.ndarray, hz: float, length_s: float
) -> tuple[float, float] | None:
    """Return the lag and the shift at which the spectra agree best in a band, if they agree well."""
    half_hz = min(_HALF_BAND * hz, _WIDEST_HALF_HZ)
    reach = round((half_hz + MOST_SHIFT_HZ) * length_s)
    bins = np.arange(-reach, reach)
    offsets_hz, inside = bins / length_s, np.abs(bins / length_s) < half_hz
    source, sound = arriving[round(hz * length_s) + bins] * inside, heard[round(hz * length_s) + bins]
    time_s = np.arange(len(bins)) * length_s / len(bins)

    def delayed(lags_s: np.ndarray) -> np.ndarray:
        return source * np.exp(-2j * np.pi * offsets_hz * lags_s[:, None])

    # The output times the input, at the right lag, is a tone whose frequency is the shift.
    lags_s, wave = np.arange(-_REACH_S, _REACH_S, 0.2 / half_hz), scipy.fft.ifft(sound)
    size = scipy.fft.next_fast_len(4 * len(bins))
    beats = np.abs(scipy.fft.fft(wave * scipy.fft.ifft(delayed(lags_s)).conj(), size))
    row, column = np.unravel_index(beats.argmax(), beats.shape)
    step_hz = len(bins) / length_s / size
    shift_hz = step_hz * (scipy.fft.fftfreq(size)[column] * size + _vertex(beats[row], int(column)))
    sound = scipy.fft.fft(wave * np.exp(-2j * np.pi * shift_hz * time_s)) * inside
    fine_s = lags_s[row] + np.linspace(-0.3, 0.3, 31) / half_hz
    match = np.abs(delayed(fine_s).conj() @ sound)
    best = int(match.argmax())
    error = 1 - match[best] ** 2 / (np.vdot(source, source).real * np.vdot(sound, sound).real + 1e-30)
    # This is the Cramer-Rao bound for a flat band.
    spread_s = np.sqrt(3 * max(error, 0) / (1.000001 - error) / (2 * inside.sum())) / (2 * np.pi * half_hz)
    if spread_s > _ERROR_S or error > 0.5 or best in (0, len(match) - 1):
        return None
    return float(fine_s[best] + (fine_s[1] - fine_s[0]) * _vertex(match, best)), float(shift_hz)


def _vertex(values: np.ndarray, peak: int) -> float:
    """Return how far from a peak the parabola through it and its neighbours has its top, in steps."""
    before, at, after = values.take([peak - 1, peak, peak + 1], mode="wrap")
    return float((before - after) / (2 * (before - 2 * at + after) - 1e-30))


GROUP_DELAY = Measure(
    "group-delay",
    [
        Quantity(id="hfa_group_delay_ms", name="HFA group delay", unit="ms", worse="either", margin=0.3),
        Quantity(id="group_delay_ms", unit="ms", point_unit="Hz", worse="either", margin=0.5, partial=True),
        Quantity(
            id="frequency_shift_hz",
            unit="Hz",
            worse=None,
            note="The aid has a frequency shift of {value}. Each sound was read where it came out.",
        ),
    ],
    _read,
    suits=lambda scenario: scenario.procedure_kind == "data-sheet",
)
