"""The checks of one ear of a take, in the order that names the most direct cause."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.timing import LONGEST_AID_DELAY_S, MOST_DRIFT_PPM, Slip
from hearing_aid.analysis.validity.aid import AidLevels, Stop
from hearing_aid.analysis.validity.channels import Activity
from hearing_aid.analysis.validity.overwritten import find_overwritten
from hearing_aid.analysis.validity.witnesses import Testimony, describe_slip
from hearing_aid.audio import Audio
from hearing_aid.audio.events import FRAME_S, KINDS, Ear, Kind, to_mask
from hearing_aid.audio.levels import BANDS_HZ, CLIPPED, Levels, in_bands, in_stimulus_time
from hearing_aid.audio.stimulus import GAP_S, marker_spans_s
from hearing_aid.records.run import Problem
from hearing_aid.records.take import Take
from hearing_aid.rigs.faults import problem

AFTERMATH_S = 0.25
"""How far around an artefact the aid's gain and level are not to be trusted."""
_ANSWER_S = 0.5
"""How long after its driver has returned an aid may still begin to act on a request."""
_REBOOT_S = 0.4
_WIRE_S = 0.00008
"""Air and an aid delay the sound by more than this."""


def cut(take: Take) -> Problem:
    held_s, played_s = take.recording.duration_s, take.stimulus.duration_s
    return problem("cut", f"The recording ({held_s:.1f} s) lacks part of the stimulus ({played_s:.1f} s).")


class EarChecks:
    def __init__(self, aligned: AlignedTake, ear: Ear, played: np.ndarray) -> None:
        """`played` is the stimulus's power in bands."""
        self._aligned, self._take, self.ear = aligned, aligned.take, ear
        self.alignment, self._timing = aligned.alignments[ear], aligned.timings[ear]
        self._has_card = self._take.witnesses.has_card
        self.heard = in_bands(aligned.recording_power[ear])
        """The ear's power in bands, in the recording's time."""
        self._played = played
        self.levels = Levels(played, self._in_stimulus_time(self.heard), self._take.programme_s)

    def near(self, kinds: Sequence[Kind]) -> np.ndarray:
        """Return the recording's frames in or next to these artefacts."""
        widened = [
            replace(event, start_s=event.start_s - AFTERMATH_S, end_s=event.end_s + AFTERMATH_S)
            for event in self._aligned.events
        ]
        return np.any([to_mask(widened, len(self.heard), kind, self.ear) for kind in kinds], axis=0)

    def find_problem(self, rig: Testimony) -> Problem | None:
        """Return this ear's first problem. On a cleared rig, one that the aid can cause is the firmware's."""
        if not self.heard.max() > self.heard.min():
            return problem("silent", f"The {self.ear} input is digital silence.", self.ear)
        if self._is_drowned():
            # The aid hides the stimulus by its own fault, and the howl gate fails it, unless it also stopped.
            return self.stop(rig) if self.alignment.found and self._aid.amplifies else None
        if clipping := self._clipping(rig):
            return clipping
        if not (self.alignment.found or self._follows(rig)):
            return self._unaligned(rig)
        return (
            self._break(rig) or self._cut() or self.aid_fault(rig) or self._drift() or self._other_sound(rig)
        )

    def aid_fault(self, rig: Testimony) -> Problem | None:
        ear, first = self.ear, self._timing.first
        delayed = first and rig.lag_s is not None and first.lag_s > rig.lag_s + _WIRE_S
        if self._has_card and self._aid.is_flat and not delayed:
            message = f"The {ear} input holds the stimulus itself, with no ear between."
            return problem("wired-through", message, ear)
        if self._aid.amplifies:
            return self.stop(rig)
        if self._aid.hears_markers:
            return problem("not-amplified", f"The {ear} ear holds only sound that leaked past the aid.", ear)
        return self._unrecognised(rig)

    def stop(self, rig: Testimony) -> Problem | None:
        # The take before may have left a slow compressor holding the first marker down.
        stops = [one for one in self._aid.stops() if one.end_s > self._take.programme_s[0] - GAP_S / 2]
        first, last = self._aid.at_markers
        last_s = marker_spans_s(self._take.programme_s)[1][0]
        if rig.cleared:
            # The sound gate judges a gap. But one reboot must be red, however many good takes follow it.
            stops = [
                one for one in stops if not one.came_back or (one.off and one.end_s - one.start_s > _REBOOT_S)
            ]
        # With no sudden stop, a weak marker may be the work of noise reduction. But a battery can be the
        # cause as well, so on a real rig the take is invalid.
        if self._has_card and last and not first:
            stops.insert(0, Stop(0, 0, 0, came_back=True))
        if self._has_card and first and not (last or self._aid.ends_loud):
            stops.append(Stop(last_s, last_s, last_s, came_back=False))
        stop = next((one for one in stops if not self._was_asked_for(one)), None)
        if stop is None:
            return None
        message = f"The {self.ear} aid was not amplifying at {stop.start_s:.1f} s."
        return self._problem("aid-stopped", message, rig.cleared and (stop.came_back or not self._has_card))

    @cached_property
    def _aid(self) -> AidLevels:
        unaided_db = self._take.witnesses.unaided_db.get(self.ear, np.zeros(len(BANDS_HZ)))
        return AidLevels(self.levels, np.array(unaided_db), self._in_stimulus_time(self.near(KINDS)))

    @cached_property
    def _sound(self) -> Audio:
        recording = self._take.recording
        return Audio(recording.samples[:, self._take.ears.index(self.ear)], recording.rate_hz)

    def _in_stimulus_time(self, values: np.ndarray) -> np.ndarray:
        return in_stimulus_time(values, len(self._played), self.alignment.lag_s, self.alignment.drift_ppm)

    def _problem(self, code: str, message: str, by_firmware: bool) -> Problem:
        found = problem(code, message, self.ear)
        return found.model_copy(update={"cause": "firmware", "gate": "sound"}) if by_firmware else found

    def _was_asked_for(self, stop: Stop) -> bool:
        """Return True if one of the scenario's actions explains this stop.

        Any request may mute the aid for a moment. A lower volume or another program may keep it quiet.
        """
        for done in self._take.actions:
            lasting = done.action.program is not None or (done.action.volume_db or 0) < 0
            brief = stop.came_back and stop.seen_s < done.answered_s + _ANSWER_S
            if stop.start_s > done.done_s - AFTERMATH_S and (lasting or brief):
                return True
        return False

    def _is_drowned(self) -> bool:
        howling = self._aligned.marked("howl", self.ear).mean()
        return howling > (0.5 if self.alignment.found else 0.25) and self.heard.mean() > self._played.mean()

    def _clipping(self, rig: Testimony) -> Problem | None:
        if not self._has_card:
            return None
        times_s = np.flatnonzero(np.abs(self._sound.samples[:, 0]) >= CLIPPED) / self._sound.rate_hz
        times_s = times_s[~self.near(["howl"]).take((times_s / FRAME_S).astype(int), mode="clip")]
        if len(times_s) < 3:
            return None
        expected = self._played @ 10 ** (self.levels.marker_gains_db.min(axis=0) / 10)
        # If the programme, with the markers' gain, stays 20 dB under full scale, the input is not at fault.
        burst = (
            self.alignment.found and 100 * expected.max() < self._take.channels[self.ear].full_scale_pa ** 2
        )
        if burst and rig.cleared:
            message = f"A burst from the {self.ear} aid overloads the input at {times_s[0]:.1f} s."
            return self._problem("garbled", message, by_firmware=True)
        return problem(
            "clipped", f"The {self.ear} input clips at {times_s[0]:.1f} s, with no howl.", self.ear
        )

    def _follows(self, rig: Testimony) -> bool:
        """Return True if the ear's levels follow the stimulus, even if it is too scrambled to align."""
        heard = (self.levels.marker_gains_db > -60).mean(axis=1)
        return bool(heard.max() > 0.8 and (rig.heard_right or self._likeness > 0.4))

    def _unaligned(self, rig: Testimony) -> Problem:
        """Return the problem of an ear that could not be aligned. It uses the other ear's lag, if any."""
        if any(one.found for one in self._aligned.alignments.values()) and (found := self.aid_fault(rig)):
            return found
        return self._unrecognised(rig)

    def _unrecognised(self, rig: Testimony) -> Problem:
        """Return why the stimulus was not found. Level and fluctuation tell a dead input from sound."""
        marker = self._played[self.levels.markers[0]].sum(axis=1).mean()
        soft = np.median(self.heard.sum(axis=1)) < marker
        if soft and not Activity(self._aligned.recording_power[self.ear]).lively:
            return problem("silent", f"The {self.ear} ear holds only noise.", self.ear)
        if rig.heard_right:
            message = f"The stimulus cannot be made out in what the {self.ear} aid gives."
            return self._problem("garbled", message, by_firmware=True)
        return self._wrong_stimulus()

    def _wrong_stimulus(self) -> Problem:
        message = f"The {self.ear} ear holds a sound that is not this stimulus."
        return problem("wrong-stimulus", message, self.ear)

    def _other_sound(self, rig: Testimony) -> Problem | None:
        """Return a problem if another sound was heard. On a cleared rig, the gates judge that instead."""
        if rig.cleared or self._timing.found_share > 0.3:
            return None
        return self._wrong_stimulus() if self._likeness < 0.4 else None

    @property
    def _likeness(self) -> float:
        return self._aid.likeness(until_s=min((done.done_s for done in self._take.actions), default=np.inf))

    def _break(self, rig: Testimony) -> Problem | None:
        lag_s = self.alignment.lag_at(self._take.stimulus.duration_s / 2)
        if self._has_card and (what := find_overwritten(self._sound, self._take.stimulus, lag_s)):
            code = "garbled" if rig.cleared else "dropout"
            return self._problem(code, f"In the {self.ear} ear {what}.", rig.cleared)
        slip = next((one for one in self._timing.slips if not self._is_explained(one)), None)
        if slip is None:
            return None
        if rig.cleared:
            message = (
                f"The {self.ear} aid's delay changed by {slip.shift_s * 1000:+.1f} ms near {slip.at_s:.1f} s."
            )
            return self._problem("delay-jumped", message, by_firmware=True)
        return problem("dropout", f"In the {self.ear} ear {describe_slip(slip)}.", self.ear)

    def _is_explained(self, slip: Slip) -> bool:
        """Return True if a change of program, or the earmould's leak, explains this jump in delay."""
        changed = any(
            done.action.program is not None
            and done.done_s < max(slip.before.start_s, slip.at_s) + AFTERMATH_S
            for done in self._take.actions
        )
        return (changed and abs(slip.shift_s) < LONGEST_AID_DELAY_S) or self._aid.leak_took_over(slip)

    def _cut(self) -> Problem | None:
        (first_s, _), (_, last_s) = marker_spans_s(self._take.programme_s)
        if not self._has_card:
            return None
        inside = first_s + self.alignment.lag_s >= 0 and last_s + self.alignment.lag_at(last_s) <= (
            self._take.recording.duration_s
        )
        return None if inside else cut(self._take)

    def _drift(self) -> Problem | None:
        drift_ppm = self.alignment.drift_ppm
        if abs(drift_ppm) <= MOST_DRIFT_PPM + 750 / (self._take.programme_s[1] - self._take.programme_s[0]):
            return None
        message = f"The {self.ear} ear runs {drift_ppm:+.0f} ppm off the stimulus, or samples were lost."
        return problem("drift", message, self.ear)
