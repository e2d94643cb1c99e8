"""Short simulated recordings for the detector's tests."""

from functools import cache

import numpy as np

from hearing_aid.audio import Audio, read_audio, rms
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.project.design import AidDesign, Modulation
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.takes import RATE_HZ, simulate
from hearing_aid_scenarios import SPEECH

FITTING = (STANDARD_AUDIOGRAMS["N3"],) * 2


@cache
def voice(duration_s=6):
    """Snippets of speech in random order."""
    voices = np.concatenate([read_audio(path).resampled(RATE_HZ).samples for path in SPEECH])
    starts = np.random.default_rng(0).integers(len(voices) - RATE_HZ, size=duration_s)
    return Audio(np.concatenate([voices[at : at + RATE_HZ] for at in starts]), RATE_HZ).at_level(65)


@cache
def clean(duration_s=6):
    return simulate(voice(duration_s), AidDesign(), FITTING, [], 0, label=False).recording


@cache
def disturbed(seed=0):
    """A phone at the left ear: howl, and then alpha."""
    aid = AidDesign(modulation=Modulation(wait_ms=700))
    phone = Movement(object="phone", ear="left", start_s=1.5, hold_s=2)
    return simulate(voice(), aid, FITTING, [phone], seed)


def with_tone(audio, frequency_hz, level_db, start_s=0, end_s=np.inf, ears=(1, 1)):
    time_s = np.arange(audio.length) / audio.rate_hz
    tone = np.sqrt(2) * np.sin(2 * np.pi * frequency_hz * time_s) * ((start_s <= time_s) & (time_s < end_s))
    return Audio(
        audio.samples + np.outer(tone, ears) * rms(audio.samples) * 10 ** (level_db / 20), audio.rate_hz
    )
