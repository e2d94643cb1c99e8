"""Hunt for the example firmware's narrow faults, and in builds that have no fault.

python benchmarks/hunts.py faults [--seconds 120] [--seed 0] [NAME ...]
python benchmarks/hunts.py clean [--seconds 120] [--seed 0] [--hunts 20]
python benchmarks/hunts.py suite

The new build is always compiled with other floating-point options, so its samples never equal the old one's.
`suite` shows whether the default scenarios miss the faults.
"""

import argparse
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).parents[1] / "tests"))
import psutil

from hearing_aid.hunt.search import Outcome, hunt
from hearing_aid.project.config import load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.runs.plan import Plan
from hearing_aid_models.loading import load_detector
from hearing_aid_scenarios import BUILT_IN
from support.firmware import ERRATIC, NARROW, aid_table, example_library
from support.lab import SIMULATOR, Lab


def cpu_s() -> float:
    """Return the processor time of this process and all below it, which other load does not change."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def make_lab(folder: str) -> Lab:
    lab, recompiled = Lab(Path(folder)), example_library("-ffast-math")
    tables = [aid_table("old"), aid_table("old-erratic", ERRATIC)]
    tables += [aid_table(name, fault, "old", recompiled) for name, fault in (NARROW | {"steady": ""}).items()]
    tables += [aid_table("erratic", ERRATIC, "old-erratic", recompiled)]
    lab.write("hearing-aid.toml", SIMULATOR + "".join(tables))
    return lab


def one_hunt(lab: Lab, aid: str, seed: int, seconds: float) -> Outcome:
    project = load_project(lab.root / "hearing-aid.toml")
    scenarios, start_s = load_scenarios(project, BUILT_IN), cpu_s()
    names = project.aid(aid).baseline, aid
    old, new = (Plan(project, project.aid(name), scenarios, ["simulator"], seed) for name in names)
    outcome = hunt(old, new, load_detector(project.model), lab.root / "hunts", seconds, cpu_s)
    found = outcome.finding
    told = f"{found.candidate} ({found.item.message.partition(':')[0]})" if found else "nothing"
    counts = f"{outcome.compared} compared, {outcome.left_out} left out, {outcome.unproven} unproven"
    print(f"{aid}, seed {seed}: {told}; {counts}; {cpu_s() - start_s:.0f} s", flush=True)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["faults", "clean", "suite"])
    parser.add_argument("names", nargs="*", default=list(NARROW))
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hunts", type=int, default=20)
    given = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        lab = make_lab(folder)
        if given.what == "suite":
            runs = [lab.pytest(aid="old", seed=given.seed + night).folder for night in range(4)]
            assert lab.command("baseline", "accept", *runs, "--reason", "first", "--yes").exit_code == 0
            for name in given.names:
                run = lab.pytest(aid=name, seed=given.seed + 4).run
                red = [item.name for item in run.items if item.verdict != "passed"]
                print(f"{name}: {run.verdict} {' '.join(red)}", flush=True)
            return
        clean = [("steady", "erratic")[number % 2] for number in range(given.hunts)]
        aids = given.names if given.what == "faults" else clean
        outcomes = [one_hunt(lab, aid, seed, given.seconds) for seed, aid in enumerate(aids, given.seed)]
        print(f"{sum(bool(one.finding) for one in outcomes)} of {len(outcomes)} hunts found something.")


if __name__ == "__main__":
    main()
