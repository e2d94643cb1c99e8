"""A take beside its stimulus. It is made once, and validity, detector and measures all read it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from hearing_aid.alignment import SEARCH_FRAMES, Alignment, find_lags
from hearing_aid.analysis.timing import LONGEST_AID_DELAY_S, Probes, Timing
from hearing_aid.audio import Audio
from hearing_aid.audio.events import FRAME_S, Ear, Event, Kind, frame_count, to_mask
from hearing_aid.audio.spectra import power_spectrogram, read_padded
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.take import Take

_AID_FRAMES = frame_count(LONGEST_AID_DELAY_S)


class Played:
    """What is computed from a stimulus alone. The repeats of a scenario share it."""

    _last: ClassVar[Played | None] = None

    def __init__(self, take: Take) -> None:
        self.stimulus = Audio(take.stimulus.samples.copy(), take.stimulus.rate_hz)
        self.programme_s, self._recorded_at_hz = take.programme_s, take.recording.rate_hz
        self.power = power_spectrogram(self.stimulus.resampled(self._recorded_at_hz))[0]
        """Shaped (frames, bins). It is taken at the recording's rate, so that tones have the same skirts."""
        self.power.flags.writeable = False

    @classmethod
    def of(cls, take: Take) -> Played:
        last, wanted = cls._last, (take.stimulus.rate_hz, take.recording.rate_hz, take.programme_s)
        alike = last and (last.stimulus.rate_hz, last._recorded_at_hz, last.programme_s) == wanted
        if not (last and alike and np.array_equal(last.stimulus.samples, take.stimulus.samples)):
            last = cls._last = cls(take)
        return last

    @cached_property
    def probes(self) -> Probes:
        return Probes(self.stimulus, self.programme_s)


class Spectra:
    """A take's spectrograms in pascal squared. Each is computed when it is first needed, and kept."""

    def __init__(self, take: Take) -> None:
        self.take = take

    @cached_property
    def pressure(self) -> Audio:
        """The recording in pascal, with each ear's samples next to each other in memory."""
        recording = self.take.recording
        scales_pa = np.array(self.take.full_scale_pa, dtype=np.float32)[:, None]
        return Audio(np.multiply(recording.samples.T, scales_pa, order="C").T, recording.rate_hz)

    @cached_property
    def played(self) -> Played:
        return Played.of(self.take)

    @cached_property
    def recording(self) -> np.ndarray:
        """Shaped (ears, frames, BINS)."""
        return power_spectrogram(self.pressure)


@dataclass(frozen=True)
class AlignedTake:
    take: Take
    fitting: Fitting
    alignments: Mapping[Ear, Alignment]
    events: tuple[Event, ...] = ()
    """Howl and alpha, in the recording's time."""
    speech: Audio | None = None
    """The programme's speech without added noise, if the programme is speech."""
    timings: Mapping[Ear, Timing] = field(default_factory=dict)
    """When the markers and the programme came at each ear, as the waveform shows."""
    latency_s: float | None = None
    """How late the rig itself records the stimulus, where that is known."""
    _spectra: Spectra | None = field(default=None, repr=False, compare=False)
    """Handed on by `dataclasses.replace`, so that a copy with other events computes nothing again."""

    def __post_init__(self) -> None:
        if self._spectra is None or self._spectra.take is not self.take:
            object.__setattr__(self, "_spectra", Spectra(self.take))

    @property
    def spectra(self) -> Spectra:
        assert self._spectra
        return self._spectra

    @property
    def ears(self) -> tuple[Ear, ...]:
        return self.take.ears

    def recorded(self, ear: Ear) -> Audio:
        """Return all that this ear recorded, in pascal and in the recording's time."""
        return Audio(self.spectra.pressure.samples[:, self.ears.index(ear)], self.take.recording.rate_hz)

    def heard(self, ear: Ear) -> Audio:
        """Return what this ear recorded during the programme, in pascal, lined up with `played`."""
        sound = self.recorded(ear)
        start, stop = (round((at_s + self.lag_s(ear)) * sound.rate_hz) for at_s in self.take.programme_s)
        return Audio(read_padded(sound, start, stop).T, sound.rate_hz)

    @property
    def played(self) -> Audio:
        """The programme at the head, in pascal. Its rate need not be the recording's."""
        sound = self.take.stimulus
        start, stop = (round(at_s * sound.rate_hz) for at_s in self.take.programme_s)
        return Audio(sound.read(start, stop), sound.rate_hz)

    def lag_s(self, ear: Ear) -> float:
        """Return how much later than in the stimulus a sound comes in this ear's recording."""
        # A loud howl can wreck the alignment, and must not thereby move the programme out of the recording.
        start_s, end_s = self.take.programme_s
        return max(min(self.alignments[ear].lag_s, self.take.recording.duration_s - end_s), -start_s)

    @property
    def stimulus_power(self) -> np.ndarray:
        """The stimulus's spectrogram in pascal squared, shaped (frames, bins)."""
        return self.spectra.played.power

    @cached_property
    def recording_power(self) -> Mapping[Ear, np.ndarray]:
        """Each ear's spectrogram in pascal squared and in the recording's time, shaped (frames, bins)."""
        return dict(zip(self.ears, self.spectra.recording, strict=True))

    @cached_property
    def programme_frames(self) -> np.ndarray:
        """The stimulus's frames that hold the programme."""
        return np.arange(*map(frame_count, self.take.programme_s))

    def heard_frames(self, ear: Ear) -> np.ndarray:
        """Return the recording's frame for each of `programme_frames`, with lag and drift taken out."""
        return self.in_recording(ear, self.programme_frames)

    def in_recording(self, ear: Ear, frames: np.ndarray) -> np.ndarray:
        """Return the recording's frame for each of these frames of the stimulus."""
        stretch = 1 + 1e-6 * self.alignments[ear].drift_ppm
        heard = np.rint(frames * stretch + self.lag_s(ear) / FRAME_S).astype(int)
        return heard.clip(0, len(self.recording_power[ear]) - 1)

    def marked(self, kind: Kind, ear: Ear) -> np.ndarray:
        """Return a mask of the recording's frames that hold this artefact."""
        return to_mask(self.events, len(self.recording_power[ear]), kind, ear)


def align_take(take: Take, fitting: Fitting, speech: Audio | None = None) -> AlignedTake:
    """Find the stimulus in each ear. The take has no events yet."""
    spectra = Spectra(take)
    found = dict(zip(take.ears, locate(spectra.pressure, spectra.recording, spectra.played), strict=True))
    alignments = {ear: alignment for ear, (alignment, _) in found.items()}
    surest = max(alignments.values(), key=lambda one: one.confidence)
    for ear, one in alignments.items():
        if surest.found and not one.found:
            alignments[ear] = replace(surest, confidence=one.confidence)
    timings = {ear: timing for ear, (_, timing) in found.items()}
    return AlignedTake(take, fitting, alignments, (), speech, timings, _spectra=spectra)


def locate(sound: Audio, power: np.ndarray, played: Played) -> Iterator[tuple[Alignment, Timing]]:
    """Find the stimulus in each channel of a sound, whose spectrogram is `power`."""
    stimulus = played.power
    # A whole recording holds all of the stimulus, which leaves few lags to try.
    slack = max(power.shape[1] - len(stimulus), 0)
    lags = find_lags(power, stimulus, -2, slack + _AID_FRAMES)
    if all(confidence < 0.5 for _, confidence in lags):
        far = find_lags(power, stimulus, -SEARCH_FRAMES, SEARCH_FRAMES)
        lags = far if any(confidence >= 0.5 for _, confidence in far) else lags
    for samples, heard, (lag, confidence) in zip(sound.samples.T, power, lags, strict=True):
        timing = played.probes.timing(Audio(samples, sound.rate_hz), lag * FRAME_S, slack * FRAME_S)
        yield _alignment(heard, played, lag * FRAME_S, confidence, timing), timing


def _alignment(
    heard: np.ndarray, played: Played, lag_s: float, confidence: float, timing: Timing
) -> Alignment:
    """Join what the spectra and the waveform show.

    Spectra give the lag of the way by which most sound comes, whatever the aid does to the waveform. But a
    loop can mislead them, a silent programme gives them little, and the drift of a long take blurs them.
    """
    slope, marker = timing.drift_ppm * 1e-6, timing.first or timing.last
    blur_s = slope * played.stimulus.duration_s / 2
    if marker is None:
        return Alignment(lag_s, 0, confidence)
    if abs(blur_s) > FRAME_S:
        lag_s = marker.lag_s + blur_s - slope * marker.start_s
    elif confidence < 0.5 or all(abs(lag_s - one.lag_s) > FRAME_S for one in (marker, timing.last or marker)):
        markers = played.power.copy()
        markers[slice(*map(frame_count, played.programme_s))] = 0
        near = round(marker.lag_s / FRAME_S)
        lag_s = find_lags(heard[None], markers, near - _AID_FRAMES, near + _AID_FRAMES)[0][0] * FRAME_S
    return Alignment(lag_s - blur_s, timing.drift_ppm, max(confidence, 0.5))
