"""Recordings that other people made. The limits are well short of the measured scores."""

import numpy as np
import pytest

from hearing_aid.analysis.recordings import examine_recording
from hearing_aid.audio import open_audio
from hearing_aid.audio.events import frame_count, to_mask
from hearing_aid.labelled import find_recordings, metrics
from hearing_aid_models.loading import load_detector
from support.needs import shared

pytestmark = pytest.mark.parametrize("guided", [True, False], ids=["guided", "blind"])


@pytest.fixture(scope="module")
def detector():
    return load_detector()


def examined(folder, detector, guided):
    """Yield each recording with its events. One that is refused raises an error."""
    for one in find_recordings([shared(folder)]):
        if one.reference or not guided:
            reference = open_audio(one.reference) if guided else None
            yield one, examine_recording(one.sound, reference, detector).events


def test_clean_recordings_are_hardly_marked(detector, guided):
    found = examined("data/real-recordings/clean", detector, guided)
    marked = np.concatenate([metrics.classes(events, one.frames) > 0 for one, events in found])
    assert len(marked) > frame_count(100) and marked.mean() < 0.02


def test_every_howl_is_marked_for_most_of_its_time(detector, guided):
    shares = {
        one.name: to_mask(events, one.frames, "howl")[to_mask(one.events(), one.frames, "howl")].mean()
        for one, events in examined("data/real-recordings/howl", detector, guided)
    }
    assert min(shares.values()) > 0.5, shares


def test_talkers_sweeps_and_loops_are_clean_and_runaway_and_pulsing_howls_are_not(detector, guided):
    found = list(examined("cases/audio", detector, guided))
    assert len(found) == 5
    for one, events in found:
        if one.name.startswith("howl"):
            assert to_mask(events, one.frames, "howl").sum() > frame_count(1.5), one.name
        else:
            assert not events, one.name
