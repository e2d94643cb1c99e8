"""Fine-tuning on an unfamiliar aid, alpha recall on patterns never seen, and memory on a large folder.

python benchmarks/retraining.py fine-tune SOURCES
python benchmarks/retraining.py unseen SOURCES [--family checkerboard]
python benchmarks/retraining.py memory SOURCES
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from hearing_aid.analysis.evaluation import evaluate
from hearing_aid.audio import Audio, read_audio, write_audio
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.labelled import find_recordings
from hearing_aid.labels import write_labels
from hearing_aid.project.design import AidDesign, Modulation
from hearing_aid.simulator.takes import RATE_HZ, simulate
from hearing_aid_models.corpus.benches import FAMILIES, random_movements
from hearing_aid_models.corpus.folder import write_takes
from hearing_aid_models.detector.training import Training
from hearing_aid_models.detector.weights import MODES, save_networks
from hearing_aid_models.loading import load_detector
from hearing_aid_models.training import device

COMMAND = Path(sys.executable).with_name("hearing-aid")
FITTING = (STANDARD_AUDIOGRAMS["N3"],) * 2


def write_aid_takes(sources, folder, seeds, modulation_of):
    """Takes of 15 s on the built-in bench."""
    for seed in seeds:
        rng = np.random.default_rng(seed)
        source = sources[seed % len(sources)]
        sound = read_audio(source).resampled(RATE_HZ).samples[:, 0]
        played = Audio(np.resize(sound, 15 * RATE_HZ), RATE_HZ).at_level(65)
        take = simulate(
            played, AidDesign(modulation=modulation_of(rng)), FITTING, random_movements(9, rng), seed
        )
        name = f"{source.stem}__{seed}"
        write_audio(folder / f"{name}.wav", take.recording)
        write_audio(folder / f"{name}.ref.wav", played)
        write_labels(folder / f"{name}.txt", take.truth)
    return find_recordings([folder])


def train(*arguments):
    start = time.perf_counter()
    subprocess.run([COMMAND, "train", *arguments], check=True, stdout=subprocess.DEVNULL)
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(f"train: {time.perf_counter() - start:.0f} s, {peak_mb:.0f} MB")


def fine_tune(sources, scratch, arguments):
    """The pattern is slower and shallower than any in the training corpus."""
    odd = Modulation(pattern="in-phase", period_ms=110, depth_db=8, duty=0.7, trigger_db=4)
    write_aid_takes(sources[::2], scratch / "lab", range(0, 80, 2), lambda rng: odd)
    other = write_aid_takes(sources[1::2], scratch / "other", range(1, 60, 2), lambda rng: odd)
    train(scratch / "lab", "--out", scratch / "lab.safetensors")
    models = [load_detector(), load_detector(scratch / "lab.safetensors")]
    familiar = write_aid_takes(sources[1::2], scratch / "familiar", range(1, 40, 2), lambda rng: Modulation())
    for title, takes in (("the odd aid, other sources", other), ("a familiar aid", familiar)):
        before, after = (model.merged.mcc for model in evaluate(takes, models).models)
        print(f"{title}: MCC {before:.3f} before, {after:.3f} after")


def trained_without(family, sources, work, arguments):
    """The corpus and the trained networks stay in --work, and are used again."""
    model = work / f"without-{family}.safetensors"
    if not model.exists():
        if not (work / "takes").exists():
            list(write_takes(sources, work / "takes", range(arguments.takes), 7.3, os.cpu_count()))
        kept = [one for one in find_recordings([work / "takes"]) if not one.name.endswith(family)]
        training = Training(kept, model, steps=arguments.steps, batch=arguments.batch, device=device())
        save_networks(model, dict.fromkeys(MODES, training.train_network("guided", training.split()[0])))
    return model


def unseen(sources, scratch, arguments):
    """Scores the shipped model on the patterns with no rhythm. With --family, trains a model without that."""
    families, models = ["random", "jittered"], [load_detector()]
    if family := arguments.family:
        families.append(family)
        models.append(load_detector(trained_without(family, sources, arguments.work or scratch, arguments)))
    for family in families:
        seeds = range(10**6, 10**6 + 420, 7)
        takes = write_aid_takes(sources, scratch / family, seeds, partial(random_pattern, family))
        for result in evaluate(takes, models).models:
            matrix = np.array(result.per_ear["pooled"].confusion)
            recall, precision = matrix[2:, 2:].sum() / np.array([matrix[2:].sum(), matrix[:, 2:].sum()])
            print(f"{family}, {result.name}: alpha recall {recall:.3f}, precision {precision:.3f}")


def random_pattern(family, rng):
    return Modulation(
        pattern=family,
        period_ms=rng.uniform(8, 40),
        duty=rng.uniform(0.4, 0.6),
        depth_db=rng.uniform(10, 60),
        band_hz=rng.uniform(150, 1000),
        trigger_db=rng.uniform(0, 7),
    )


def memory(sources, scratch, arguments):
    """44 hours, as links to a few files. A full pool of crops would add 1 GB to what 20 steps show."""
    write_aid_takes(sources, scratch / "few", range(12), lambda rng: Modulation())
    (scratch / "many").mkdir()
    for copy in range(880):
        for path in (scratch / "few").iterdir():
            os.link(path, scratch / "many" / f"{copy}-{path.name}")
    train(scratch / "many", "--out", scratch / "a", "--from", "scratch", "--steps", "20")


if __name__ == "__main__":
    trials = {"fine-tune": fine_tune, "unseen": unseen, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("sources", type=Path)
    parser.add_argument("--family", choices=FAMILIES)
    parser.add_argument("--takes", type=int, default=20_000)
    parser.add_argument("--steps", type=int, default=15_000)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--work", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        trials[arguments.trial](
            [one.audio for one in find_recordings([arguments.sources])], Path(name), arguments
        )
