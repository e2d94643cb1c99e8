"""One take of a pair of built-in aids, with no rig: the source of training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS, Ear, Event
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.project.acoustics import Acoustics
from hearing_aid.project.design import AidDesign
from hearing_aid.records.movement import Movement
from hearing_aid.simulator.acoustics import RATE_HZ, EarAcoustics, standard_acoustics
from hearing_aid.simulator.aid import BuiltInAid, open_loop_twin
from hearing_aid.simulator.ear import AcousticLoop, random_streams
from hearing_aid.simulator.earmoulds import suited
from hearing_aid.simulator.loudspeaker import through_room
from hearing_aid.simulator.surroundings import Surroundings
from hearing_aid.simulator.truth import computed_events


@dataclass(frozen=True)
class Simulated:
    recording: Audio
    """Left and right, in pascal."""
    truth: list[Event] | None


def built_in_loop(
    ear: Ear, design: AidDesign, audiogram: Audiogram, acoustics: EarAcoustics, rate_hz: int, seed: int
) -> AcousticLoop:
    aid = BuiltInAid(design, audiogram, acoustics.rest_path, rate_hz, random_streams(seed, ear)[-1])
    loop = AcousticLoop(ear, aid, acoustics, rate_hz, seed)
    loop.muted = ear in design.dead_ears
    return loop


def analytic_stable_gain_db(design: AidDesign, audiogram: Audiogram, ear: Ear, seed: int) -> float:
    """Return the gain margin at rest, with no canceller, in the default simulated rig's take of this seed."""
    surroundings = Surroundings(Acoustics(), Path())
    path = surroundings.for_take(suited(audiogram, ear), ear, RATE_HZ, seed).rest_path
    return BuiltInAid(design, audiogram, path, RATE_HZ, np.random.default_rng(seed)).stable_gain_db(path)


def simulate(
    stimulus: Audio,
    aid: AidDesign,
    audiograms: tuple[Audiogram, Audiogram],
    movements: Sequence[Movement],
    seed: int,
    *,
    acoustics: Sequence[EarAcoustics] | None = None,
    label: bool = True,
    rate_hz: int = RATE_HZ,
) -> Simulated:
    """Play a mono stimulus in pascal. Labels cost a second pass, through each ear's open-loop twin."""
    sound, rng = stimulus.resampled(rate_hz).samples[:, 0], np.random.default_rng(seed)
    acoustics = acoustics or [standard_acoustics(one, i, rate_hz, rng) for i, one in enumerate(audiograms)]
    channels, truth = [], []
    for ear, audiogram, around in zip(EARS, audiograms, acoustics, strict=True):
        loops = [built_in_loop(ear, aid, audiogram, around, rate_hz, seed)]
        if label:
            open_loop = around.without_feedback()
            loops.append(built_in_loop(ear, open_loop_twin(aid), audiogram, open_loop, rate_hz, seed))
        for loop in loops:
            for movement in movements:
                loop.move(movement)
        arriving = through_room(sound, around, rate_hz)
        heard = Audio(np.stack([loop.process(arriving) for loop in loops], axis=1), rate_hz)
        channels.append(heard.samples[:, 0])
        if label and not loops[0].muted:
            truth += computed_events(ear, heard, around.recorder_noise_db_spl, loops[0].pattern)
    truth.sort(key=lambda event: event.start_s)
    return Simulated(Audio(np.stack(channels, axis=1), rate_hz), truth if label else None)
