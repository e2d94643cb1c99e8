"""Alpha is known by its rhythm, whatever the order of its bands."""

import numpy as np
import pytest

from hearing_aid.analysis.stretches import STRETCH_BINS
from hearing_aid.audio import Audio, read_audio
from hearing_aid.audio.events import FRAME_S, frame_count, to_mask
from hearing_aid.project.design import AidDesign, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.takes import simulate
from hearing_aid_models.corpus.benches import FAMILIES
from hearing_aid_models.detector.features import FINE_EXCESS, PLANES
from hearing_aid_models.detector.rhythm import flicker_spectra
from hearing_aid_models.loading import load_detector
from hearing_aid_scenarios import BUILT_IN
from support.takes import FITTING, voice


def flicker_spectrum(period_ms, phases):
    """Of planes in which each pair of bins flickers with its own phase, under noise."""
    periods = np.arange(256)[:, None] * FRAME_S * 1000 / period_ms + np.repeat(phases, 2)
    planes = np.zeros((256, STRETCH_BINS, PLANES), dtype=np.float32)
    noise = np.random.default_rng(0).normal(0, 0.7, periods.shape)
    planes[..., FINE_EXCESS] = 0.5 * np.sin(2 * np.pi * periods) + noise
    return flicker_spectra(planes)[:, 2:-3].mean(axis=(1, 2))


@pytest.mark.parametrize("period_ms", [8, 10, 16, 32, 50])
def test_the_rhythm_has_one_peak_whatever_the_order(period_ms):
    pairs = np.arange(STRETCH_BINS // 2)
    in_phase = flicker_spectrum(period_ms, 0 * pairs)
    assert in_phase.max() > np.median(in_phase) + 1.5
    for phases in (pairs / 2, pairs / 7, np.random.default_rng(1).random(len(pairs))):
        np.testing.assert_allclose(flicker_spectrum(period_ms, phases), in_phase, atol=0.15)


def alpha_masks(modulation, seed, reference=True):
    movements = [Movement(object="phone", start_s=1, hold_s=3)]
    take = simulate(voice(), AidDesign(modulation=modulation), FITTING, movements, seed)
    found = load_detector().detect(take.recording, voice() if reference else None)
    return [to_mask(events, frame_count(6), "alpha") for events in (take.truth, found)]


@pytest.mark.parametrize("pattern", [*FAMILIES, "jittered"])
def test_every_family_is_found_and_so_is_one_that_training_leaves_out(pattern):
    assert "jittered" not in FAMILIES
    shapes = [(14, 900, 20), (22, 450, 50), (38, 250, 30)]
    truth, found = np.hstack(
        [
            alpha_masks(Modulation(pattern=pattern, period_ms=ms, band_hz=hz, depth_db=db, trigger_db=3), ms)
            for ms, hz, db in shapes
        ]
    )
    assert found[truth].mean() >= 0.9 and truth[found].mean() >= 0.9


@pytest.mark.parametrize("reference", [True, False], ids=["guided", "blind"])
@pytest.mark.parametrize("depth_db", [10, 20])
def test_a_band_that_is_just_turned_down_is_not_alpha(depth_db, reference):
    _, found = alpha_masks(Modulation(duty=0, depth_db=depth_db, trigger_db=3), 0, reference)
    assert not found.any()


@pytest.mark.parametrize(("depth_db", "duration_s"), [(10, 1), (30, 0.15)], ids=["faint", "brief"])
def test_one_faint_or_brief_episode_is_found(depth_db, duration_s):
    always = Modulation(trigger_db=-100, wait_ms=0, low_hz=2000, high_hz=5000, depth_db=depth_db)
    on, off = (
        simulate(
            voice(), AidDesign(gain_db=-10, modulation=one), FITTING, [], 0, label=False
        ).recording.samples
        for one in (always, Modulation(enabled=False))
    )
    detector, found = load_detector(), 0
    for start in range(20_000, 100_000, 10_000):
        samples, span = off.copy(), slice(start, start + round(duration_s * 20_000))
        samples[span, 0] = on[span, 0]
        found += {event.kind for event in detector.detect(Audio(samples, 20_000), voice())} == {"alpha"}
    assert found >= 6


@pytest.mark.parametrize("delay_ms", [14, 20])
def test_an_aid_that_rings_with_a_long_delay_has_no_alpha(delay_ms):
    played = read_audio(BUILT_IN / "audio/kettle.flac").at_level(65)
    aid = AidDesign(delay_ms=delay_ms, modulation=Modulation(enabled=False))
    take = simulate(played, aid, FITTING, [Movement(object="phone", start_s=1, hold_s=3)], 0)
    events = load_detector().detect(take.recording, played)
    assert to_mask(events, frame_count(played.duration_s), "alpha").mean() < 0.03
