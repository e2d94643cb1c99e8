"""The checks of one take: its witnesses, each ear, and the two ears together."""

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.validity.channels import same_ear
from hearing_aid.analysis.validity.ears import EarChecks, cut
from hearing_aid.analysis.validity.witnesses import Testimony, hear_witnesses
from hearing_aid.audio import Audio
from hearing_aid.audio.levels import BANDS_HZ, in_bands
from hearing_aid.audio.stimulus import marker_spans_s
from hearing_aid.intelligibility.audiogram import nal_rp_gain_db
from hearing_aid.records.run import Problem
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import problem


def check_samples(take: Take) -> list[Problem]:
    """Return the faults that make alignment and detection pointless."""
    recording, witnesses = take.recording, take.witnesses
    sounds = filter(None, (recording, witnesses.microphone, witnesses.loopback))
    if not all(np.isfinite(sound.samples).all() for sound in sounds):
        # No microphone gives these, whatever the aid does.
        return [problem("non-finite", "The recording has NaN or infinite samples.", proven=True)]
    if recording.duration_s < take.programme_s[1]:
        return [cut(take)]
    return []


def check_take(aligned: AlignedTake) -> list[Problem]:
    """Return why the take cannot be measured, or nothing if it can."""
    played = in_bands(aligned.stimulus_power)
    ears = [EarChecks(aligned, ear, played) for ear in aligned.ears]
    rig = hear_witnesses(aligned, played, lambda: _own_sound(ears))
    if rig.fault is None:
        return _check_ears(aligned, ears, rig)
    # A fault of the rig explains the ears' problems, but it must not hide an aid that failed.
    found = _check_ears(aligned, ears, rig) if rig.fault.code == "room-noise" else _lone_aid_fault(ears, rig)
    return [rig.fault, *(one for one in found if one.code != "wrong-stimulus")]


def _own_sound(ears: list[EarChecks]) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames with howl, and the least sound at the head that could explain each frame's level."""
    howl = np.any([ear.near(["howl"]) for ear in ears], axis=0)
    gains = [10 ** (max(ear.levels.marker_gains_db.max(), 0) / 10) for ear in ears]
    return howl, np.max([ear.heard.sum(axis=1) / gain for ear, gain in zip(ears, gains, strict=True)], axis=0)


def _check_ears(aligned: AlignedTake, ears: list[EarChecks], rig: Testimony) -> list[Problem]:
    take = aligned.take
    found = list(dict.fromkeys(filter(None, (ear.find_problem(rig) for ear in ears))))
    codes = [one.code for one in found]
    wired = len(ears) == 2 and take.witnesses.has_card
    if wired and "wired-through" not in codes and same_ear(_first_marker(take, ears[0].alignment.lag_s)):
        return [problem("duplicated-ears", "Both channels hold the same ear.")]
    if codes == ["dropout"] * len(ears) and take.witnesses.flagged:
        return [problem("dropout", f"{found[0].message} The card reported it.", proven=True)]
    if wired and not found and _swapped(aligned, *ears):
        return [problem("swapped-ears", "Each channel has the gain of the other ear's audiogram.")]
    return found


def _first_marker(take: Take, lag_s: float) -> Audio:
    """Return the recording of the first marker. Unlike a tone, noise always differs between two ears."""
    rate_hz = take.recording.rate_hz
    start, stop = (round((at_s + lag_s) * rate_hz) for at_s in marker_spans_s(take.programme_s)[0])
    return Audio(take.recording.read(start, stop), rate_hz)


def _lone_aid_fault(ears: list[EarChecks], rig: Testimony) -> list[Problem]:
    """Return a fault that only one ear has. A fault of the card or the loudspeaker would be in both."""
    if not all(ear.alignment.found for ear in ears):
        return []
    found = [*filter(None, (ear.aid_fault(rig) for ear in ears))]
    return found if len(found) < len(ears) else []


def _swapped(aligned: AlignedTake, left: EarChecks, right: EarChecks) -> bool:
    """Return True if each ear has the other's gain. That shows only if the prescriptions differ clearly."""
    left_db, right_db = (nal_rp_gain_db(aligned.fitting.audiograms[ear], BANDS_HZ) for ear in aligned.ears)
    due_db = np.median(left_db - right_db)
    if abs(due_db) < 5 or (left.near(["howl"]) | right.near(["howl"])).mean() > 0.5:
        return False
    measured_db = np.median(left.levels.marker_gains_db[0] - right.levels.marker_gains_db[0])
    return bool(abs(measured_db + due_db) < 0.4 * abs(due_db))
