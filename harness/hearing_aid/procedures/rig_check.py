"""Checks of a bench with noise: the quick one before every run, and the full one of `rig check`."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hearing_aid.analysis.validity import align_take, check_samples, check_take
from hearing_aid.audio import pascal
from hearing_aid.audio.events import EARS, Ear, Event
from hearing_aid.audio.levels import Levels, band_power, db, db_spl, in_stimulus_time
from hearing_aid.audio.spectra import power_spectrogram
from hearing_aid.audio.stimulus import MARKER_DB_SPL, pink_noise
from hearing_aid.records.run import Problem
from hearing_aid.records.take import Take
from hearing_aid.rigs.calibration import SPARE_LATENCY_S, CalibratedCard
from hearing_aid.rigs.devices import DIRECT_APIS
from hearing_aid.rigs.faults import RigError, problem
from hearing_aid.rigs.rig import Rig

AID_FAULTS = ("not-amplified", "aid-stopped", "clipped")
"""Before a run these are left to the takes, which keep the audio as evidence and have a detector."""
NOISE_DB_SPL = 50
CROSSTALK_DB = -30
LINEARITY_DB = 1.5


@dataclass(frozen=True)
class CheckResult:
    check: str
    measured: str
    problems: tuple[Problem, ...] = ()


class _Probe:
    """A take of noise."""

    def __init__(self, rig: Rig, duration_s: float = 1, level_db_spl: float = MARKER_DB_SPL) -> None:
        self.take = rig.play(pink_noise(duration_s, level_db_spl))
        self.broken = check_samples(self.take)
        self.aligned = None if self.broken else align_take(self.take, rig.fitting)
        self.alignments = [*self.aligned.alignments.values()] if self.aligned else []

    def problems(self) -> list[Problem]:
        return (
            check_take(replace(self.aligned, events=tuple(_howls(self.take))))
            if self.aligned
            else self.broken
        )

    def levels(self, lag_s: float) -> list[Levels]:
        played = band_power(self.take.stimulus)[0]
        return [
            Levels(played, in_stimulus_time(heard * scale_pa**2, len(played), lag_s), self.take.programme_s)
            for heard, scale_pa in zip(band_power(self.take.recording), self.take.full_scale_pa, strict=True)
        ]

    def power(self, lag_s: float) -> np.ndarray:
        """Per ear, during the noise."""
        return np.array([one.heard[one.programme].sum(axis=1).mean() for one in self.levels(lag_s)])

    @property
    def lag_s(self) -> float:
        return max(self.alignments, key=lambda alignment: alignment.confidence).lag_s


def _howls(take: Take) -> list[Event]:
    """In a take of noise, no detector is needed: a howl is any loud tone."""
    power = power_spectrogram(take.recording).mean(axis=1)[:, 6:]
    tonal = np.sort(power)[:, -6:].sum(axis=1) > 0.6 * power.sum(axis=1)
    loud = power.sum(axis=1) * np.square(take.full_scale_pa) > pascal(MARKER_DB_SPL) ** 2
    return [
        Event("howl", ear, 0, take.recording.duration_s)
        for ear, howls in zip(EARS, tonal & loud, strict=True)
        if howls
    ]


def _swapped(both: np.ndarray, left_only: np.ndarray) -> list[Problem]:
    left_db, right_db = db(both / left_only)
    if left_db > 3 and left_db > 2 * right_db:
        return [
            problem("swapped-ears", f"Muting the right aid lowered the left channel by {left_db:.0f} dB.")
        ]
    return []


def quick_check(rig: Rig) -> list[Problem]:
    can_mute = rig.aid.mute([])  # A run that was killed may have left an aid muted.
    probe = _Probe(rig)
    problems = probe.problems()
    if problems and all(one.proven_rig_fault for one in problems) and rig.settings.retries:
        probe = _Probe(rig)  # One slammed door should not cost the night.
        problems = probe.problems()
    if can_mute and all(one.code in AID_FAULTS for one in problems):
        try:
            rig.aid.mute(["right"])
            problems += _swapped(probe.power(probe.lag_s), _Probe(rig).power(probe.lag_s))
        finally:
            rig.aid.mute([])
    return problems


def check_before_run(rig: Rig) -> None:
    """Note what the quick check finds in the rig's record, so that a faulty rig refuses to play."""
    if rig.record.problems:
        return
    try:
        rig.note(problems=tuple(one for one in quick_check(rig) if one.code not in AID_FAULTS))
    except RigError as error:
        rig.note(problems=(error.problem,))


def full_check(rig: Rig, have_done: Callable[[str], None]) -> Iterator[CheckResult]:
    """`have_done` asks the user to switch aids on and off where the driver cannot."""

    def leave_on(*ears: Ear) -> None:
        if not rig.aid.mute([ear for ear in EARS if ear not in ears]):
            have_done(_switching(ears))

    probe = _Probe(rig, duration_s=5)
    problems = tuple(probe.problems())
    yield CheckResult(
        "routing", "" if problems else "the stimulus, amplified, in two distinct ears", problems
    )
    if problems:
        return
    lag_s = probe.lag_s
    yield _host_api(rig)
    yield _latency(rig, lag_s)
    drift_ppm = max((alignment.drift_ppm for alignment in probe.alignments), key=abs)
    yield CheckResult("drift", f"{drift_ppm:+.0f} ppm, corrected in each take")
    alone = []
    try:
        for ear in EARS:
            leave_on(ear)
            alone.append(_Probe(rig).power(lag_s))
        leave_on()
        off = _Probe(rig)
        soft, loud = (_Probe(rig, 1, level_db_spl).levels(lag_s) for level_db_spl in (70, 80))
    finally:
        leave_on(*EARS)
    swapped = tuple(_swapped(probe.power(lag_s), alone[0]))
    yield CheckResult("ears", "" if swapped else "left on the left channel", swapped)
    if not swapped:
        yield _crosstalk(np.array(alone), off.power(lag_s))
    yield _noise(off.levels(lag_s))
    yield _linearity(soft, loud)


def _switching(on: Collection[Ear]) -> str:
    states = " and ".join(f"the {ear} aid {'on' if ear in on else 'off'}" for ear in EARS)
    return f"Leave the aids in the ears, with {states}"


def _host_api(rig: Rig) -> CheckResult:
    if not isinstance(rig.audio, CalibratedCard):
        return CheckResult("card", "simulated")
    card = rig.audio.card
    direct = card.settings.exclusive and any(api in card.description for api in DIRECT_APIS)
    return CheckResult(
        "card",
        card.description + ("" if direct else "; it may alter the sound: prefer ASIO or WASAPI exclusive"),
    )


def _latency(rig: Rig, lag_s: float) -> CheckResult:
    measured = f"{lag_s * 1000:.0f} ms, aid included"
    if isinstance(rig.audio, CalibratedCard):
        then_s = rig.audio.calibration.latency_s
        if lag_s > then_s + SPARE_LATENCY_S:
            message = f"The latency has grown from {then_s * 1000:.0f} to {lag_s * 1000:.0f} ms."
            return CheckResult("latency", measured, (problem("uncalibrated", message),))
    return CheckResult("latency", measured)


def _crosstalk(alone: np.ndarray, off: np.ndarray) -> CheckResult:
    """`alone[i, j]` is the power in channel j with only aid i on."""
    own, other = alone.diagonal(), alone[::-1].diagonal()
    # A rise of under 1 dB over the leaked sound is within the spread of the measurement.
    rise = np.maximum(other - 1.25 * off, 0)
    if not rise.any():
        return CheckResult("crosstalk", f"none above {db(0.25 * off / own[::-1]).max():.0f} dB")
    worst_db = db(rise / own[::-1]).max()
    message = f"One aid is heard in the other ear's channel at {worst_db:.0f} dB."
    return CheckResult("crosstalk", f"{worst_db:.0f} dB", _if(worst_db > CROSSTALK_DB, "crosstalk", message))


def _noise(off: list[Levels]) -> CheckResult:
    level_db_spl = float(db_spl(max(one.noise.sum() for one in off)))
    message = f"With the aids off an ear holds {level_db_spl:.0f} dB SPL of noise, over {NOISE_DB_SPL}."
    return CheckResult(
        "noise floor", f"{level_db_spl:.0f} dB SPL", _if(level_db_spl > NOISE_DB_SPL, "noisy", message)
    )


def _linearity(soft: list[Levels], loud: list[Levels]) -> CheckResult:
    """On the sound that leaks past the aids, since they compress."""
    soft_db, loud_db = (np.array([one.gain_db(one.programme) for one in ears]) for ears in (soft, loud))
    clear = np.array([one.heard[one.programme].mean(axis=0) > 5 * one.noise for one in soft])
    if not clear.any():
        return CheckResult("linearity", "not measured: too little sound leaks past the aids")
    error_db = np.median((loud_db - soft_db)[clear])
    message = f"A step of 10 dB arrived as {10 + error_db:.1f} dB."
    problems = _if(abs(error_db) > LINEARITY_DB, "non-linear", message)
    return CheckResult("linearity", f"{error_db:+.1f} dB over a step of 10 dB", problems)


def _if(wrong: bool | np.bool_, code: str, message: str) -> tuple[Problem, ...]:
    return (problem(code, message),) if wrong else ()
