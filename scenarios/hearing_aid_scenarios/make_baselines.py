"""Makes the demo's baselines again, as a lab would: by running the suite and accepting the runs.

    python -m hearing_aid_scenarios.make_baselines

Needed after any change to the detector's weights, the simulator, the scenarios or the measures.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hearing_aid.project.config import CONFIG_NAME
from hearing_aid_scenarios import DEMO

SUITES = (("v2", "", 4), ("v2", "bench", 1), ("v2", "test-box", 1), ("v2-learning", "self-learning", 1))
"""The aid, pytest's marker expression and the number of runs."""
PYTEST = (sys.executable, "-m", "pytest", "-q", "--tb=no")
HEARING_AID = (sys.executable, "-c", "from hearing_aid_cli.main import main; main()")


def main() -> None:
    with tempfile.TemporaryDirectory() as project:
        shutil.copy(DEMO / CONFIG_NAME, project)
        for aid, markers, count in SUITES:
            runs = [f"{aid}-{markers}-{seed}" for seed in range(count)]
            for seed, run in enumerate(runs):
                options = [
                    f"--hearing-aid={aid}",
                    f"--hearing-aid-seed={seed}",
                    f"--hearing-aid-results={run}",
                ]
                # Every scenario ends in an error, for want of a baseline.
                subprocess.run([*PYTEST, *options, "-m", markers], cwd=project, stdout=subprocess.DEVNULL)
            decision = ["--by", "pytest-hearing-aid", "--reason", "The demo's first baseline.", "--yes"]
            subprocess.run([*HEARING_AID, "baseline", "accept", *runs, *decision], cwd=project, check=True)
        shutil.rmtree(DEMO / "baselines", ignore_errors=True)
        shutil.copytree(Path(project, "baselines"), DEMO / "baselines")


if __name__ == "__main__":
    main()
