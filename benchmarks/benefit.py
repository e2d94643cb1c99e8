"""CSII's speed beside pystoi, and the stable-gain procedure beside the simulator's analytic value.

python benchmarks/benefit.py
"""

import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
from hearing_aid.procedures.figures import STABLE_GAIN_WITHOUT_CANCELLER
from pystoi import stoi

from hearing_aid.audio import Audio, read_audio
from hearing_aid.audio.events import EARS
from hearing_aid.gates.scenario import judged_takes
from hearing_aid.intelligibility import csii
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.project.config import load_project
from hearing_aid.project.design import AidDesign, Canceller
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import Runner
from hearing_aid.simulator.takes import analytic_stable_gain_db, simulate
from hearing_aid_models.loading import load_detector
from hearing_aid_models.volume.learner import load_learner
from hearing_aid_scenarios import BUILT_IN, SPEECH

N3 = STANDARD_AUDIOGRAMS["N3"]


def cpu_s(job: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(job, timer=time.process_time, number=1, repeat=7))


def speed() -> None:
    voices = np.concatenate([read_audio(path).resampled(20_000).samples for path in SPEECH])
    print("| Audio | Aid | CSII (ms) | pystoi (ms) | Ratio |\n|---|---|--:|--:|--:|")
    for duration_s, rate_hz in ((3, 20_000), (10, 16_000), (10, 48_000), (120, 48_000)):
        speech = Audio(np.resize(voices, duration_s * 20_000), 20_000).at_level(65)
        for name, design in (
            ("shifting", AidDesign()),
            ("no shift", AidDesign(canceller=Canceller(shift_hz=0))),
        ):
            recording = simulate(speech, design, (N3, N3), [], 0, label=False).recording
            clean, heard = (
                Audio(one.samples[:, 0], 20_000).resampled(rate_hz) for one in (speech, recording)
            )
            ours = cpu_s(partial(csii, clean, heard, N3))
            theirs = cpu_s(partial(stoi, clean.samples[:, 0], heard.samples[:, 0], rate_hz))
            audio = f"{duration_s} s, {rate_hz // 1000} kHz"
            print(f"| {audio} | {name} | {ours * 1000:.1f} | {theirs * 1000:.1f} | {ours / theirs:.2f} |")


def stable_gain_errors_db(folder: Path, audiogram: str, gain_db: float, seed: int) -> list[float]:
    (folder / "hearing-aid.toml").write_text(
        'scenarios = ["built-in/bench-stable-gain"]\nrigs.simulator.simulated = true\n'
        f'aids.new = {{ audiogram = "{audiogram}", simulated.gain_db = {gain_db} }}'
    )
    project = load_project(folder / "hearing-aid.toml")
    scenario = load_scenarios(project, BUILT_IN)[0].model_copy(update={"repeats": 1})
    plan = Plan(project, project.aid("new"), [scenario], ["simulator"], seed)
    journal = Mock(folder=folder, run_folder=folder)
    with closing(Runner(plan, load_detector(), journal, load_learner)) as runner:
        item = runner.run_scenario(scenario)
    (closing_take,) = judged_takes(item)
    design, seed = AidDesign(gain_db=gain_db), item.takes[0].seed
    measured_db = [closing_take.measures[ear].figures[STABLE_GAIN_WITHOUT_CANCELLER] for ear in EARS]
    return [
        measured - analytic_stable_gain_db(design, plan.aid.fitting.audiograms[ear], ear, seed)
        for ear, measured in zip(EARS, measured_db, strict=True)
    ]


def stable_gain() -> None:
    rng, errors_db = np.random.default_rng(0), []
    for seed, audiogram in enumerate(STANDARD_AUDIOGRAMS):
        with tempfile.TemporaryDirectory() as folder:
            errors_db += stable_gain_errors_db(Path(folder), audiogram, round(rng.uniform(0, 4), 2), seed)
    print(
        f"\nMeasured less analytic stable gain, {len(errors_db)} ears: mean {np.mean(errors_db):+.2f} dB, "
        f"from {min(errors_db):+.2f} to {max(errors_db):+.2f} dB"
    )


if __name__ == "__main__":
    speed()
    stable_gain()
