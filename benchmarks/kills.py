"""SIGKILL a run at random moments, and check that nothing is lost and that resuming completes it.

python benchmarks/kills.py [--trials 30]
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.lab import SCENARIOS, Lab, Result

REPEATS = 5
VICTIMS = {"worker": ["-n", "2"], "controller": ["-n", "2"], "serial pytest": []}
SPY = """
import os
from hearing_aid.runs.rig_session import RigSession

def play(self, audio, movements, seed, play=RigSession.play):
    with open("played", "a") as log:
        print(os.getpid(), seed, file=log)
    return play(self, audio, movements, seed)

RigSession.play = play
"""


def finished_takes(folder: Path) -> dict[Path, bytes]:
    stems = [record.with_suffix("") for record in folder.glob("takes/*/repeat-*.json")]
    return {file: file.read_bytes() for stem in stems for file in stem.parent.glob(f"{stem.name}.*")}


def trial(lab: Lab, victim: str, reference: Result, chance: random.Random) -> bool:
    """False if the run was complete by the time of the kill."""
    log = lab.root / "played"
    log.write_text("")
    process = lab.start(*VICTIMS[victim])
    # A random take, and a random moment in or after it, which reaches the final report too.
    take = chance.randint(1, len(SCENARIOS) * REPEATS)
    while len(plays := log.read_text().splitlines()) < take:
        time.sleep(0.002)
    time.sleep(chance.uniform(0, 0.3))
    with suppress(ProcessLookupError):
        os.kill(int(plays[-1].split()[0]) if victim == "worker" else process.pid, signal.SIGKILL)
    killed = process.finish()
    verdict, before = killed.run.verdict, finished_takes(killed.folder)
    assert verdict != "passed" or killed.findings == reference.findings, "an incomplete run looks complete"
    assert verdict == "passed" or killed.code != 0, "pytest was green"
    resumed = lab.pytest(resume=killed.folder)
    assert (resumed.code, resumed.findings) == (0, reference.findings), resumed.text
    assert finished_takes(killed.folder).items() >= before.items(), "a finished take was lost or played again"
    print(
        f"{victim:14} in take {take:2}: {len(before) // 4:2} takes kept, {verdict}, then passed", flush=True
    )
    return verdict != "passed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab.create(Path(folder))
        lab.edit("repeats = 2", f"repeats = {REPEATS}")
        lab.accept(lab.pytest(seed=0))
        reference = lab.pytest()
        lab.write("conftest.py", SPY)
        for index in range(parser.parse_args().trials):
            while not trial(lab, list(VICTIMS)[index % len(VICTIMS)], reference, chance):
                pass


if __name__ == "__main__":
    main()
