"""What a run costs beyond the sound that it plays, and what the plugin costs a pytest that does not use it.

python benchmarks/run_overhead.py card [--minutes 10]
python benchmarks/run_overhead.py unused
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hearing_aid.project.scenario_files import read_scenarios
from hearing_aid_scenarios import BUILT_IN

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.lab import Lab
from support.virtual_card import VirtualCard

SPY = """
from hearing_aid.rigs.card import Card

def exchange(self, loudspeaker, *rest, exchange=Card.exchange, **keys):
    with open("played", "a") as log:
        print(len(loudspeaker) / self.settings.rate_hz, file=log)
    return exchange(self, loudspeaker, *rest, **keys)

Card.exchange = exchange
"""


def card(lab: Lab, minutes: float) -> None:
    """The built-in scenarios again and again. Their takes are short, which is the hard case."""
    left_s = 60 * minutes
    plain = [path for path in sorted(BUILT_IN.glob("*.toml")) if not read_scenarios(path)[0].procedure]
    for index, path in enumerate(itertools.cycle(plain)):
        text = path.read_text(encoding="utf-8").replace('"audio/', f'"{BUILT_IN.as_posix()}/audio/')
        lab.write(f"s/{index:03}-{path.name}", text)
        scenario = read_scenarios(path)[0]
        left_s -= scenario.repeats * (scenario.length_s + 1)
        if left_s <= 0:
            break
    lab.write("conftest.py", SPY)
    with VirtualCard("rig3") as virtual:
        aid = 'aids.good = { audiogram = "N3", firmware = "2.0" }'
        lab.write("hearing-aid.toml", f'scenarios = "s"\n{aid}\n{virtual.rig_toml()}')
        virtual.write_calibration(lab.root)
        start = time.perf_counter()
        result = lab.start().finish(timeout_s=120 * minutes + 120)
        wall_s = time.perf_counter() - start
    played_s = sum(map(float, (lab.root / "played").read_text().split()))
    takes = [take for item in result.run.items for take in item.takes]
    print(f"{len(takes)} takes; problems: {[one.code for take in takes for one in take.problems] or 'none'}")
    print(f"{wall_s:.1f} s for {played_s:.1f} s played: {wall_s / played_s:.3f}x")


def unused(lab: Lab) -> None:
    """A pytest of one empty test with and without the plugin, in turns."""
    lab.write("test_one.py", "def test_one():\n    pass")
    times_ms: dict[str, list[float]] = {"with": [], "without": []}
    for _ in range(20):
        for name, arguments in (("with", []), ("without", ["-p", "no:hearing_aid"])):
            start = time.perf_counter()
            command = [sys.executable, "-m", "pytest", *arguments]
            subprocess.run(command, cwd=lab.root, capture_output=True, check=True)
            times_ms[name].append(1000 * (time.perf_counter() - start))
    print(", ".join(f"{name} the plugin {min(times):.0f} ms" for name, times in times_ms.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["card", "unused"])
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        card(lab, options.minutes) if options.what == "card" else unused(lab)


if __name__ == "__main__":
    main()
