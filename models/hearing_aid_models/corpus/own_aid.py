"""Labelled takes of one of a project's own aids, on its simulated rig."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hearing_aid.audio import Audio, pascal, write_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.labelled import SOURCE_MARK
from hearing_aid.labels import format_labels, format_unknown
from hearing_aid.project.config import Project
from hearing_aid.project.rigs import RigSettings
from hearing_aid.records.take import Take
from hearing_aid.rigs.rig import Rig, open_rig
from hearing_aid.rigs.simulated import Simulator
from hearing_aid.simulator.acoustics import RATE_HZ
from hearing_aid_models.corpus.benches import random_movements
from hearing_aid_models.corpus.folder import refuse_unless_empty
from hearing_aid_models.corpus.programmes import programme


def write_own_takes(
    project: Project, aid_name: str, sources: Sequence[Path], out: Path, seeds: range, duration_s: float
) -> Iterator[Path]:
    """Yield each recording once it is written. The acoustics are those of the first simulated rig."""
    refuse_unless_empty(out)
    aid = project.aid(aid_name)
    fittings = list(aid.fittings.values())
    settings = next(
        (rig for rig in project.settings.rigs.values() if rig.simulated), RigSettings(simulated=True)
    )
    with open_rig("simulator", settings, aid.profile, aid.fitting, project.root) as rig:
        for seed in seeds:
            rig.prepare(fittings[seed % len(fittings)])
            source, take = _play(rig, sources, seed, duration_s)
            if take.problems:
                raise HearingAidError(f"Take {seed} cannot be labelled. {take.problems[0].message}")
            name = f"{source.stem}{SOURCE_MARK}{seed:06d}"
            # A file of one channel does not say which ear it is.
            events = [one if len(take.ears) > 1 else replace(one, ear=None) for one in take.truth or ()]
            note = format_unknown("alpha", take.recording.duration_s) if aid.profile.build else ""
            peak_pa = np.abs(take.stimulus.samples).max() + 1e-12
            write_audio(out / f"{name}.wav", take.recording)
            write_audio(out / f"{name}.ref.wav", Audio(take.stimulus.samples * (0.9 / peak_pa), RATE_HZ))
            write_text(out / f"{name}.txt", note + format_labels(events))
            yield out / f"{name}.wav"


def _play(rig: Rig, sources: Sequence[Path], seed: int, duration_s: float) -> tuple[Path, Take]:
    simulator, rng = rig.audio, np.random.default_rng(seed)
    assert isinstance(simulator, Simulator)
    simulator.label = True
    chosen = [sources[i] for i in rng.integers(len(sources), size=2)]
    sound = programme(chosen, round(duration_s * RATE_HZ), RATE_HZ, rng) * pascal(rng.uniform(50, 80))
    moves = [partial(simulator.move, movement) for movement in random_movements(duration_s, rng)]
    # Each take is a night of its own, so that the earmould sits differently.
    return chosen[0], simulator.play(Audio(sound, RATE_HZ), seed << 32, moves)  # type: ignore[arg-type]
