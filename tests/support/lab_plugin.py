"""A pytest plugin that gives a run a plain detector: quick to load, and unchanged by retraining."""

import sys
from types import SimpleNamespace

import pytest

from hearing_aid.audio.events import EARS, tidy, to_events
from hearing_aid.audio.spectra import power_spectrogram


class ToneDetector:
    """Howl is a frame with nearly all of its power in one place. That will do for a programme of noise."""

    def __init__(self, name):
        self.name = self.sha256 = name

    def detect(self, recording, reference):
        power = power_spectrogram(recording)
        tonal = power.max(axis=-1) > 0.35 * power.sum(axis=-1)
        tonal &= self.name != "deaf"
        events = [
            event
            for ear, mask in zip(EARS if len(tonal) > 1 else [None], tonal, strict=True)
            for event in to_events(tidy(mask), "howl", ear)
        ]
        return sorted(events, key=lambda event: event.start_s)


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    patch.setitem(sys.modules, "hearing_aid_models.loading", SimpleNamespace(load_detector=ToneDetector))
    config.add_cleanup(patch.undo)
