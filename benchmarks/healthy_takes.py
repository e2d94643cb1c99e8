"""How often validity refuses a healthy take, and how often it lets a spoilt one through.

    python benchmarks/healthy_takes.py [--takes 500] [--spoilt 98] [--seed N]

Takes go round the built-in scenarios and the fittings N1 to N7, through the simulated rig and the default
detector. Faults are planted at a random time, and judged from the ears alone.
"""

import argparse
import itertools
import secrets
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from hearing_aid.analysis.pipeline import examine
from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS
from hearing_aid.intelligibility.audiogram import STANDARD_AUDIOGRAMS
from hearing_aid.project.config import CONFIG_NAME, load_project
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup, RigSettings
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.rigs.rig import open_rig
from hearing_aid_models.loading import load_detector
from hearing_aid_scenarios import BUILT_IN, DEMO

SCENARIOS = [one for one in load_scenarios(load_project(DEMO / CONFIG_NAME), BUILT_IN) if not one.procedure]
DETECTOR = load_detector()
UNTAMED = {"canceller": {"step": 0}, "modulation": {"enabled": False}}
STILL_VALID = {
    "10 dB less gain": {"gain_db": -10},
    "10 dB less above 2 kHz": {"high_gain_db": -10},
    "howling throughout": {"gain_db": 25, **UNTAMED},
}


def play(scenario, fitting, seed, design):
    audiograms = (STANDARD_AUDIOGRAMS[fitting],) * 2
    setup = AidSetup(simulated=design)
    with open_rig(
        "simulator",
        RigSettings(simulated=True),
        setup,
        Fitting(dict(zip(EARS, audiograms, strict=True))),
        DEMO,
    ) as rig:
        return rig.play(scenario.programme().audio, scenario.movements, seed)


def verdict(take):
    on_card = replace(take, witnesses=replace(take.witnesses, has_card=True))
    _, problems = examine(on_card, DETECTOR, Fitting.of("N3"))
    return problems[0].code if problems else "valid"


def spoilt(take, dead, rng):
    second = take.recording.rate_hz
    good = take.recording.samples
    off = dead.recording.samples * (dead.full_scale_pa[0] / take.full_scale_pa[0])
    at = round(rng.uniform(take.programme_s[0], take.programme_s[1] - 1) * second)
    block = round(rng.choice([256, 512, 1024, 2048]) * second / 48_000)
    # Scaled a little, since an exact copy would give itself away.
    pieces = {
        "one aid dead": [off],
        "one aid dies": [good[:at], off[at:]],
        "one aid off for 1 s": [good[:at], off[at : at + second], good[at + second :]],
        "a block left out": [good[:at], good[at + block :]],
        "a block put in": [good[:at], 0.999 * good[at - block :]],
        "both, 1 s apart": [good[:at], good[at + block : at + block + second], 0.999 * good[at + second :]],
    }
    return {name: replace(take, recording=Audio(np.vstack(parts), second)) for name, parts in pieces.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=500)
    parser.add_argument("--spoilt", type=int, default=98)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}, {len(SCENARIOS)} scenarios")
    rng = np.random.default_rng(options.seed)
    cases = itertools.cycle(itertools.product(SCENARIOS, [f"N{n}" for n in range(1, 8)]))
    verdicts = defaultdict(Counter)
    for index, (scenario, fitting) in enumerate(itertools.islice(cases, options.takes)):
        case = (scenario, fitting, options.seed + index)
        takes = {"healthy": play(*case, {})}
        if index < options.spoilt:
            takes |= {name: play(*case, design) for name, design in STILL_VALID.items()}
            takes |= spoilt(takes["healthy"], play(*case, {"dead_ears": ["left"]}), rng)
        for name, take in takes.items():
            verdicts[name][found := verdict(take)] += 1
            if (found == "valid") != (name == "healthy" or name in STILL_VALID):
                print(f"{name}, {scenario.name}, {fitting}: {found}", flush=True)
    print("\n| Take | Verdicts |\n|---|---|")
    for name, counts in verdicts.items():
        print(f"| {name} | {', '.join(f'{count} {code}' for code, count in counts.most_common())} |")


if __name__ == "__main__":
    main()
