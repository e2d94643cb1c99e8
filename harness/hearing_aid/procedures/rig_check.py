"""Checks of a rig with noise: the quick one before every run, and the full one of `rig check`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hearing_aid.alignment import Alignment
from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.pipeline import examine
from hearing_aid.audio import Sound, pascal
from hearing_aid.audio.events import Ear, Event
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
CROSSTALK_BANDS = 4
LINEARITY_DB = 1.5


@dataclass(frozen=True)
class CheckResult:
    check: str
    measured: str
    problems: tuple[Problem, ...] = ()
    judged: bool = True
    """False if the check does not apply to this rig, or could not be measured."""


class _Probe:
    """A take of noise."""

    def __init__(self, rig: Rig, duration_s: float = 1, level_db_spl: float = MARKER_DB_SPL) -> None:
        self.take = rig.play(pink_noise(duration_s, level_db_spl))
        self._fitting = rig.fitting

    @cached_property
    def _examined(self) -> tuple[AlignedTake | None, tuple[Problem, ...]]:
        return examine(self.take, _LoudTones(self.take), self._fitting)

    @property
    def alignments(self) -> list[Alignment]:
        aligned, _ = self._examined
        return [*aligned.alignments.values()] if aligned else []

    def problems(self) -> list[Problem]:
        return list(self._examined[1])

    def levels(self, lag_s: float) -> list[Levels]:
        played = band_power(self.take.stimulus)[0]
        return [
            Levels(played, in_stimulus_time(heard * scale_pa**2, len(played), lag_s), self.take.programme_s)
            for heard, scale_pa in zip(band_power(self.take.recording), self.take.full_scale_pa, strict=True)
        ]

    def power(self, lag_s: float) -> np.ndarray:
        """Return the power during the noise, by ear and band."""
        return np.array([one.heard[one.programme].mean(axis=0) for one in self.levels(lag_s)])

    @property
    def lag_s(self) -> float:
        return max(self.alignments, key=lambda alignment: alignment.confidence).lag_s


class _LoudTones:
    """The detector for a take of noise, where any loud tone is a howl."""

    name = sha256 = "loud tones"

    def __init__(self, take: Take) -> None:
        self._take = take

    def detect(self, recording: Sound, reference: Sound | None) -> list[Event]:
        power = power_spectrogram(self._take.recording).mean(axis=1)[:, 6:]
        tonal = np.sort(power)[:, -6:].sum(axis=1) > 0.6 * power.sum(axis=1)
        loud = power.sum(axis=1) * np.square(self._take.full_scale_pa) > pascal(MARKER_DB_SPL) ** 2
        return [
            Event("howl", ear, 0, self._take.recording.duration_s)
            for ear, howls in zip(self._take.ears, tonal & loud, strict=True)
            if howls
        ]


def _swapped(both: np.ndarray, left_only: np.ndarray) -> list[Problem]:
    left_db, right_db = db(both.sum(axis=1) / left_only.sum(axis=1))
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
        probe = _Probe(rig)  # One passing noise must not stop a whole run.
        problems = probe.problems()
    if can_mute and len(rig.ears) > 1 and all(one.code in AID_FAULTS for one in problems):
        try:
            rig.aid.mute(["right"])
            problems += _swapped(probe.power(probe.lag_s), _Probe(rig).power(probe.lag_s))
        finally:
            rig.aid.mute([])
    return problems


def check_before_run(rig: Rig) -> None:
    """Note what the quick check finds in the rig's record, so that a faulty rig refuses to play."""
    if rig.record.problems or rig.settings.simulated:  # All that could go wrong there is the aid's doing.
        return
    try:
        rig.note(problems=tuple(one for one in quick_check(rig) if one.code not in AID_FAULTS))
    except RigError as error:
        rig.note(problems=(error.problem,))


def full_check(rig: Rig, have_done: Callable[[str], None]) -> Iterator[CheckResult]:
    """Yield the result of each check. `have_done` asks the user to switch aids where the driver cannot."""

    def leave_on(*ears: Ear) -> None:
        if not rig.aid.mute([ear for ear in rig.ears if ear not in ears]):
            states = " and ".join(f"the {ear} aid {'on' if ear in ears else 'off'}" for ear in rig.ears)
            have_done(f"Move nothing, and leave {states}")

    pair = len(rig.ears) > 1
    probe = _Probe(rig, duration_s=5)
    if problems := tuple(probe.problems()):
        yield CheckResult("routing", "", problems)
        return
    where = "two distinct ears" if pair else f"the {rig.ears[0]} ear"
    yield CheckResult("routing", f"the stimulus, amplified, in {where}")
    lag_s = probe.lag_s
    yield _host_api(rig)
    yield _latency(rig, lag_s)
    drift_ppm = max((alignment.drift_ppm for alignment in probe.alignments), key=abs)
    yield CheckResult("drift", f"{drift_ppm:+.0f} ppm, corrected in each take")
    alone = []
    try:
        for ear in rig.ears if pair else ():
            leave_on(ear)
            alone.append(_Probe(rig).power(lag_s))
        leave_on()
        off = _Probe(rig)
        soft, loud = (_Probe(rig, 1, level_db_spl).levels(lag_s) for level_db_spl in (70, 80))
    finally:
        leave_on(*rig.ears)
    if not pair:
        for check in ("ears", "crosstalk"):
            yield CheckResult(check, "not applicable with one ear", judged=False)
    elif swapped := tuple(_swapped(probe.power(lag_s), alone[0])):
        yield CheckResult("ears", "", swapped)
    else:
        yield CheckResult("ears", "left on the left channel")
        yield _crosstalk(alone, off.power(lag_s))
    yield _noise(off.levels(lag_s))
    yield _linearity(soft, loud)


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


def _crosstalk(alone: Sequence[np.ndarray], off: np.ndarray) -> CheckResult:
    """Judge the crosstalk. `alone[i][j]` is the power by band in channel j with only aid i on."""
    found, hidden = [], []
    for own, other in ((0, 1), (1, 0)):
        # Sound that leaks past the other aid hides crosstalk, least so where this aid has the most gain.
        bands = np.argsort(alone[own][own] / off[other])[-CROSSTALK_BANDS:]
        source, heard, leaked = (
            power[bands].sum() for power in (alone[own][own], alone[own][other], off[other])
        )
        # A rise of under 1 dB over the leaked sound is within the spread of the measurement.
        found.append(max(heard - 1.25 * leaked, 0) / source)
        hidden.append(0.25 * leaked / source)
    found_db, most_db = db(np.array(found)).max(), db(np.add(found, hidden)).max()
    if found_db > CROSSTALK_DB:
        message = f"One aid is heard in the other ear's channel at {found_db:.0f} dB."
        return CheckResult("crosstalk", f"{found_db:.0f} dB", (problem("crosstalk", message),))
    if most_db > CROSSTALK_DB:
        return CheckResult(
            "crosstalk",
            f"not measured to its limit of {CROSSTALK_DB} dB: leaked sound hides all below {most_db:.0f} dB. "
            "Use more gain or closed earmoulds",
            judged=False,
        )
    return CheckResult("crosstalk", f"none above {most_db:.0f} dB")


def _noise(off: list[Levels]) -> CheckResult:
    level_db_spl = float(db_spl(max(one.noise.sum() for one in off)))
    message = f"With the aids off an ear holds {level_db_spl:.0f} dB SPL of noise, over {NOISE_DB_SPL}."
    return CheckResult(
        "noise floor", f"{level_db_spl:.0f} dB SPL", _if(level_db_spl > NOISE_DB_SPL, "noisy", message)
    )


def _linearity(soft: list[Levels], loud: list[Levels]) -> CheckResult:
    """Judge the linearity on the sound that leaks past the aids, since the aids themselves compress."""
    soft_db, loud_db = (np.array([one.gain_db(one.programme) for one in ears]) for ears in (soft, loud))
    clear = np.array([one.heard[one.programme].mean(axis=0) > 5 * one.noise for one in soft])
    if not clear.any():
        return CheckResult("linearity", "not measured: too little sound leaks past the aids", judged=False)
    error_db = np.median((loud_db - soft_db)[clear])
    message = f"A step of 10 dB arrived as {10 + error_db:.1f} dB."
    problems = _if(abs(error_db) > LINEARITY_DB, "non-linear", message)
    return CheckResult("linearity", f"{error_db:+.1f} dB over a step of 10 dB", problems)


def _if(wrong: bool | np.bool_, code: str, message: str) -> tuple[Problem, ...]:
    return (problem(code, message),) if wrong else ()
