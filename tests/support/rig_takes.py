"""Short programmes, and the verdict of the validity check on a take."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hearing_aid.analysis.pipeline import examine
from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS
from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.rigs.rig import open_rig

N3 = Fitting.of("N3")


def bursts(duration_s=0.8, seed=0):
    noise = pink_noise(duration_s, 65, seed=seed + 10)
    steps = np.random.default_rng(seed).uniform(-1, 0, round(duration_s * 10))
    return Audio(noise.samples[:, 0] * np.repeat(10**steps, 2000), noise.rate_hz).at_level(65)


def simulated_take(programme=None, fitting=("N3", "N3"), movements=(), **design):
    audiograms = tuple(STANDARD_AUDIOGRAMS[name] for name in fitting)
    settings = RigSettings(simulated=True, acoustics={"variation": 0})
    with open_rig(
        "sim", settings, AidSetup(simulated=design), Fitting(dict(zip(EARS, audiograms, strict=True))), Path()
    ) as rig:
        rig.aid.label = True
        return with_card(rig.play(programme or bursts(3), movements, seed=1))


def problems(take, events=None, audiograms=None):
    events = (take.truth or ()) if events is None else events
    fitting = Fitting(dict(zip(EARS, audiograms, strict=True))) if audiograms else N3
    return list(examine(take, SimpleNamespace(detect=lambda *_: list(events)), fitting)[1])


def codes(take, events=None, audiograms=None):
    return sorted({one.code for one in problems(take, events, audiograms)})


def with_card(take, has_card=True):
    """Return a simulated take as a real rig with no witnesses would have it, or the other way round."""
    return replace(take, witnesses=replace(take.witnesses, has_card=has_card))


def ears_alone(take):
    """As a rig with no reference microphone and no loopback would have it."""
    return replace(take, witnesses=replace(take.witnesses, microphone=None, loopback=None, flagged=False))
