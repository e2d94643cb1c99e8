"""What a loopback channel or a reference microphone proves. The aid is in neither path, so these faults are
the rig's, and the take may be made again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake, locate
from hearing_aid.analysis.timing import Slip
from hearing_aid.analysis.validity.overwritten import find_overwritten
from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import FRAME_S, spans
from hearing_aid.audio.levels import Levels, db, db_spl, in_bands, in_stimulus_time
from hearing_aid.audio.spectra import moving_mean, power_spectrogram
from hearing_aid.audio.stimulus import SILENCE_S
from hearing_aid.records.run import Problem
from hearing_aid.rigs.faults import problem

LEVEL_TOLERANCE_DB = 2.5
ROOM_NOISE_DB_SPL = 50
SLOWEST_DECAY_DB_PER_S = 30
"""A reverberation time of 2 s."""
_AIDS_OWN = 10
"""An ear this much louder than the microphone and the gain explain holds a sound that the aid made."""
_RINGING_FRAMES = 79
_Fault = tuple[str, str] | None


@dataclass(frozen=True)
class Testimony:
    fault: Problem | None = None
    cleared: bool = False
    """The stimulus was played and recorded whole, so a break in an ear's sound is the aid's."""
    heard_right: bool = False
    """The right sound is also known to have left the loudspeaker."""
    lag_s: float | None = None
    """When the first marker came at the earliest witness."""


def describe_slip(slip: Slip) -> str:
    return f"near {slip.at_s:.1f} s, {abs(slip.shift_s) * 1000:.0f} ms were " + (
        "put in" if slip.shift_s > 0 else "left out"
    )


def hear_witnesses(
    aligned: AlignedTake, played: np.ndarray, own_sound: Callable[[], tuple[np.ndarray, np.ndarray]]
) -> Testimony:
    """Return what the loopback and the reference microphone show.

    `played` is the stimulus's power in bands. `own_sound` tells what the aids may have radiated.
    """
    witnesses = aligned.take.witnesses
    if not witnesses.has_card:
        return Testimony(cleared=True, heard_right=True)
    heard = []
    if witnesses.loopback:
        heard.append(_Witness("loopback", witnesses.loopback, aligned, played))
        if fault := heard[-1].check_wire():
            return Testimony(problem(*fault, proven=True))
    heard_right = False
    if witnesses.microphone:
        howl, implied = own_sound()
        if heard_right := bool(howl.mean() < 0.5):
            heard.append(_Witness("reference microphone", witnesses.microphone, aligned, played))
            if fault := heard[-1].check_air(howl, implied):
                return Testimony(problem(*fault, proven=True))
    # A witness in which the markers' waveforms are lost could not have seen a slip.
    lags_s = [one.timing.first.lag_s for one in heard if one.timing.first and one.timing.last]
    return Testimony(None, bool(lags_s), heard_right, min(lags_s, default=None))


class _Witness:
    def __init__(self, name: str, sound: Audio, aligned: AlignedTake, played: np.ndarray) -> None:
        self._name, self._sound, self._aligned = name, sound, aligned
        power = power_spectrogram(sound)
        ((alignment, self.timing),) = locate(sound, power, aligned.spectra.played)
        # A microphone may hear the stimulus less clearly than an ear does.
        ear = max(aligned.alignments.values(), key=lambda one: one.confidence)
        self._alignment = alignment if alignment.found else ear
        self._heard = in_bands(power[0])
        self._whole = self._in_stimulus_time(power[0].sum(axis=1))
        self._levels = Levels(played, self._in_stimulus_time(self._heard), aligned.take.programme_s)

    def check_wire(self) -> _Fault:
        if fault := self._missing(in_air=False) or self._dropout():
            return fault
        if (gap_s := _first_gap_s(self._aligned.stimulus_power.sum(axis=1), self._whole)) is not None:
            return "dropout", f"The loopback shows a gap in the stimulus at {gap_s:.1f} s."
        return self._wrong_level(*np.zeros((2, len(self._levels.played)), dtype=bool))

    def check_air(self, howl: np.ndarray, implied: np.ndarray) -> _Fault:
        """Return the fault that the reference microphone shows, if any.

        `implied` is the least power at the head that could explain the ears, in each frame.
        """
        if fault := self._missing(in_air=True) or self._dropout():
            return fault
        # The microphone hears what an aid radiates too. That must never win the aid a second try.
        recent = moving_mean(self._heard.sum(axis=1), 21, axis=0) + pascal(ROOM_NOISE_DB_SPL) ** 2
        bursts = moving_mean((implied > _AIDS_OWN * recent) * 1.0, _RINGING_FRAMES, axis=0) > 0
        from_aids = self._in_stimulus_time(howl | bursts)
        whole = self._aligned.stimulus_power.sum(axis=1, keepdims=True)
        if noise := _room_noise(self._levels, whole, from_aids):
            return "room-noise", noise
        return self._wrong_level(self._in_stimulus_time(howl), from_aids)

    def _in_stimulus_time(self, values: np.ndarray) -> np.ndarray:
        frames = len(self._aligned.stimulus_power)
        return in_stimulus_time(values, frames, self._alignment.lag_s, self._alignment.drift_ppm)

    def _missing(self, in_air: bool) -> _Fault:
        if self._alignment.found:
            return None
        samples = self._sound.samples
        if samples.std() < pascal(ROOM_NOISE_DB_SPL - 5):
            return "wrong-level", f"The {self._name} holds no stimulus."
        if in_air and samples[: round(SILENCE_S * self._sound.rate_hz)].std() > pascal(ROOM_NOISE_DB_SPL):
            return "room-noise", f"Noise at the {self._name} covers the stimulus."
        return "wrong-stimulus", f"The {self._name} holds a sound that is not this stimulus."

    def _dropout(self) -> _Fault:
        what = find_overwritten(self._sound, self._aligned.take.stimulus, self._alignment.lag_s)
        what = what or next(map(describe_slip, self.timing.slips), None)
        return ("dropout", f"The {self._name} shows that {what}.") if what else None

    def _wrong_level(self, howl: np.ndarray, from_aids: np.ndarray) -> _Fault:
        """Return a fault if the markers are at the wrong level. An aid's own burst or howl does not count."""
        levels = self._levels
        first_db, last_db = (
            0 if howl[marker].any() else min(np.median(gain_db), 0 if from_aids[marker].any() else np.inf)
            for gain_db, marker in zip(levels.marker_gains_db, levels.markers, strict=True)
        )
        # The programme's reverberation can raise the last marker.
        if abs(error_db := max(first_db, min(last_db, 0), key=abs)) <= LEVEL_TOLERANCE_DB:
            return None
        off = f"{error_db:+.1f} dB from its level" if error_db > -60 else "missing"
        return "wrong-level", f"At the {self._name}, the stimulus is {off}."


def _first_gap_s(played: np.ndarray, heard: np.ndarray) -> float | None:
    least = np.minimum.reduce([np.roll(played, step) for step in (-1, 0, 1)])
    gaps = np.flatnonzero((least > pascal(40) ** 2) & (heard < 0.01 * least))
    return float(gaps[0] * FRAME_S) if len(gaps) else None


def _room_noise(levels: Levels, whole: np.ndarray, from_aids: np.ndarray) -> str | None:
    """Describe sound that the stimulus, its reverberation and the loudspeaker's distortion do not explain.

    `whole` is the stimulus's power at all frequencies, since a tone below the bands has overtones in them.
    """
    played = moving_mean(np.hstack([levels.played, whole]), 5, axis=0)
    fall_db = SLOWEST_DECAY_DB_PER_S * FRAME_S * np.arange(len(played))[:, None]
    ringing = 10 ** ((np.maximum.accumulate(db(played) + fall_db) - fall_db) / 10)
    explained = 10 * ringing[:, :-1] + 0.02 * ringing[:, -1:]
    level_db_spl = db_spl(np.maximum(levels.heard - explained, 0).sum(axis=1))
    for start, stop in spans((level_db_spl > ROOM_NOISE_DB_SPL) & ~from_aids):
        if (stop - start) * FRAME_S >= 0.05:
            loudest = level_db_spl[start:stop].max()
            return f"The reference microphone heard {loudest:.0f} dB SPL of noise at {start * FRAME_S:.1f} s."
    return None
