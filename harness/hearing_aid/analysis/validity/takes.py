"""The checks of one take, in the order that names the most direct cause."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hearing_aid.alignment import SEARCH_FRAMES, Alignment, find_lags
from hearing_aid.analysis.aligned import AlignedTake, Spectra
from hearing_aid.analysis.validity.aid import check_aid, likeness, wrong_stimulus
from hearing_aid.analysis.validity.continuity import MOST_DRIFT_PPM, Continuity, measure_drift_ppm
from hearing_aid.analysis.validity.witnesses import check_witnesses
from hearing_aid.audio import Audio, rms
from hearing_aid.audio.events import EARS, FRAME_S, KINDS, Ear, Kind, frame_count, to_mask
from hearing_aid.audio.levels import BANDS_HZ, CLIPPED, Levels, db, in_bands, in_stimulus_time
from hearing_aid.audio.spectra import moving_mean
from hearing_aid.audio.stimulus import marker_spans_s
from hearing_aid.intelligibility.audiogram import Audiogram, nal_rp_gain_db
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.run import Problem
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import problem

AFTERMATH_S = 0.25
"""How far around an artefact the aid's gain and level are not to be trusted."""
LONGEST_AID_DELAY_S = 0.025


def check_samples(take: Take) -> list[Problem]:
    """Faults that make alignment and detection pointless."""
    recording, witnesses = take.recording, take.witnesses
    sounds = filter(None, (recording, witnesses.microphone, witnesses.loopback))
    if not all(np.isfinite(sound.samples).all() for sound in sounds):
        # No microphone gives these, whatever the aid does.
        return [problem("non-finite", "The recording has NaN or infinite samples.", proven=True)]
    if recording.duration_s < take.programme_s[1]:
        return [_cut(take)]
    return []


def align_take(take: Take, fitting: Fitting, speech: Audio | None = None) -> AlignedTake:
    """`align`, with the clock drift that the markers show: they measure it in a take of any length."""
    spectra = Spectra(take)
    found = find_lags(spectra.recording, spectra.stimulus, -SEARCH_FRAMES, SEARCH_FRAMES)
    middle_s, alignments = take.stimulus.duration_s / 2, {}
    for channel, (lag, confidence) in enumerate(found):
        ear = Audio(take.recording.samples[:, channel], take.recording.rate_hz)
        drift_ppm = measure_drift_ppm(ear, take.stimulus, take.programme_s, lag * FRAME_S) or 0.0
        lag_s = lag * FRAME_S - drift_ppm * 1e-6 * middle_s
        alignments[take.ears[channel]] = Alignment(lag_s, drift_ppm, confidence)
    return AlignedTake(take, fitting, alignments, (), speech, spectra)


def check_take(aligned: AlignedTake) -> list[Problem]:
    """Return why the take is invalid, or nothing if it is valid."""
    take, checks = aligned.take, _Checks(aligned)
    audiograms = None
    if len(take.ears) == 2:
        audiograms = (aligned.fitting.audiograms["left"], aligned.fitting.audiograms["right"])
    proven = check_witnesses(take, checks.played, checks.continuity, checks.near(["howl"]), checks.clearest)
    if not proven:
        return checks.ears(audiograms)
    # What a rig's fault does to the ears is its consequence. But an aid that failed must not hide behind it.
    ears = checks.ears(audiograms) if proven[0].code == "room-noise" else checks.lone_aid_fault()
    return [*proven, *(one for one in ears if one.code != "wrong-stimulus")]


def _cut(take: Take) -> Problem:
    held_s, played_s = take.recording.duration_s, take.stimulus.duration_s
    return problem("cut", f"The recording ({held_s:.1f} s) lacks part of the stimulus ({played_s:.1f} s).")


def _duplicated(recording: Audio) -> bool:
    """Two ears differ in path and noise. Differencing takes out hum and offset, which they share."""
    left, right = np.diff(recording.samples.astype(float), axis=0).T
    return bool((left @ right) ** 2 > (1 - 1e-4) * (left @ left) * (right @ right))


class _Checks:
    def __init__(self, aligned: AlignedTake) -> None:
        take = self._take = aligned.take
        self._events, self._alignments = aligned.events, aligned.alignments
        self.clearest = max(aligned.alignments.values(), key=lambda alignment: alignment.confidence)
        self._frames = frame_count(take.recording.duration_s)
        self.played = in_bands(aligned.stimulus_power)
        self.continuity = Continuity(take.stimulus, take.programme_s, take.recording.rate_hz)
        self._heard = {ear: in_bands(power) for ear, power in aligned.recording_power.items()}

    def near(self, kinds: Sequence[Kind], ear: Ear | None = None) -> np.ndarray:
        """The recording's frames in or next to these artefacts."""
        widened = [
            replace(event, start_s=event.start_s - AFTERMATH_S, end_s=event.end_s + AFTERMATH_S)
            for event in self._events
        ]
        return np.any([to_mask(widened, self._frames, kind, ear) for kind in kinds], axis=0)

    def ears(self, audiograms: tuple[Audiogram, Audiogram] | None) -> list[Problem]:
        found = list(dict.fromkeys(filter(None, map(self._ear, self._take.ears))))
        codes = [one.code for one in found]
        if "wired-through" not in codes and len(self._take.ears) == 2 and _duplicated(self._take.recording):
            return [problem("duplicated-ears", "Both channels hold the same ear.")]
        if codes == ["dropout"] * len(self._take.ears) and self._take.witnesses.flagged:
            return [problem("dropout", f"{found[0].message} The card reported it.", proven=True)]
        if not found and audiograms and self._swapped(audiograms):
            return [problem("swapped-ears", "Each channel has the gain of the other ear's audiogram.")]
        return found

    def lone_aid_fault(self) -> list[Problem]:
        """A fault of the card or the loudspeaker strikes both ears alike."""
        if not all(alignment.found for alignment in self._alignments.values()):
            return []
        found = [*filter(None, map(self._aid, self._take.ears, self._alignments.values()))]
        return found if len(found) < len(self._alignments) else []

    def _ear(self, ear: Ear) -> Problem | None:
        take, alignment = self._take, self._alignments[ear]
        samples = take.recording.samples[:, take.ears.index(ear)]
        if not np.ptp(samples):
            return problem("silent", f"The {ear} input is digital silence.", ear)
        howling = to_mask(self._events, self._frames, "howl", ear).mean()
        loud = rms(samples) * take.full_scale_pa[take.ears.index(ear)] > rms(take.stimulus.samples)
        if loud and howling > (0.5 if alignment.found else 0.25):
            # The aid hides the stimulus by its own fault, and the howl gate fails it, unless it also stopped.
            found = self._aid(ear, alignment) if alignment.found else None
            return found if found and found.code == "aid-stopped" else None
        clipped = np.flatnonzero(np.abs(samples) >= CLIPPED) / take.recording.rate_hz
        clipped = clipped[~self.near(["howl"], ear).take((clipped / FRAME_S).astype(int), mode="clip")]
        if len(clipped) >= 3:
            return problem("clipped", f"The {ear} input clips at {clipped[0]:.1f} s, with no howl.", ear)
        return self._aligned(ear, samples) if alignment.found or self._follows(ear) else self._unaligned(ear)

    def _follows(self, ear: Ear) -> bool:
        """An aid that scrambles the sound leaves too little detail to align on, but keeps the levels."""
        levels = self._levels(ear, self._alignments[ear])
        clear = (levels.marker_gains_db > -60).mean() > 0.9
        return clear and likeness(levels, np.ones(len(self.played), bool)) > 0.5

    def _aligned(self, ear: Ear, samples: np.ndarray) -> Problem | None:
        take, alignment = self._take, self._alignments[ear]
        (first_s, _), (_, last_s) = marker_spans_s(take.programme_s)
        aid = self._aid(ear, alignment)
        found = self.continuity.find_break(samples, alignment.lag_at(last_s / 2))
        # When an aid stops, the leaked sound takes over, which is earlier by the aid's delay.
        if found and not (aid and found.shift_s and abs(found.shift_s) < LONGEST_AID_DELAY_S):
            return problem("dropout", f"In the {ear} ear {found}.", ear)
        if first_s + alignment.lag_s < 0 or last_s + alignment.lag_at(last_s) > take.recording.duration_s:
            return _cut(take)
        if not aid and abs(alignment.drift_ppm) > MOST_DRIFT_PPM + 500 / (last_s - first_s):
            message = (
                f"The {ear} ear runs {alignment.drift_ppm:+.0f} ppm off the stimulus, or samples were lost."
            )
            return problem("drift", message, ear)
        return aid

    def _unaligned(self, ear: Ear) -> Problem:
        """The other ear may tell where to look. If not, the level's ups and downs tell noise from sound."""
        if self.clearest.found and (found := self._aid(ear, self.clearest)):
            return found
        level_db = db(moving_mean(self._heard[ear].sum(axis=1), 21, axis=0))
        if level_db.max() - np.median(level_db) < 4 and level_db.max() < db(self.played.sum(axis=1).max()):
            return problem("silent", f"The {ear} ear holds only noise.", ear)
        return wrong_stimulus(ear)

    def _in_stimulus_time(self, values: np.ndarray, alignment: Alignment) -> np.ndarray:
        return in_stimulus_time(values, len(self.played), alignment.lag_s, alignment.drift_ppm)

    def _levels(self, ear: Ear, alignment: Alignment) -> Levels:
        return Levels(
            self.played, self._in_stimulus_time(self._heard[ear], alignment), self._take.programme_s
        )

    def _aid(self, ear: Ear, alignment: Alignment) -> Problem | None:
        unaided_db = self._take.witnesses.unaided_db.get(ear, np.zeros(len(BANDS_HZ)))
        artefacts = self._in_stimulus_time(self.near(KINDS, ear), alignment)
        return check_aid(self._levels(ear, alignment), np.array(unaided_db), artefacts, ear)

    def _swapped(self, audiograms: tuple[Audiogram, Audiogram]) -> bool:
        """Only ears with clearly different prescriptions can tell."""
        if self.near(["howl"]).mean() > 0.5:
            return False
        left, right = (self._levels(ear, self._alignments[ear]) for ear in EARS)
        measured_db = np.median(left.gain_db(left.markers[0]) - right.gain_db(right.markers[0]))
        due_db = np.median(nal_rp_gain_db(audiograms[0], BANDS_HZ) - nal_rp_gain_db(audiograms[1], BANDS_HZ))
        return bool(abs(due_db) >= 5 and abs(measured_db + due_db) < 0.4 * abs(due_db))
