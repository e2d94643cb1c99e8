"""What one more take costs through pytest, with a build that does next to nothing.

    python benchmarks/marginal_take.py [--copies 4] [--annotate PATH/TO/hearing-aid]

The built-in scenarios run once, and then several times over under other names. The difference is the cost of
the added takes, with their gates, files and report. `annotate` is timed in the same way on the same takes.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hearing_aid.records.folder import read_run
from hearing_aid_scenarios import BUILT_IN

COMMAND = shutil.which("hearing-aid")
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
SOURCE = """
int hearing_aid_open(const char *ear, const char *settings) { return 0; }
void hearing_aid_process(const float *in, float *out, int n) { while (n--) out[n] = 2 * in[n]; }
"""
CONFIG = """
scenarios = ["scenarios"]
rigs.simulator.simulated = true
[aids.plain]
audiogram = "N3"
build = { library = "aid.so", rate_hz = 24000, block = 32 }
"""


def timed(command, folder):
    """Return the seconds of CPU and of the clock that a command and its children took."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, cwd=folder, env=ONE_THREAD, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), time.perf_counter() - start


def project(folder, copies):
    """Return a project with so many copies of the default scenarios, and a baseline for them."""
    (folder / "scenarios").mkdir(parents=True)
    (folder / "hearing-aid.toml").write_text(CONFIG)
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", folder / "aid.so"], input=SOURCE.encode()
    )
    for path in [*BUILT_IN.glob("*-still.toml"), *BUILT_IN.glob("*-hand.toml")]:
        text = path.read_text().replace('"audio/', f'"{BUILT_IN.as_posix()}/audio/')
        for copy in range(copies):
            (folder / "scenarios" / f"{path.stem}-{copy}.toml").write_text(text)
    pytest(folder, "first", 0)
    accept = [COMMAND, "baseline", "accept", "first", "--reason", "benchmark", "--yes"]
    subprocess.run(accept, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


def pytest(folder, name, seed, *options):
    """Return the seconds of CPU, of the clock and of sound."""
    named = ["--hearing-aid=plain", f"--hearing-aid-results={name}", f"--hearing-aid-seed={seed}"]
    times_s = timed([sys.executable, "-m", "pytest", *named, *options], folder)
    run = read_run(folder / name)
    print(f"{folder.name} copies, {name}: {run.status}")
    return *times_s, sum(take.duration_s for item in run.items for take in item.takes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--annotate", default=COMMAND, help="The command of the version to compare with.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (project(Path(scratch, f"{count}"), count) for count in (1, arguments.copies))
        one, many = (pytest(folder, "serial", 1) for folder in (small, large))
        speed = (many[2] - one[2]) / (many[0] - one[0])
        print(f"pytest: {speed:.0f} times real time a core, over {many[2] - one[2]:.0f} s of added sound")
        two, many_two = (pytest(folder, "workers", 1, "-n", "2") for folder in (small, large))
        print(f"two workers: {(many[1] - one[1]) / (many_two[1] - two[1]):.2f} times one, by the clock")
        command = [arguments.annotate, "annotate", "first/takes", "--out", "labels"]
        few, more = (timed(command, folder)[0] for folder in (small, large))
        sounds_s = [
            sum(t.duration_s for i in read_run(f / "first").items for t in i.takes) for f in (small, large)
        ]
        labelling = (sounds_s[1] - sounds_s[0]) / (more - few)
        print(
            f"annotate: {labelling:.0f} times real time; a take costs {labelling / speed:.1f} times as much"
        )
        size_mb = sum(path.stat().st_size for path in (small / "serial").rglob("*")) / 1e6
        print(f"a run of {one[2]:.0f} s leaves {size_mb:.1f} MB")


if __name__ == "__main__":
    main()
