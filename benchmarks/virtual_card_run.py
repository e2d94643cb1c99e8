"""The wall time of a pytest run on the virtual card, over the time that it played.

    python benchmarks/virtual_card_run.py [--minutes 10]

The built-in scenarios play through a rig with reference microphone, loopback and command drivers. A short
run comes first, untimed, for the baseline. The time is that of the whole pytest process, report included.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from hearing_aid.rigs.calibration import SPARE_LATENCY_S
from hearing_aid.rigs.stimulus import LEAD_S
from hearing_aid.runs.folder import read_run
from support.virtual_card import LATENCY_S, VirtualCard

QUICK_CHECK_S = 2 * (1 + 2 * LEAD_S + LATENCY_S + SPARE_LATENCY_S)


def run(root, card, name, repeats):
    config = f'repeats = {repeats}\n[aids.v2]\naudiogram = "N3"\n{card.rig_toml()}'
    (root / "hearing-aid.toml").write_text(config, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "--hearing-aid=v2", f"--hearing-aid-results={name}"]
    start = time.perf_counter()
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL)
    wall_s = time.perf_counter() - start
    record = read_run(root / name)
    return record, [take for item in record.items for take in item.takes], wall_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder, VirtualCard("rig1") as card:
        root = Path(folder)
        card.write_calibration(root)
        _, takes, _ = run(root, card, "first", repeats=2)
        accept = [Path(sys.executable).with_name("hearing-aid"), "baseline", "accept", "first"]
        subprocess.run([*accept, "--reason", "benchmark", "--yes"], cwd=root, check=True)
        repeats = math.ceil(60 * minutes / (sum(take.duration_s for take in takes) / 2))
        record, takes, wall_s = run(root, card, "timed", repeats)
    played_s = QUICK_CHECK_S + sum(take.duration_s for take in takes)
    invalid = [problem.code for take in takes for problem in take.problems]
    print(f"{record.verdict}: {len(takes)} takes, {len(invalid)} invalid {' '.join(invalid)}")
    print(*(item.message for item in record.items if item.verdict != "passed"), sep="\n")
    print(f"played {played_s:.1f} s, wall {wall_s:.1f} s, ratio {wall_s / played_s:.3f}")


if __name__ == "__main__":
    main()
