"""The sound at the aid and the sound in the coupler, in pascal and on one time axis."""

from dataclasses import dataclass, field

import numpy as np
import scipy.fft

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import Ear
from hearing_aid.audio.spectra import read_padded
from hearing_aid.audio.stimulus import marker_spans_s
from hearing_aid.records.take import Take
from hearing_aid.records.test_box import NOISE_BAND_HZ
from hearing_aid.simulator.earmoulds import SEALED_NOISE_DB_SPL

_LONGEST_DELAY_S = 0.2


@dataclass(frozen=True)
class Spectrum:
    hz: np.ndarray
    power: np.ndarray
    """In pascal squared. The bins add up to the sound's mean square."""

    @property
    def bin_hz(self) -> float:
        return float(self.hz[1])

    def bins(self, low_hz: float, high_hz: float) -> slice:
        return slice(*self.hz.searchsorted([low_hz, high_hz]))

    def between(self, low_hz: float, high_hz: float) -> float:
        return float(self.power[self.bins(low_hz, high_hz)].sum())

    def noise_near(self, hz: float) -> float:
        """Return the noise in one bin. The median passes over tones, and is ln 2 of the mean."""
        reach_hz = 20 * self.bin_hz
        return float(np.median(self.power[self.bins(hz - reach_hz, hz + reach_hz)]) / np.log(2))


@dataclass(frozen=True)
class Signal:
    """One microphone. Its times count from when the programme's start reached it."""

    sound: Audio
    start_s: float
    response_db: dict[float, float] = field(default_factory=dict)

    @property
    def highest_hz(self) -> float:
        """A converter's filter cuts what is higher."""
        return 0.45 * self.sound.rate_hz

    def samples(self, from_s: float, to_s: float) -> np.ndarray:
        start = round((self.start_s + from_s) * self.sound.rate_hz)
        stop = start + round((to_s - from_s) * self.sound.rate_hz)
        return read_padded(self.sound, start, stop)[0].astype(float)

    def spectrum(self, from_s: float, to_s: float) -> Spectrum:
        samples = self.samples(from_s, to_s)
        window = np.hanning(len(samples))
        hz = scipy.fft.rfftfreq(len(samples), 1 / self.sound.rate_hz)
        power = 2 * np.abs(scipy.fft.rfft(samples * window)) ** 2 / (len(samples) * np.sum(window**2))
        return Spectrum(hz, power * self.correction(hz))

    def correction(self, hz: np.ndarray) -> np.ndarray:
        """Return the factor on power that takes the microphone's own response out."""
        known_hz, known_db = zip(*sorted(self.response_db.items() or [(1, 0)]), strict=True)
        return 10 ** (-np.interp(np.log(np.maximum(hz, 1)), np.log(known_hz), known_db) / 10)


@dataclass(frozen=True)
class Signals:
    sent: Signal
    """The stimulus, as it went to the loudspeaker."""
    input: Signal
    """The reference microphone. A simulated box has none, since there the stimulus is what arrives."""
    output: Signal
    coupler_noise: float | None
    """The mean square within NOISE_BAND_HZ with the aid off, if that is known."""

    @property
    def highest_hz(self) -> float:
        return self.output.highest_hz

    def input_noise(self, from_s: float, to_s: float) -> Spectrum:
        """Return the noise at the aid, from a stretch in which nothing is played."""
        if self.input is not self.sent:
            return self.input.spectrum(from_s, to_s)
        hz = self.output.spectrum(from_s, to_s).hz
        return Spectrum(hz, np.full(len(hz), pascal(SEALED_NOISE_DB_SPL) ** 2 / len(hz)))


def signals_of(take: Take, ear: Ear, lag_s: float) -> Signals:
    """Return one ear's signals. `lag_s` is that of its recording behind the stimulus."""
    start_s, box, microphone = take.programme_s[0], take.box, take.witnesses.microphone
    samples = take.recording.samples[:, take.ears.index(ear)] * take.channels[ear].full_scale_pa
    sent, heard = Signal(take.stimulus, start_s), Audio(samples, take.recording.rate_hz)
    if not (box and microphone):
        share = 2 * (NOISE_BAND_HZ[1] - NOISE_BAND_HZ[0]) / heard.rate_hz
        return Signals(sent, sent, Signal(heard, start_s + lag_s), share * pascal(SEALED_NOISE_DB_SPL) ** 2)
    arrival_s = start_s + _lag_s(take, microphone, lag_s)
    return Signals(
        sent,
        Signal(microphone, arrival_s, box.responses_db.get("reference_microphone", {})),
        Signal(heard, start_s + lag_s, box.responses_db.get(ear, {})),
        pascal(box.noise_db_spl[ear]) ** 2 if ear in box.noise_db_spl else None,
    )


def _lag_s(take: Take, microphone: Audio, ear_lag_s: float) -> float:
    """Return the reference microphone's lag, from the first marker. The ear's is later by the aid's delay."""
    from_s, to_s = marker_spans_s(take.programme_s)[0]
    marker = Audio(Signal(take.stimulus, 0).samples(from_s, to_s), take.stimulus.rate_hz)
    played = marker.resampled(microphone.rate_hz).samples[:, 0]
    earliest_s = ear_lag_s - _LONGEST_DELAY_S
    heard = Signal(microphone, earliest_s).samples(from_s, to_s + 1.1 * _LONGEST_DELAY_S)
    match = scipy.fft.irfft(scipy.fft.rfft(heard) * scipy.fft.rfft(played, len(heard)).conj(), len(heard))
    return earliest_s + int(np.abs(match[: len(heard) - len(played)]).argmax()) / microphone.rate_hz
