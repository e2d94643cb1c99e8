"""What a loopback channel or a reference microphone proves. The aid is in neither path, so these faults are
the rig's, and the take may be made again."""

import numpy as np

from hearing_aid.alignment import Alignment, align
from hearing_aid.analysis.validity.continuity import Continuity
from hearing_aid.audio import Audio, pascal
from hearing_aid.audio.events import FRAME_S, spans
from hearing_aid.audio.levels import Levels, band_power, db, db_spl, in_stimulus_time
from hearing_aid.audio.spectra import moving_mean
from hearing_aid.audio.stimulus import SILENCE_S
from hearing_aid.records.run import Problem
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import problem

LEVEL_TOLERANCE_DB = 2.5
ROOM_NOISE_DB_SPL = 50
SLOWEST_DECAY_DB_PER_S = 30
"""A reverberation time of 2 s."""


def check_witnesses(
    take: Take, played: np.ndarray, continuity: Continuity, howl: np.ndarray, ear: Alignment
) -> list[Problem]:
    """`howl` marks the recording's frames where an aid howls, which the microphone may hear too.

    `ear` is the better ear's alignment, for a microphone that hears the stimulus less clearly.
    """
    found = []
    if loopback := take.witnesses.loopback:
        found.append(_check("loopback", loopback, take, played, continuity, np.zeros_like(howl), ear))
    if (microphone := take.witnesses.microphone) and howl.mean() < 0.5:
        found.append(_check("reference microphone", microphone, take, played, continuity, howl, ear))
    return [problem(code, message, proven=True) for code, message in filter(None, found)][:1]


def _check(
    name: str,
    sound: Audio,
    take: Take,
    played: np.ndarray,
    continuity: Continuity,
    howl: np.ndarray,
    ear: Alignment,
) -> tuple[str, str] | None:
    (alignment,) = align(sound, take.stimulus)
    alignment = alignment if alignment.found else ear
    if not alignment.found:
        if sound.samples.std() < pascal(ROOM_NOISE_DB_SPL - 5):
            return "wrong-level", f"The {name} holds no stimulus."
        before = sound.samples[: round(SILENCE_S * sound.rate_hz)]
        if name != "loopback" and before.std() > pascal(ROOM_NOISE_DB_SPL):
            return "room-noise", f"Noise at the {name} covers the stimulus."
        return "wrong-stimulus", f"The {name} holds a sound that is not this stimulus."
    if found := continuity.find_break(sound.samples[:, 0], alignment.lag_s):
        return "dropout", f"The {name} shows that {found}."
    heard, howl = (
        in_stimulus_time(values, len(played), alignment.lag_s, alignment.drift_ppm)
        for values in (band_power(sound)[0], howl)
    )
    levels = Levels(played, heard, take.programme_s)
    if name == "loopback" and (gap_s := _first_gap_s(levels)) is not None:
        return "dropout", f"The loopback shows a gap in the stimulus at {gap_s:.1f} s."
    if name != "loopback" and (noise := _room_noise(levels, howl)):
        return "room-noise", noise
    first_db, last_db = (0 if howl[one].any() else np.median(levels.gain_db(one)) for one in levels.markers)
    # The programme's reverberation can raise the last marker.
    if abs(error_db := max(first_db, min(last_db, 0), key=abs)) > LEVEL_TOLERANCE_DB:
        off = f"{error_db:+.1f} dB from its level" if error_db > -60 else "missing"
        return "wrong-level", f"At the {name}, the stimulus is {off}."
    return None


def _first_gap_s(levels: Levels) -> float | None:
    played, heard = levels.played.sum(axis=1), levels.heard.sum(axis=1)
    least = np.minimum.reduce([np.roll(played, step) for step in (-1, 0, 1)])
    gaps = np.flatnonzero((least > pascal(40) ** 2) & (heard < 0.01 * least))
    return float(gaps[0] * FRAME_S) if len(gaps) else None


def _room_noise(levels: Levels, howl: np.ndarray) -> str | None:
    """Sound that the stimulus, its reverberation and the loudspeaker's distortion do not explain."""
    played = moving_mean(levels.played, 5, axis=0)
    fall_db = SLOWEST_DECAY_DB_PER_S * FRAME_S * np.arange(len(played))[:, None]
    ringing = 10 ** ((np.maximum.accumulate(db(played) + fall_db) - fall_db) / 10)
    explained = 10 * ringing + 0.01 * ringing.sum(axis=1, keepdims=True)
    level_db_spl = db_spl(np.maximum(levels.heard - explained, 0).sum(axis=1))
    for start, stop in spans((level_db_spl > ROOM_NOISE_DB_SPL) & ~howl):
        if (stop - start) * FRAME_S >= 0.05:
            loudest = level_db_spl[start:stop].max()
            return f"The reference microphone heard {loudest:.0f} dB SPL of noise at {start * FRAME_S:.1f} s."
    return None
