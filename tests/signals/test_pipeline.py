"""One aligned take: what is computed once, and what holds with one ear."""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hearing_aid import alignment
from hearing_aid.analysis.disturbance import disturbances
from hearing_aid.analysis.pipeline import examine
from hearing_aid.analysis.recordings import examine_recording
from hearing_aid.audio import Audio, spectra
from hearing_aid.records.movement import Movement
from hearing_aid.rigs.faults import problem
from hearing_aid_models.loading import load_detector
from support.rig_takes import N3, bursts, simulated_take
from support.takes import with_tone


@pytest.fixture(scope="module")
def take():
    return simulated_take(bursts(3, seed=77), movements=[Movement(ear="right", start_s=1, hold_s=0.5)])


@pytest.fixture
def calls(monkeypatch):
    """Count alignments and spectrograms, in every module that has imported their functions."""
    load_detector()
    counts = Counter()
    for function in (spectra.power_spectrogram, alignment.find_lags):

        def counted(*arguments, function=function, **options):
            counts[function.__name__] += 1
            return function(*arguments, **options)

        for name, module in list(sys.modules.items()):
            if name.startswith("hearing_aid") and getattr(module, function.__name__, None) is function:
                monkeypatch.setattr(module, function.__name__, counted)
    return counts


def test_a_take_is_aligned_once_and_each_sound_is_transformed_once(take, calls):
    fresh = replace(take, stimulus=Audio(take.stimulus.samples * 1.001, take.stimulus.rate_hz))
    aligned, problems = examine(fresh, load_detector(), N3)
    assert disturbances(aligned) and not problems
    assert calls == {"find_lags": 1, "power_spectrogram": 2}
    examine(replace(fresh), load_detector(), N3)
    assert calls == {"find_lags": 2, "power_spectrogram": 3}, "a repeat shares the stimulus's spectrogram"


def test_a_recording_is_too(take, calls):
    examine_recording(take.recording, take.stimulus, load_detector())
    assert calls == {"find_lags": 1, "power_spectrogram": 2}


def test_a_take_has_the_events_that_its_recording_has(take):
    howling = replace(take, recording=with_tone(take.recording, 3000, 10, 2.5, 3.2, ears=(1, 0)))
    found = examine(howling, load_detector(), N3)[0].events
    alone = load_detector().detect(howling.recording, take.stimulus)
    assert found and [(one.kind, one.ear) for one in found] == [(one.kind, one.ear) for one in alone]
    assert [one.start_s for one in found] == pytest.approx([one.start_s for one in alone], abs=0.02)


def test_a_lone_right_ear_is_valid_and_its_events_say_right(take):
    recording = with_tone(take.recording, 3000, 10, 2.5, 3.2)
    lone = replace(
        take,
        recording=Audio(recording.samples[:, 1], recording.rate_hz),
        channels={"right": take.channels["right"]},
    )
    aligned, problems = examine(lone, load_detector(), N3)
    assert (problems, disturbances(aligned)) == ((), ())
    assert {one.ear for one in aligned.events} == {"right"}


@pytest.mark.parametrize("sample", [0, np.nan])
def test_a_crash_explains_whatever_else_is_wrong(take, sample):
    crash = problem("crash", "The build died.").model_copy(update={"gate": "crash"})
    dead = replace(take, recording=Audio(take.recording.samples * sample, take.recording.rate_hz))
    assert examine(dead, load_detector(), N3)[1]
    assert examine(replace(dead, problems=(crash,)), load_detector(), N3)[1] == (crash,)
