"""How far the volume can be raised before the aid howls, with its canceller and without."""

from functools import cache
from statistics import fmean
from typing import Any

import numpy as np

from hearing_aid.analysis.measures import Measure
from hearing_aid.audio import REFERENCE_PA, Audio
from hearing_aid.audio.events import KINDS, Ear, frame_count, to_mask
from hearing_aid.audio.spectra import BIN_HZ, moving_mean, power_spectrogram
from hearing_aid.errors import HearingAidError
from hearing_aid.intelligibility.audibility import decibels
from hearing_aid.procedures.session import Found, Session
from hearing_aid.project.procedures import StableGain
from hearing_aid.project.scenario import Programme, Scenario
from hearing_aid.records.quantities import Quantity, Role
from hearing_aid.records.run import TakeRecord

STRIDE_DB = 4
RESOLUTION_DB = 0.5
PAUSE_S = 1.0
"""A compressor gives its highest gain in a pause, and a howl that sustains itself outlasts one."""
LISTENING_S = 0.3
RINGING_DB = 9
"""How far a peak has outgrown the volume when the loop gain reaches 1. A compressor holds it about there."""
ARTEFACT_SHARE = 0.2
GAIN_SHORTFALL_DB = 4
TONE_DB = 20
"""At the end of a pause, a howl stands this far over the rest of the spectrum,
and lies within as much of the take's level."""


def _quantity(id: str, floor_db: float | None, floor_key: str, **more: Any) -> Quantity:
    keys: dict[Role, str] = {"margin": "stable_gain_margin_db", "widening": "bench_widening"}
    fields = {"unit": "dB", "worse": "lower", "margin": 2, "floor": floor_db, "reading": f"{id}_db"}
    return Quantity.model_validate({"id": id, "keys": keys | {"floor": floor_key}, **fields, **more})


STABLE_GAIN = Measure(
    "stable gain",
    [
        _quantity("maximum_stable_gain", 3, "stable_gain_floor_db"),
        _quantity("added_stable_gain", 3, "added_gain_floor_db", optional=True),
        _quantity(
            "stable_gain_without_the_canceller",
            None,
            "stable_gain_without_canceller_floor_db",
            reading="stable_gain_without_canceller_db",
            optional=True,
        ),
    ],
    None,
    suits=lambda scenario: scenario.procedure_kind == "stable-gain",
)


def stable_gains(session: Session, scenario: Scenario) -> Found:
    """Return the stable gains, in dB over the aid's own volume."""
    settings, programme = scenario.procedure, scenario.programme()
    assert isinstance(settings, StableGain)
    sound = programme.audio
    paused = Audio(np.pad(sound.samples[:, 0], (0, round(PAUSE_S * sound.rate_hz))), sound.rate_hz)
    probe = Programme(paused, source_sha256=f"{programme.source_sha256} and a pause")
    search = _Search(session, settings, probe, None)
    with_canceller = search.limits_db()
    found: Found = {ear: {"maximum_stable_gain_db": gain_db} for ear, gain_db in with_canceller.items()}
    if settings.canceller_off_program is not None:
        session.restart(settings.canceller_off_program)
        for ear, gain_db in _Search(session, settings, probe, search.seed).limits_db().items():
            found[ear]["stable_gain_without_canceller_db"] = gain_db
            found[ear]["added_stable_gain_db"] = with_canceller[ear] - gain_db
    session.restart(reload=True)
    return found


class _Search:
    """Climbs in strides, then halves the last one. Both ears hear each step, so none is played twice."""

    def __init__(self, session: Session, settings: StableGain, probe: Programme, seed: int | None) -> None:
        self._session, self._settings, self._probe = session, settings, probe
        self._start = session.play(probe, volume_db=settings.start_db, seed=seed)
        self._takes = {settings.start_db: self._start}
        self._pause_db = cache(self._spectra_of_the_pause_db)
        self.seed = self._start.seed
        """Shared by all steps, since on the simulator another seed seats the earmould anew."""

    def limits_db(self) -> dict[Ear, float]:
        return {ear: self._limit_db(ear) for ear in self._start.channels}

    def _limit_db(self, ear: Ear) -> float:
        stable_db = tried_db = self._settings.start_db
        if not self._holds(stable_db, ear) or self._howls_at_the_start(ear):
            raise HearingAidError(
                f"The {ear} aid is not stable even at `start_db` ({stable_db:g} dB), so its stable gain lies "
                "somewhere below. Lower `start_db`."
            )
        while self._holds(tried_db, ear):
            if tried_db == self._settings.most_db:
                return tried_db
            stable_db, tried_db = tried_db, min(tried_db + STRIDE_DB, self._settings.most_db)
        while tried_db - stable_db > RESOLUTION_DB:
            middle_db = (stable_db + tried_db) / 2
            stable_db, tried_db = (
                (middle_db, tried_db) if self._holds(middle_db, ear) else (stable_db, middle_db)
            )
        return (stable_db + tried_db) / 2

    def _take(self, volume_db: float) -> TakeRecord:
        if volume_db not in self._takes:
            self._takes[volume_db] = self._session.play(self._probe, volume_db=volume_db, seed=self.seed)
            self._session.back_off(self._settings.start_db)
        return self._takes[volume_db]

    def _holds(self, volume_db: float, ear: Ear) -> bool:
        """Whether the aid really gives this gain, with no artefact.

        Firmware that ignores the volume, or turns itself down, never howls; and a detector may miss a howl.
        """
        take, raised_db = self._take(volume_db), volume_db - self._settings.start_db
        frames = frame_count(take.duration_s)
        artefacts = np.any([to_mask(take.events, frames, kind, ear) for kind in KINDS], axis=0)
        now, then = take.measures[ear].band_gain_db, self._start.measures[ear].band_gain_db
        # Sound that leaks past the earmould does not follow the volume.
        rises_db = [now[hz] - then[hz] for hz in now.keys() & then.keys() if hz >= 1000]
        ringing_db = (
            np.max(self._pause_db(volume_db)[ear] - self._pause_db(self._settings.start_db)[ear]) - raised_db
        )
        return bool(
            artefacts.mean() < ARTEFACT_SHARE
            and rises_db
            and fmean(rises_db) > raised_db - GAIN_SHORTFALL_DB
            and ringing_db < RINGING_DB
        )

    def _howls_at_the_start(self, ear: Ear) -> bool:
        """Later steps are compared with the first, so that one needs a test that rests on no other."""
        pause_db_spl = self._pause_db(self._settings.start_db)[ear] - 20 * np.log10(REFERENCE_PA)
        loud_db_spl = self._start.measures[ear].level_db_spl - TONE_DB
        return bool(pause_db_spl.max() > max(np.median(pause_db_spl) + TONE_DB, loud_db_spl))

    def _spectra_of_the_pause_db(self, volume_db: float) -> dict[Ear, np.ndarray]:
        """Return each ear's spectrum at the end of the pause, from 500 Hz up."""
        take = self._take(volume_db)
        lag_s = max(take.alignment.values(), key=lambda one: one.confidence).lag_s
        first = frame_count(take.programme_s[1] + lag_s - LISTENING_S)
        power = power_spectrogram(self._session.audio(take).recording, first, frame_count(LISTENING_S))
        spectra = moving_mean(power.mean(axis=1), 3, axis=1)[:, round(500 / BIN_HZ) :]
        return dict(
            zip(take.channels, decibels(spectra * np.square(take.full_scale_pa)[:, None]), strict=True)
        )
