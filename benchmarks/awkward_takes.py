"""Whether validity holds for test signals and other people's aids, and what it costs.

    PYTHONPATH=tests python benchmarks/awkward_takes.py [--takes 220] [--seed N]

Each take is one kind of programme through one of the aids in tests/support/awkward.py, on a modelled card
with a bit-exact loopback and a reference microphone. It is judged with them, without them, and as simulated.
"""

import argparse
import secrets
import time
from collections import Counter
from pathlib import Path

import numpy as np

from hearing_aid.analysis.aligned import Spectra, align_take
from hearing_aid.analysis.validity.takes import check_samples, check_take
from hearing_aid.audio import Audio, read_audio
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.rigs.rig import open_rig
from hearing_aid_scenarios import SPEECH
from support.awkward import AIDS, PROGRAMMES, card_take, programme
from support.rig_takes import N3, codes, ears_alone, with_card


def verdicts(takes, seed):
    valid = Counter()
    for index in range(takes):
        rng = np.random.default_rng([seed, index])
        kind, aid = PROGRAMMES[index % len(PROGRAMMES)], [*AIDS][index % len(AIDS)]
        take = card_take(programme(kind, rng), AIDS[aid], rng)
        rigs = {"witnesses": take, "ears alone": ears_alone(take), "simulated": with_card(take, False)}
        for rig, one in rigs.items():
            valid[rig] += not (found := codes(one))
            if found:
                print(f"take {index}, {kind}, {aid}, {rig}: {', '.join(found)}", flush=True)
    for rig, count in valid.items():
        print(f"{rig}: {count} of {takes} valid")


def cost():
    speech = read_audio(SPEECH[0])
    sound = Audio(np.resize(speech.samples, (4 * speech.rate_hz, 1)), speech.rate_hz).at_level(65)
    with open_rig("simulator", RigSettings(simulated=True), AidSetup(simulated={}), N3, Path()) as rig:
        take = rig.play(sound)
    steps = {
        "the ears' spectrograms, which detector and measures share": lambda: Spectra(take).recording,
        "those, alignment and validity": lambda: check_samples(take) or check_take(align_take(take, N3)),
    }
    for name, step in steps.items():
        spent_s = []
        for _ in range(100):
            began_s = time.process_time()
            step()
            spent_s.append(time.process_time() - began_s)
        median_s = np.median(spent_s)
        print(f"{name}: {median_s * 1000:.1f} ms, 1/{take.recording.duration_s / median_s:.0f} of real time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=220)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}")
    verdicts(options.takes, options.seed)
    cost()


if __name__ == "__main__":
    main()
