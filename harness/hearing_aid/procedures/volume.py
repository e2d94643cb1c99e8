"""The gain that an aid applies, against the gain that its wearer prefers."""

from dataclasses import dataclass

import numpy as np

from hearing_aid.analysis.measures import Measure
from hearing_aid.audio import Audio, pascal, rms
from hearing_aid.audio.events import Ear
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility.audibility import THIRD_OCTAVES, field_to_eardrum_db
from hearing_aid.intelligibility.wearer import Situation, Wearer
from hearing_aid.procedures.session import Found, Session
from hearing_aid.project.procedures import SelfLearning, Situations, Volume
from hearing_aid.project.scenario import Programme, Scenario
from hearing_aid.records.quantities import Point, Quantity
from hearing_aid.records.run import TakeRecord

SMALLEST_CORRECTION_DB = 2

VOLUME = Measure(
    "volume",
    [
        Quantity(
            id="volume_error_db",
            name="distance from the preferred gain",
            unit="dB",
            margin=1.5,
            keys={"margin": "volume_margin_db", "ceiling": "volume_ceiling_db", "widening": "bench_widening"},
        ),
        Quantity(
            id="sii_lost",
            name="SII lost to the volume",
            span=(0, 1),
            margin=0.04,
            keys={"widening": "bench_widening"},
        ),
        Quantity(id="applied_gain_db", unit="dB", worse=None),
        Quantity(id="preferred_gain_db", unit="dB", worse=None),
    ],
    None,
    suits=lambda scenario: scenario.procedure_kind == "volume",
)
LEARNING = Measure(
    "learning",
    [
        Quantity(
            id="last_correction_as_a_share_of_the_first",
            reading="correction_left_percent",
            unit="%",
            span=(0, 99),  # An aid that learns nothing has 100%, and must not pass.
            margin=15,
            ceiling=50,
            keys={
                "margin": "correction_margin_percent",
                "ceiling": "correction_ceiling_percent",
                "widening": "bench_widening",
            },
        ),
        Quantity(id="correction_db", name="correction by day", unit="dB", point_unit="day", worse=None),
    ],
    None,
    suits=lambda scenario: scenario.procedure_kind == "self-learning",
)


@dataclass(frozen=True)
class Listening:
    """One of the situations that a procedure steps through."""

    name: str
    programme: Programme
    situation: Situation

    def applied_gain_db(self, take: TakeRecord) -> dict[Ear, float]:
        """Return each ear's mean gain over the bands, weighted by their importance for speech."""
        gains_db = {}
        for ear, channel in take.channels.items():
            readings = take.measures[ear]
            # Where artefacts cover every band, only the overall level is left to go by.
            bands = readings.band_gain_db or {1000: readings.level_db_spl - self.situation.level_db_spl}
            hz = sorted(bands)
            # An open ear's resonance is no gain of the aid's.
            resonance_db = (channel.coupler == "ear-simulator") * field_to_eardrum_db(hz)
            insertion_db = np.interp(THIRD_OCTAVES.centre_hz, hz, [bands[one] for one in hz] - resonance_db)
            gains_db[ear] = float(insertion_db @ THIRD_OCTAVES.importance)
        return gains_db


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


def volume_errors(session: Session, scenario: Scenario) -> Found:
    assert isinstance(scenario.procedure, Volume)
    preference = session.preference(scenario.procedure.model)
    curves: dict[Ear, dict[str, dict[Point, float]]] = {}
    for step in listenings(scenario, scenario.procedure):
        for ear, applied_db in step.applied_gain_db(session.play(step.programme)).items():
            audiogram = session.fitting.audiograms[ear]
            wanted_db = preference.preferred_gain_db(step.programme.audio, audiogram)
            values = {
                "volume_error_db": round(abs(applied_db - wanted_db), 2),
                "sii_lost": round(
                    float(Wearer(audiogram).sii_lost(step.situation, wanted_db, applied_db)), 4
                ),
                "applied_gain_db": round(applied_db, 2),
                "preferred_gain_db": round(wanted_db, 2),
            }
            for name, value in values.items():
                curves.setdefault(ear, {}).setdefault(name, {})[step.name] = value
    return {ear: dict(readings) for ear, readings in curves.items()}


def corrections_left(session: Session, scenario: Scenario) -> Found:
    """Let the wearer correct the volume on each day, and return how the corrections shrink."""
    settings = scenario.procedure
    assert isinstance(settings, SelfLearning)
    steps = listenings(scenario, settings)
    session.refuse_to_resume(2 * len(steps) * settings.days)
    wanted_db: dict[str, np.ndarray] = {}
    corrections_db = []
    for day in range(settings.days):
        session.restart(reload=day == 0)
        for step in steps:
            applied = step.applied_gain_db(session.play(step.programme))
            applied_db = np.array(list(applied.values()))
            if day == 0:
                wanted_db[step.name] = applied_db + _wish_db(session, step, applied, settings.reach_db)
            corrections_db.append(wanted_db[step.name] - applied_db)
            # This limits the volume if the aid learns in the wrong direction.
            turned_db = np.clip(corrections_db[-1].mean(), -2 * settings.reach_db, 2 * settings.reach_db)
            session.play(step.programme, volume_db=round(float(turned_db), 1))
    session.restart(reload=True)
    by_day_db = np.abs(corrections_db).reshape(settings.days, len(steps), -1).mean(axis=1)
    if by_day_db[0].min() < SMALLEST_CORRECTION_DB:
        raise HearingAidError(
            f"The wearer's first corrections average {by_day_db[0].min():.1f} dB, which leaves the aids "
            "nothing to learn. Choose softer or louder `levels_db_spl`."
        )
    return {
        ear: {
            "correction_left_percent": round(100 * days_db[-1] / days_db[0], 1),
            "correction_db": dict(enumerate(days_db.round(2), 1)),
        }
        for ear, days_db in zip(applied, by_day_db.T, strict=True)
    }


def _wish_db(session: Session, step: Listening, applied_db: dict[Ear, float], reach_db: float) -> float:
    """Return how far the wearer wants to turn the one control that serves both aids."""
    wishes_db = [
        Wearer(session.fitting.audiograms[ear]).preferred_gain_db(step.situation) - gain_db
        for ear, gain_db in applied_db.items()
    ]
    return float(np.clip(np.mean(wishes_db), -reach_db, reach_db))
