from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import hilbert

from hearing_aid.analysis.aligned import align_take
from hearing_aid.analysis.measures import read_measures
from hearing_aid.analysis.measures.delay import DELAY, latency_s
from hearing_aid.analysis.measures.output import OUTPUT
from hearing_aid.analysis.measures.sound import take_levels
from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS, Event
from hearing_aid.audio.stimulus import padded, pink_noise
from hearing_aid.gates.sound import Range
from hearing_aid.project.fitting import Fitting
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Channel, Cue
from hearing_aid.records.take import Take, Witnesses

RATE_HZ = 24_000
STIMULUS, PROGRAMME_S = padded(pink_noise(1, 65, RATE_HZ, seed=9))


def later(by_ms):
    start = round(by_ms * RATE_HZ / 1000)
    return np.pad(STIMULUS.samples[:, 0], (start, RATE_HZ // 4 - start))


def aligned(left, right, **witnesses):
    ears = np.stack([left, right], axis=1)
    ears = ears + 1e-4 * np.random.default_rng(0).standard_normal(ears.shape)
    channels = dict.fromkeys(EARS, Channel(full_scale_pa=1, coupler="flat"))
    witnessed = Witnesses(**{name: Audio(samples, RATE_HZ) for name, samples in witnesses.items()})
    take = Take(Audio(ears, RATE_HZ), channels, STIMULUS, PROGRAMME_S, witnesses=witnessed)
    found = align_take(take, Fitting.of("N3"))
    return replace(found, latency_s=latency_s(found))


def measured(*ears, **witnesses):
    return read_measures(aligned(*ears, **witnesses), [DELAY])


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.floats(5, 150), st.floats(3, 20), st.sampled_from(["loopback", "microphone"]))
def test_a_witness_takes_the_cards_latency_out(latency_ms, delay_ms, witness):
    ears = (10 * later(latency_ms + delay_ms + more_ms) for more_ms in (0, 2))
    left, right = measured(*ears, **{witness: later(latency_ms)}).values()
    assert (left.delay_ms, right.delay_ms) == pytest.approx((delay_ms, delay_ms + 2), abs=0.1)
    assert right.delay_between_ears_ms == pytest.approx(2, abs=0.1)


def test_with_no_witness_only_the_difference_between_the_ears_is_known():
    left = measured(10 * later(57), 10 * later(54))["left"]
    assert (left.delay_ms, left.delay_between_ears_ms) == (None, pytest.approx(3, abs=0.1))


def test_an_inversion_shows_and_a_frequency_shift_hides_the_polarity():
    upright, inverted = measured(10 * later(7), -10 * later(7)).values()
    cosines = upright.polarity["700 Hz, cosine"], inverted.polarity["700 Hz, cosine"]
    assert cosines == pytest.approx((1, -1), abs=0.05)
    shifted = (hilbert(later(7)) * np.exp(2j * np.pi * 15 * np.arange(len(later(7))) / RATE_HZ)).real
    assert measured(10 * shifted, 10 * later(7))["left"].polarity == {}


def test_howl_in_a_movement_leaves_no_trace_in_the_levels():
    time_s = np.arange(len(later(7))) / RATE_HZ
    howl = 20 * np.sin(2 * np.pi * 3000 * time_s) * (np.abs(time_s - 0.95) < 0.1)
    cues = (Cue(movement=Movement(start_s=0.85, travel_s=0.05, hold_s=0.1), given_s=0.85),)
    calm, howling = (aligned(10 * later(7) + sound, 10 * later(7)) for sound in (0, howl))
    calm, howling = (take_levels(replace(one, take=replace(one.take, cues=cues))) for one in (calm, howling))
    assert max(Range.of([calm.ears["left"]]).readings(howling.ears["left"]).values()) < 3


def test_the_loudest_sound_includes_howl_but_its_default_ceiling_does_not():
    time_s = np.arange(len(later(7))) / RATE_HZ
    howl = np.sqrt(2) * 20 * np.sin(2 * np.pi * 3000 * time_s) * (np.abs(time_s - 0.7) < 0.1)
    take = replace(aligned(10 * later(7) + howl, 10 * later(7)), events=(Event("howl", "left", 0.6, 0.8),))
    left = read_measures(take, [OUTPUT])["left"]
    assert (left.loudest_db_spl, left.peak_db_spl) == pytest.approx((120, 123), abs=0.6)
    assert left.loudest_without_howl_db_spl == pytest.approx(85, abs=1.5)
