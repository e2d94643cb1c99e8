"""The gates on planted howl that varies far more between takes than the simulator's does.

    python benchmarks/erratic_nights.py [--nights 500]

Seven scenarios of 4 s and three repeats, with 0.15 s of howl per take and ear on average. No audio is made.
Each night draws a baseline of its own.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from hearing_aid.gates.pooled import judge_pooled
from hearing_aid.gates.scenario import judge_scenario
from hearing_aid.project.limits import Limits
from hearing_aid.records.baselines import BaselineStore
from hearing_aid.records.run import ItemRecord
from hearing_aid_scenarios import DEMO

STORE = BaselineStore(DEMO / "baselines", DEMO, "v2", "simulator")
CLEAN = STORE.read("flute-still")
NAMES = [f"scenario-{number}" for number in range(7)]
HOWLS = {"in every take, spread 30%": (1, 0.3), "in 6 takes of 10, spread 30%": (0.6, 0.3)}


def takes(rng, count, mean_s, chance, spread):
    def ear(clean):
        howl_s = rng.gamma(spread**-2, mean_s / chance * spread**2) * (rng.random() < chance)
        planted = {"howl_fraction": howl_s / 4, "longest_howl_s": howl_s, "band_gain_db": {1000: 20}}
        return clean.model_copy(update=planted)

    take = CLEAN.takes[0]
    return tuple(
        take.model_copy(update={"repeat": n, "measures": {side: ear(m) for side, m in take.measures.items()}})
        for n in range(count)
    )


def is_red(rng, store, baseline_takes, factor, howl):
    items = []
    for name in NAMES:
        store.write(
            CLEAN.model_copy(update={"scenario": name, "takes": takes(rng, baseline_takes, 0.15, *howl)})
        )
        run = takes(rng, 3, 0.15 * factor, *howl)
        item = ItemRecord(
            name=name, kind="scenario", verdict="invalid", takes=run, conditions=CLEAN.conditions
        )
        # With no ceiling, only the comparison with the baseline can turn a night red.
        items.append(
            judge_scenario(item, store, Limits(howl_ceiling_percent=100, longest_howl_ceiling_s=4), 7)
        )
    return any(item.verdict != "passed" for item in [*items, judge_pooled(items, NAMES, store, Limits())])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nights", type=int, default=500)
    nights, rng = parser.parse_args().nights, np.random.default_rng(0)
    print("| Howl | Baseline takes | Red, unchanged | Red, twice the howl |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        store = replace(STORE, folder=Path(folder))
        for words, howl in HOWLS.items():
            for count in (3, 12):
                cells = [
                    f"{sum(is_red(rng, store, count, factor, howl) for _ in range(runs))} of {runs}"
                    for factor, runs in ((1, nights), (2, nights // 5))
                ]
                print(f"| {words} | {count} | {' | '.join(cells)} |", flush=True)
