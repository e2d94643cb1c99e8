"""A take beside its stimulus. It is made once, and validity, detector and measures all read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hearing_aid.alignment import Alignment
from hearing_aid.audio import Audio
from hearing_aid.audio.events import FRAME_S, Ear, Event, Kind, frame_count, to_mask
from hearing_aid.audio.spectra import power_spectrogram, read_padded
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.take import Take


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
    def stimulus(self) -> np.ndarray:
        """Shaped (frames, bins)."""
        return power_spectrogram(self.take.stimulus)[0]

    @cached_property
    def recording(self) -> np.ndarray:
        """Shaped (ears, frames, bins)."""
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
        return self.spectra.stimulus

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
        stretch = 1 + 1e-6 * self.alignments[ear].drift_ppm
        frames = np.rint(self.programme_frames * stretch + self.lag_s(ear) / FRAME_S).astype(int)
        return frames.clip(0, len(self.recording_power[ear]) - 1)

    def marked(self, kind: Kind, ear: Ear) -> np.ndarray:
        """Return a mask of the recording's frames that hold this artefact."""
        return to_mask(self.events, len(self.recording_power[ear]), kind, ear)
