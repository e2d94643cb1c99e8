"""The steps of a data sheet: level the loudspeaker, measure full on, find the reference test setting."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from hearing_aid.audio import Audio
from hearing_aid.audio.events import Ear
from hearing_aid.audio.levels import db
from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256
from hearing_aid.procedures.session import Found, Session
from hearing_aid.project.generated import RATE_HZ
from hearing_aid.project.procedures import DataSheet
from hearing_aid.project.scenario import Programme, Scenario
from hearing_aid.project.test_box import TEST_PROGRAM, TONES_HZ
from hearing_aid.records.quantities import Reading
from hearing_aid.test_box import data_sheet
from hearing_aid.test_box.data_sheet import Played, excess_gain_db
from hearing_aid.test_box.quantities import HFA_HZ
from hearing_aid.test_box.signals import Signal, Signals, signals_of
from hearing_aid.test_box.tones import Step, played_hz, stepped_tones

_NOISE_S, _NOISE_DB_SPL, _NOISE_HZ = 2.0, 65, (150, 8500)
_MOST_CORRECTION_DB = 15
_MOST_PROBES = 3
_NEAR_DB = 1
"""The volume is set in whole decibels, which every aid's driver can be expected to take."""
_LEAST_SLOPE = 0.1


def measure_data_sheet(session: Session, scenario: Scenario) -> Found:
    settings = scenario.procedure
    assert isinstance(settings, DataSheet)
    by_default = settings.program is None and session.can_set(settings.full_on_volume_db, TEST_PROGRAM)
    program = TEST_PROGRAM if by_default else settings.program
    if program is not None:
        session.restart(program)
    box = _Box(session, settings)
    full_on = box.play(data_sheet.FULL_ON, settings.full_on_volume_db)
    fought = {ear for ear, one in full_on.items() if data_sheet.fights_tones(one, box.noise_gains_db[ear])}
    volume_db = box.reference_volume_db({ear: one for ear, one in full_on.items() if ear not in fought})
    reference = box.play(data_sheet.REFERENCE, volume_db)
    fought |= {ear for ear, one in reference.items() if one.adapts("60")}
    if program is not None or fought:  # A canceller that has fought tones would colour the next sound.
        session.restart()
    is_full_on = volume_db == settings.full_on_volume_db
    setting: dict[str, Reading] = {
        "reference_volume_db": volume_db,
        "default_test_program": by_default or None,
    }
    return {
        ear: {"fights_tones": 1}
        if ear in fought
        else data_sheet.figures(full_on[ear], reference[ear], is_full_on) | setting
        for ear in full_on
    }


class _Box:
    """Plays tones at the levels that the reference microphone should hear. It learns how from noise."""

    def __init__(self, session: Session, settings: DataSheet) -> None:
        self._session, self._settings = session, settings
        noise = pink_noise(_NOISE_S, _NOISE_DB_SPL, RATE_HZ, band_hz=_NOISE_HZ)
        heard = self._signals(noise, "noise", settings.full_on_volume_db)
        self._corrections_db = _corrections_db(next(iter(heard.values())))
        self.noise_gains_db = {
            ear: fmean(_gains_db(one.input, one.output, {hz: 0.03 * hz for hz in HFA_HZ}).values())
            for ear, one in heard.items()
        }

    def play(self, steps: Sequence[Step], volume_db: float) -> dict[Ear, Played]:
        times = self._settings.slowness
        steps = [one._replace(duration_s=times * one.duration_s, read_s=times * one.read_s) for one in steps]
        heard = self._signals(stepped_tones(steps, self._corrections_db), repr(steps), volume_db)
        return {ear: Played(steps, signals) for ear, signals in heard.items()}

    def reference_volume_db(self, full_on: Mapping[Ear, Played]) -> float:
        """Return the volume nearest to the reference test setting of the ear that needs the lowest."""

        def excess_db(now: Mapping[Ear, Played]) -> float:
            known = (excess_gain_db(one, now[ear]) for ear, one in full_on.items())
            return max((one for one in known if one is not None), default=0)

        highest_db, lowest_db = self._settings.full_on_volume_db, self._settings.lowest_volume_db
        volume_db, over_db, slope = highest_db, excess_db(full_on), 1.0
        for _ in range(_MOST_PROBES):
            next_db = min(max(round(volume_db - over_db / slope), lowest_db), highest_db)
            if abs(over_db) <= _NEAR_DB or next_db == volume_db or not self._session.can_set(next_db):
                break
            then_db = excess_db(self.play(data_sheet.PROBE, next_db))
            # A compressor after the volume control makes the gain fall by less than the volume.
            slope = (then_db - over_db) / (next_db - volume_db)
            if slope < _LEAST_SLOPE:
                break
            volume_db, over_db = next_db, then_db
        return volume_db

    def _signals(self, sound: Audio, name: str, volume_db: float) -> dict[Ear, Signals]:
        programme = Programme(sound, source_sha256=text_sha256(name), in_test_box=True)
        record = self._session.play(programme, volume_db)
        take = self._session.audio(record)
        return {ear: signals_of(take, ear, record.alignment[ear].lag_s) for ear in take.ears}


def _gains_db(source: Signal, heard: Signal, reaches_hz: Mapping[int, float]) -> dict[int, float]:
    """Return the gain for the noise, within the given distance of each frequency."""
    before, after = source.spectrum(0, _NOISE_S), heard.spectrum(0, _NOISE_S)
    bands = {hz: (played_hz(hz) - reach, played_hz(hz) + reach) for hz, reach in reaches_hz.items()}
    return {hz: float(db(after.between(*band)) - db(before.between(*band))) for hz, band in bands.items()}


def _corrections_db(signals: Signals) -> dict[int, float]:
    reaches_hz = {hz: max(4, 0.005 * hz) for hz in TONES_HZ if hz < signals.highest_hz}
    errors_db = _gains_db(signals.sent, signals.input, reaches_hz)
    hz = max(errors_db, key=lambda one: abs(errors_db[one]))
    if abs(errors_db[hz]) > _MOST_CORRECTION_DB:
        raise HearingAidError(
            f"At {hz} Hz the loudspeaker is {errors_db[hz]:+.0f} dB from its calibration, which is too much "
            "to make up for. Move the aid and the reference microphone, or calibrate again."
        )
    return {hz: -round(error_db, 2) for hz, error_db in errors_db.items()}
