"""Alpha is known by its rhythm, whatever the order of its bands."""

import numpy as np
import pytest
import torch

from hearing_aid.audio.events import FRAME_S, frame_count, to_mask
from hearing_aid.project.design import AidDesign, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.takes import simulate
from hearing_aid_models.corpus.benches import FAMILIES
from hearing_aid_models.detector.features import NETWORK_BINS, PLANES
from hearing_aid_models.detector.rhythm import Rhythm
from hearing_aid_models.detector.sureness import least_sureness
from hearing_aid_models.loading import load_detector
from support.takes import FITTING, disturbed, voice


def flicker_spectrum(period_ms, phases):
    """Of planes in which each pair of bins flickers with its own phase, under noise."""
    periods = np.arange(256)[:, None] * FRAME_S * 1000 / period_ms + np.repeat(phases, 2)
    planes = np.zeros((1, 256, NETWORK_BINS, len(PLANES)), dtype=np.float32)
    noise = np.random.default_rng(0).normal(0, 0.7, periods.shape)
    planes[0, ..., PLANES.index("fine excess")] = 0.5 * np.sin(2 * np.pi * periods) + noise
    return Rhythm(1).spectra(torch.from_numpy(planes))[0, 2:-3].mean(dim=(0, 1)).numpy()


@pytest.mark.parametrize("period_ms", [8, 10, 16, 32, 50])
def test_the_rhythm_has_one_peak_whatever_the_order(period_ms):
    pairs = np.arange(NETWORK_BINS // 2)
    in_phase = flicker_spectrum(period_ms, 0 * pairs)
    assert in_phase.max() > np.median(in_phase) + 1.5
    for phases in (pairs / 2, pairs / 7, np.random.default_rng(1).random(len(pairs))):
        np.testing.assert_allclose(flicker_spectrum(period_ms, phases), in_phase, atol=0.15)


def alpha_masks(modulation, seed, reference=True):
    movements = [Movement(object="phone", start_s=1, hold_s=3)]
    take = simulate(voice(), AidDesign(modulation=modulation), FITTING, movements, seed)
    found = load_detector().detect(take.recording, voice() if reference else None)
    return [to_mask(events, frame_count(6), "alpha") for events in (take.truth, found)]


@pytest.mark.parametrize("pattern", [*FAMILIES, "random"])
def test_every_family_is_found_and_so_is_one_that_training_leaves_out(pattern):
    assert "random" not in FAMILIES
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


def test_alpha_counts_only_where_it_is_plain_at_some_moment():
    detector = load_detector()
    assert detector.networks["guided"].least_sureness > 0
    kinds = []
    for bar in (0, 1000):
        detector.networks["guided"].least_sureness.fill_(bar)
        kinds.append({event.kind for event in detector.detect(disturbed().recording, voice())})
    assert kinds == [{"howl", "alpha"}, {"howl"}]


@pytest.mark.parametrize(
    ("logits", "bar"),
    [([9] * 50, 6), ([9] * 49 + [1.5], 6), ([9] * 45 + [3.5] * 5, 3), ([0.5] * 50, 0), ([-3], 5), ([], 5)],
    ids=["all plain", "one faint", "a tenth faint", "all faint", "none found", "no recordings"],
)
def test_the_bar_is_set_so_that_little_true_alpha_is_lost(logits, bar):
    examples = [(np.full((2, 40), float(logit)), np.ones((2, 40), dtype=bool)) for logit in logits]
    assert least_sureness(examples, before=5) == bar
