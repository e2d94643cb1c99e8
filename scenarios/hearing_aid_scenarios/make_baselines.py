"""Makes the demo's baselines again, as a lab would: by running the suite and accepting the runs.

    python -m hearing_aid_scenarios.make_baselines

Needed after any change to the detector's weights, the simulator, the scenarios or the measures.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hearing_aid.config import CONFIG_NAME
from hearing_aid_scenarios import DEMO

SEEDS = (1, 2, 3, 4)
EVERYTHING = "bench or not bench"
"""A marker expression that selects the opt-in scenarios too."""


def main() -> None:
    with tempfile.TemporaryDirectory() as project:
        shutil.copy(DEMO / CONFIG_NAME, project)
        runs = [f"run-{seed}" for seed in SEEDS]
        for seed, run in zip(SEEDS, runs, strict=True):
            options = ["--hearing-aid=v2", f"--hearing-aid-seed={seed}", f"--hearing-aid-results={run}"]
            # Every scenario ends in an error, for want of a baseline.
            subprocess.run(
                [sys.executable, "-m", "pytest", "-q", "--tb=no", "-m", EVERYTHING, *options], cwd=project
            )
        decision = ["--by", "pytest-hearing-aid", "--reason", "The demo's first baseline.", "--yes"]
        command = [sys.executable, "-c", "from hearing_aid_cli.main import main; main()"]
        subprocess.run([*command, "baseline", "accept", *runs, *decision], cwd=project, check=True)
        shutil.rmtree(DEMO / "baselines", ignore_errors=True)
        shutil.copytree(Path(project, "baselines"), DEMO / "baselines")


if __name__ == "__main__":
    main()
