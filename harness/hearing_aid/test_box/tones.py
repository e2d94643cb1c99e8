"""Programmes of stepped tones, and what the aid made of each tone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.levels import db, db_spl
from hearing_aid.errors import HearingAidError
from hearing_aid.project.generated import RATE_HZ
from hearing_aid.test_box.signals import Signals, Spectrum

LINE_BINS = 3
"""A tone's power lies within this many bins of its frequency."""
_GUARD_S = 0.015
"""The end of a tone is left out, which allows for an error in the alignment."""
MOST_SHIFT_HZ = 110
_CLEAR_DB = 20
"""A tone this far over the noise in its band is read to about 0.3 dB."""
_STEADY_DB = 0.4
_LEVEL_TOLERANCE_DB = 1
_LOWEST_HZ = 100


class Step(NamedTuple):
    """A tone, of which the last `read_s` are read. At 0 Hz it is silence."""

    part: str
    hz: int
    level_db_spl: int
    duration_s: float
    read_s: float = 0.12


class Placed(NamedTuple):
    step: Step
    start_s: float

    @property
    def end_s(self) -> float:
        return self.start_s + self.step.duration_s

    @property
    def read(self) -> tuple[float, float]:
        return self.end_s - self.step.read_s, self.end_s - _GUARD_S


def played_hz(hz: int) -> int:
    """Return the frequency that stands for a tone, which is within 1% of it.

    At a simple fraction of an aid's sample rate, every sample could miss the peaks, and mislead its limiter.
    """
    return {1600: 1590, 2000: 1990, 4000: 3980, 8000: 7940}.get(hz, hz)


def placed(steps: Sequence[Step]) -> list[Placed]:
    ends_s = np.cumsum([step.duration_s for step in steps]).tolist()
    return [Placed(step, end_s - step.duration_s) for step, end_s in zip(steps, ends_s, strict=True)]


def stepped_tones(steps: Sequence[Step], corrections_db: Mapping[int, float]) -> Audio:
    """Return the steps in a row. The corrections make up for the loudspeaker."""

    def tone(step: Step) -> np.ndarray:
        time_s = np.arange(round(step.duration_s * RATE_HZ)) / RATE_HZ
        peak_pa = np.sqrt(2) * pascal(step.level_db_spl + corrections_db.get(step.hz, 0))
        return peak_pa * np.sin(2 * np.pi * played_hz(step.hz) * time_s)

    return Audio(np.concatenate([tone(step) for step in steps]), RATE_HZ)


@dataclass(frozen=True)
class Tone:
    step: Step
    gain_db: float
    """From the reference microphone to the coupler, at the tone's own frequency."""
    total_db_spl: float
    """All that is in the coupler, harmonics too."""
    shift_hz: float
    is_clear: bool
    """Whether it stands out from the noise. If not, its gain and level are only upper bounds."""
    is_steady: bool
    chance_db: float
    """How far noise alone can make the two halves of the tone differ."""

    @property
    def is_sound(self) -> bool:
        return self.is_clear and self.is_steady


def read_tone(signals: Signals, one: Placed) -> Tone:
    step, hz, (from_s, to_s) = one.step, played_hz(one.step.hz), one.read
    arrived_db_spl = float(db_spl(_line(signals.input.spectrum(from_s, to_s), hz, hz)))
    if abs(arrived_db_spl - step.level_db_spl) > _LEVEL_TOLERANCE_DB:
        raise HearingAidError(
            f"The reference microphone heard {arrived_db_spl:.1f} dB SPL at {hz} Hz, where "
            f"{step.level_db_spl} were set. Check that the loudspeaker and its amplifier do not limit, that "
            "nothing moves in the box, and that the aid is sealed to the coupler."
        )
    whole = signals.output.spectrum(from_s, to_s)
    heard_hz = _strongest_hz(whole, hz)
    power = _line(whole, hz, heard_hz)
    noise = whole.noise_near(hz) * (2 * LINE_BINS + abs(heard_hz - hz) / whole.bin_hz)
    first, second = (
        _line(signals.output.spectrum(*half), hz, heard_hz)
        for half in ((from_s, (from_s + to_s) / 2), ((from_s + to_s) / 2, to_s))
    )
    is_clear = bool(db(power) - db(noise) > _CLEAR_DB)
    chance_db = 20 * np.sqrt(noise / power) if is_clear else np.inf  # This is 3.5 standard deviations.
    most = power if is_clear else (np.sqrt(power) + np.sqrt(noise) / 2) ** 2
    return Tone(
        step,
        gain_db=float(db_spl(most)) - arrived_db_spl,
        total_db_spl=float(db_spl(whole.between(_LOWEST_HZ, np.inf))),
        shift_hz=heard_hz - hz,
        is_clear=is_clear,
        is_steady=bool(abs(db(first) - db(second)) < _STEADY_DB + chance_db),
        chance_db=float(chance_db),
    )


def _strongest_hz(spectrum: Spectrum, hz: float) -> float:
    """Return where the tone came out, since an aid may shift frequencies."""
    reach_hz = min(MOST_SHIFT_HZ, 0.4 * hz)
    near = spectrum.bins(hz - reach_hz, hz + reach_hz)
    peak = near.start + int(spectrum.power[near].argmax())
    line = slice(peak - 2, peak + 3)
    return float(np.average(spectrum.hz[line], weights=spectrum.power[line] + 1e-30))


def _line(spectrum: Spectrum, hz: float, heard_hz: float) -> float:
    """Return the tone's power. Where a shift begins, a part of it is shifted and a part is not."""
    low_hz, high_hz = sorted((hz, heard_hz))
    return spectrum.between(low_hz - LINE_BINS * spectrum.bin_hz, high_hz + LINE_BINS * spectrum.bin_hz)
