"""The gain that an aid applies, against the gain that its wearer prefers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from hearing_aid.audio import Audio, pascal, rms
from hearing_aid.audio.events import EARS
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility.audibility import THIRD_OCTAVES, field_to_eardrum_db
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.intelligibility.wearer import Situation, Wearer
from hearing_aid.procedures import figures
from hearing_aid.procedures.session import Session
from hearing_aid.project.procedures import SelfLearning, Situations
from hearing_aid.project.scenario import Programme, Scenario
from hearing_aid.records.run import TakeRecord

SMALLEST_CORRECTION_DB = 2


class Preference(Protocol):
    def preferred_gain_db(self, sound: Audio, audiogram: Audiogram) -> float: ...


LoadPreference = Callable[[Path | None], Preference]


@dataclass(frozen=True)
class Listening:
    """One of the situations that a procedure steps through."""

    name: str
    programme: Programme
    situation: Situation


@dataclass(frozen=True)
class Ears:
    audiograms: tuple[Audiogram, Audiogram]
    resonant: bool
    """Whether the recording has an open ear's resonance in it, which is no gain of the aid's."""

    def applied_gain_db(self, take: TakeRecord, listening: Listening) -> np.ndarray:
        """Per ear, the mean over the bands, weighted by their importance for speech."""
        gains_db = []
        for ear in EARS:
            measures = take.measures[ear]
            # Where artefacts cover every band, only the overall level is left to go by.
            bands = measures.band_gain_db or {1000: measures.level_db_spl - listening.situation.level_db_spl}
            hz = sorted(bands)
            insertion_db = [bands[centre] for centre in hz] - self.resonant * field_to_eardrum_db(hz)
            gains_db.append(np.interp(THIRD_OCTAVES.centre_hz, hz, insertion_db) @ THIRD_OCTAVES.importance)
        return np.array(gains_db)


def listenings(scenario: Scenario, settings: Situations) -> list[Listening]:
    found = []
    for noise in settings.noises:
        for speech_db_spl in settings.levels_db_spl:
            changes = {"noise": noise, "snr_db": settings.snr_db, "level_db_spl": speech_db_spl}
            programme = scenario.model_copy(update=changes).programme()
            sound, speech = programme.audio, programme.speech
            assert speech
            alone = Audio(sound.samples - speech.samples, sound.rate_hz)
            situation = Situation.of(speech, alone, 20 * np.log10(rms(sound.samples) / pascal(0)))
            found.append(Listening(f"{speech_db_spl:g} dB SPL in {noise.stem}", programme, situation))
    return found


def volume_errors(
    session: Session, steps: list[Listening], ears: Ears, preference: Preference
) -> figures.Figures:
    found: figures.Figures = {ear: {} for ear in EARS}
    for step in steps:
        applied = ears.applied_gain_db(session.play(step.programme), step)
        for ear, audiogram, applied_db in zip(EARS, ears.audiograms, applied, strict=True):
            wanted_db = preference.preferred_gain_db(step.programme.audio, audiogram)
            lost = Wearer(audiogram).sii_lost(step.situation, wanted_db, applied_db)
            found[ear][f"{figures.VOLUME_ERROR} ({step.name})"] = round(abs(applied_db - wanted_db), 2)
            found[ear][f"{figures.SII_LOST} ({step.name})"] = round(float(lost), 4)
    return found


def corrections_left(
    session: Session, steps: list[Listening], ears: Ears, settings: SelfLearning
) -> figures.Figures:
    """Day after day the wearer meets each situation, corrects the volume, and stays a while."""
    session.refuse_to_resume(2 * len(steps) * settings.days)
    preferred_db = np.array(
        [
            [Wearer(audiogram).preferred_gain_db(step.situation) for audiogram in ears.audiograms]
            for step in steps
        ]
    )
    applied_db = np.zeros((settings.days, len(steps), len(EARS)))
    wanted_db = np.zeros_like(preferred_db)
    for day in range(settings.days):
        session.restart(reload=day == 0)
        for index, step in enumerate(steps):
            applied_db[day, index] = ears.applied_gain_db(session.play(step.programme), step)
            # One control serves both aids.
            wish_db = np.mean(preferred_db[index] - applied_db[0, index])
            wanted_db[index] = applied_db[0, index] + np.clip(wish_db, -settings.reach_db, settings.reach_db)
            correction_db = np.mean(wanted_db[index] - applied_db[day, index])
            # An aid that runs away is not followed to any volume.
            turned_db = np.clip(correction_db, -2 * settings.reach_db, 2 * settings.reach_db)
            session.play(step.programme, volume_db=round(float(turned_db), 1))
    session.restart(reload=True)
    first_db, *_, last_db = np.abs(wanted_db - applied_db).mean(axis=1)
    if first_db.min() < SMALLEST_CORRECTION_DB:
        raise HearingAidError(
            f"The wearer's first corrections average {first_db.min():.1f} dB, which leaves the aids "
            "nothing to learn. Choose softer or louder `levels_db_spl`."
        )
    shares = np.round(100 * last_db / first_db, 1).tolist()
    return {ear: {figures.CORRECTION_LEFT: share} for ear, share in zip(EARS, shares, strict=True)}
