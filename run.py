"""Make .venv if needed, install this project into it, and hand the arguments to pytest."""

import contextlib
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install() -> None:
    """Skipped while the requirements and the checkout's place are those of the last complete install."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()
    stamp = VENV / "installed.txt"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", flush=True)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "-c", "constraints.txt", "-e", ".[test]"]
    if subprocess.call(pip, cwd=ROOT):
        sys.exit("The install failed: see pip's message above, and run this again.")
    stamp.write_text(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("This needs Python 3.11 or newer.")
    install()
    # From outside the checkout, pytest would find neither its tests nor its hearing-aid.toml.
    folder = Path.cwd()
    own_project = folder.is_relative_to(ROOT) or (folder / "hearing-aid.toml").exists()
    with subprocess.Popen(
        [str(PYTHON), "-m", "pytest", *sys.argv[1:]], cwd=folder if own_project else ROOT
    ) as tests:
        while True:
            # Ctrl-C reaches pytest too, which needs time to silence the card and close the record.
            with contextlib.suppress(KeyboardInterrupt):
                return tests.wait()


if __name__ == "__main__":
    sys.exit(main())
