"""The simulator's own cost with a build that does next to nothing. It needs a C compiler, and not Windows.

python benchmarks/simulator.py
"""

import os
import subprocess
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.project.build import Build
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.rigs import AidSetup
from hearing_aid.records.movement import Movement
from hearing_aid.rigs.simulated import Simulator

SOURCE = Path(__file__).parents[1] / "tests" / "simulator" / "plain_aid.c"
TAKE_S = 5
SOUNDS = [pink_noise(TAKE_S, 65, seed=seed) for seed in range(2)]


def cost_s(root, build, items, repeats):
    """Return the CPU time of this process and the builds' processes, and the time on the clock."""
    cpu_s, wall_s = sum(os.times()[:4]), time.perf_counter()
    with closing(Simulator(Fitting.of("N3"), root=root)) as simulator:
        for item in range(items):
            simulator.load(AidSetup(build=build))
            for repeat in range(repeats):
                simulator.play(SOUNDS[item % 2], repeat, [partial(simulator.move, Movement(start_s=1))])
    return sum(os.times()[:4]) - cpu_s, time.perf_counter() - wall_s


def main():
    with tempfile.TemporaryDirectory() as folder:
        root, common = Path(folder), {"rate_hz": 24_000, "block": 32, "settings": "3 48"}
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", SOURCE, "-o", root / "aid.so", "-lm"], check=True)
        subprocess.run(["cc", "-O2", "-DPIPE", SOURCE, "-o", root / "aid", "-lm"], check=True)
        library, pipe = Build(library="aid.so", **common), Build(command=["aid"], **common)
        cost_s(root, library, 1, 1)  # This compiles the loop.
        start_cpu_s, start_wall_s = cost_s(root, library, 1, 1)
        print(f"start: {start_cpu_s:.1f} s of CPU")
        for name, build, items, repeats in [
            ("library, one more repeat", library, 1, 400),
            ("library, one more test of 3 repeats", library, 60, 3),
            ("pipes, one more repeat", pipe, 1, 40),
        ]:
            cpu_s, wall_s = cost_s(root, build, items, repeats)
            sound_s = (items * repeats - 1) * TAKE_S
            by_cpu, by_clock = sound_s / (cpu_s - start_cpu_s), sound_s / (wall_s - start_wall_s)
            print(f"{name}: {by_cpu:.0f} times real time by CPU, {by_clock:.0f} by the clock")


if __name__ == "__main__":
    main()
