from collections import defaultdict

import numpy as np
import pytest

from hearing_aid.audio import pascal, read_audio
from hearing_aid.project.config import CONFIG_NAME, load_project
from hearing_aid.project.scenario import OPT_IN_TAGS
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid_scenarios import BUILT_IN, DEMO
from hearing_aid_scenarios.synthesis import SOUNDS
from support.needs import CHECKOUT

PROJECT = load_project(DEMO / CONFIG_NAME)
SUITE = [one for one in load_scenarios(PROJECT, BUILT_IN) if OPT_IN_TAGS.isdisjoint(one.tags)]


def test_each_sound_is_played_still_and_with_movement():
    moving = defaultdict(set)
    for scenario in (one for one in SUITE if {"levels", "controls"}.isdisjoint(one.tags)):
        moving[scenario.audio].add(bool(scenario.movements))
    assert len(SUITE) >= 12
    assert all(kinds == {False, True} for kinds in moving.values())
    assert {"speech", "music", "daily", "look-alike"} <= {tag for scenario in SUITE for tag in scenario.tags}


@pytest.mark.parametrize(
    ("seed", "sound"), list(enumerate(SOUNDS)), ids=lambda value: getattr(value, "__name__", "")
)
def test_the_shipped_audio_is_what_the_script_makes(seed, sound):
    shipped = read_audio(BUILT_IN / "audio" / f"{sound.__name__}.flac").samples[:, 0]
    assert np.corrcoef(shipped, sound(np.random.default_rng(seed)))[0, 1] > 0.99


def test_the_checkouts_project_is_the_demo():
    own = load_project(CHECKOUT / CONFIG_NAME)
    assert own.root / own.settings.baselines == DEMO / "baselines"
    assert own.settings.model_dump(exclude={"baselines"}) == PROJECT.settings.model_dump(
        exclude={"baselines"}
    )


def test_a_scenario_that_adapts_stays_under_the_cap():
    for scenario in (one.adapted(80) for one in SUITE if one.adapts):
        power = np.square(scenario.programme().audio.resampled(8000).samples[:, 0])
        assert np.convolve(power, np.ones(1000) / 1000).max() < pascal(80) ** 2, scenario.name
