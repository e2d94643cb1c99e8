"""How often the gates cry wolf, and how often they sleep: simulated nights of the demo's default suite.

    python benchmarks/nights.py [--nights 100] [--degraded-nights 20] [--seed N] [--jobs 2]

Each take goes through the simulated rig, the validity checks, the default detector and the gates, as in a
pytest run, but stays in memory. The detector item is left out: it is the same every night.
"""

import argparse
import multiprocessing
import secrets
import tempfile
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from statistics import fmean

from hearing_aid.analysis.pipeline import analyse
from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.gates.scenario import judge_scenario
from hearing_aid.project.config import CONFIG_NAME, load_project
from hearing_aid.project.design import AidDesign, Modulation
from hearing_aid.project.limits import Limits
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.movement import Movement
from hearing_aid.records.run import Cue, TakeRecord
from hearing_aid.rigs.rig import open_rig
from hearing_aid.runs.plan import Plan, take_seed
from hearing_aid_models.loading import load_detector
from hearing_aid_scenarios import BUILT_IN, DEMO

PROJECT = load_project(DEMO / CONFIG_NAME)
PLAN = Plan(PROJECT, PROJECT.aid("v2"), load_scenarios(PROJECT, BUILT_IN), ["simulator"], seed=0)
SUITE = [scenario for scenario in PLAN.scenarios if scenario.name in PLAN.suite]
CLEAN = [scenario for scenario in SUITE if not scenario.movements]

UNCHANGED, NEW_HOWL, STUCK = "unchanged", "a new 300 ms howl", "unchanged, but the robot stays put"
FIRMWARES = {
    UNCHANGED: AidDesign(),
    "twice the howl time": AidDesign(modulation=Modulation(wait_ms=290)),
    "twice the alpha time": AidDesign(modulation=Modulation(hold_ms=620)),
    "3 dB less gain": AidDesign(gain_db=-3),
    NEW_HOWL: AidDesign(modulation=Modulation(enabled=False)),
    STUCK: AidDesign(),
}
# The new howl comes out of the loop too: one ear's path changes though the scenario moves nothing.
SLIP = Movement(ear="left", start_s=1.7, travel_s=0.05, hold_s=0.28)

detector = cache(load_detector)


def play(scenario, design, seed, happening=None):
    """`happening` has the movements that really happen, where they are not the scenario's."""
    aid, programme = PLAN.aid, scenario.programme()
    setup = aid.profile.model_copy(update={"simulated": design})
    takes = []
    with open_rig("simulator", PROJECT.rig("simulator"), setup, aid.fitting, DEMO) as rig:
        for repeat in range(1, scenario.repeats + 1):
            own_seed = take_seed(seed, scenario.name, repeat)
            take = rig.play(programme.audio, scenario.movements if happening is None else happening, own_seed)
            take = replace(take, cues=tuple(cue(one, take.programme_s[0]) for one in scenario.movements))
            takes.append(
                TakeRecord(
                    repeat=repeat,
                    attempt=1,
                    seed=own_seed,
                    started=datetime.now(UTC),
                    duration_s=take.recording.duration_s,
                    programme_s=take.programme_s,
                    recording_full_scale_pa=take.full_scale_pa,
                    reference_full_scale_pa=1,
                    cues=take.cues,
                    **dict.fromkeys(("recording", "reference", "labels")),
                    **vars(analyse(take, detector(), aid.audiograms, programme.speech)),
                )
            )
    return PLAN.item(scenario, detector().sha256).model_copy(update={"takes": tuple(takes)})


def cue(movement, after_s):
    start_s = after_s + movement.start_s
    return Cue(movement=movement.model_copy(update={"start_s": start_s}), given_s=start_s)


def night(firmware, seed):
    """The scenarios that this firmware changes. The new howl visits each clean scenario in turn."""
    if firmware == NEW_HOWL:
        return [play(CLEAN[seed % len(CLEAN)], FIRMWARES[firmware], seed, [SLIP])]
    return [
        play(scenario, FIRMWARES[firmware], seed, [] if firmware == STUCK else None) for scenario in SUITE
    ]


def red_gates(items, store):
    """The gates that failed, or could not be judged, anywhere in the night."""
    judged = [judge_scenario(item, store, Limits(**item.limits), len(SUITE)) for item in items]
    judged.append(judge_pooled(judged, PLAN.suite, store, PLAN.aid.limits))
    return {gate.gate for item in judged for gate in item.gates if gate.outcome in ("failed", "invalid")}


def as_baseline(items, folder):
    """What a lab gets that accepts a single run."""
    store = replace(PLAN.baselines, folder=folder)
    for item in items:
        if not any(take.problems for take in item.takes):
            store.write(PLAN.baselines.read(item.name).model_copy(update={"takes": item.takes}))
    return store


def means(nights):
    ears = [
        ear for items in nights for item in items for take in item.takes for ear in take.measures.values()
    ]
    return (
        fmean(100 * ear.howl_fraction for ear in ears),
        fmean(100 * ear.alpha_fraction for ear in ears),
        fmean(gain_db for ear in ears for gain_db in ear.band_gain_db.values()),
    )


def report(played):
    unchanged = played[UNCHANGED]
    print("| Firmware | Howl % | Alpha % | Gain dB | Red, demo baseline | Red, one-run baseline | Gates |")
    print("|---|---|---|---|---|---|---|")
    for firmware, nights in played.items():
        whole = [
            list(({item.name: item for item in usual} | {item.name: item for item in items}).values())
            for usual, items in zip(unchanged, nights, strict=False)
        ]
        demo = [red_gates(items, PLAN.baselines) for items in whole]
        with tempfile.TemporaryDirectory() as folder:
            single = [
                red_gates(items, as_baseline(unchanged[i - 1], Path(folder))) for i, items in enumerate(whole)
            ]
        gates = ", ".join(
            f"{gate} {count}" for gate, count in Counter(g for one in demo for g in one).most_common()
        )
        cells = [f"{value:.2f}" for value in means(whole)]
        cells += [f"{sum(map(bool, reds))} of {len(reds)}" for reds in (demo, single)]
        print(f"| {firmware} | {' | '.join(cells)} | {gates or '-'} |")
    lengths_s = [take.measures["left"].longest_howl_s for (item,) in played[NEW_HOWL] for take in item.takes]
    print(f"\nThe new howl measured {fmean(lengths_s):.2f} s ({min(lengths_s):.2f} to {max(lengths_s):.2f}).")


def simulate_nights(nights, degraded_nights, seed, jobs):
    counts = dict.fromkeys(FIRMWARES, min(degraded_nights, nights)) | {UNCHANGED: nights}
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        return {
            firmware: pool.starmap(night, [(firmware, seed + 10**6 * index + n) for n in range(count)], 1)
            for index, (firmware, count) in enumerate(counts.items())
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nights", type=int, default=100)
    parser.add_argument("--degraded-nights", type=int, default=20)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    print(f"Seed {options.seed}, detector {detector().sha256[:12]}.\n", flush=True)
    report(simulate_nights(**vars(options)))
