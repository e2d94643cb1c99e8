"""Make .venv if needed, install this project into it, and hand the arguments to pytest."""

import contextlib
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
WINDOWS = os.name == "nt"
LONGEST_ROOT = 67
"""Beyond this, the longest path in torch is over the 260 characters that Windows allows by default."""
CUDA = (
    "pip's sources have torch for Linux only with CUDA. That makes the download about 3 GB, of which 2.2 GB "
    "serve only to train on an NVIDIA GPU. To avoid them, set PIP_EXTRA_INDEX_URL to the index of CPU builds "
    "that PyTorch's installation page gives, and run this again."
)


def venv_folder() -> Path:
    if WINDOWS and len(str(ROOT)) > LONGEST_ROOT:
        name = hashlib.sha256(os.fsencode(ROOT)).hexdigest()[:8]
        return Path(os.environ["LOCALAPPDATA"], "hearing-aid", name)
    return ROOT / ".venv"


def install(folder: Path, python: str) -> None:
    """Install, unless the requirements and the checkout's place are those of the last complete install."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()
    stamp = folder / "installed.txt"
    if Path(python).exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    if sys.version_info[:2] != (3, 15):
        sys.exit("This needs Python 3.15: the tested versions of its packages are built for that.")
    if (made := folder / "pyvenv.cfg").exists() and b"version = 3.15." not in made.read_bytes():
        sys.exit(f"Another version of Python made {folder}. Move or delete it, and run this again.")
    print(
        f"Installing into {folder}, once. pip downloads about 0.5 GB: torch, numba, scipy and "
        "the tools for the tests. That takes a few minutes.",
        flush=True,
    )
    venv.create(folder, with_pip=True, symlinks=not WINDOWS)
    if sys.platform == "linux":
        avoid_cuda(python)
    if subprocess.call([python, "-m", "pip", "install", "-c", "constraints.txt", "-e", ".[test]"], cwd=ROOT):
        sys.exit("The install failed: see pip's message above, and run this again.")
    if WINDOWS and subprocess.call([python, "-c", "import torch"]):
        sys.exit("torch does not load. Install Microsoft's Visual C++ Redistributable, and run this again.")
    stamp.write_text(wanted)


def avoid_cuda(python: str) -> None:
    """Install torch's CPU build if pip can find it. If not, ask the person at the terminal about CUDA."""
    (torch,) = (pin for pin in (ROOT / "constraints.txt").read_text().split() if pin.startswith("torch=="))
    pip = [python, "-m", "pip", "install", "--no-deps"]
    # With no index, pip succeeds only if torch needs no download.
    installed = subprocess.call([*pip, "--quiet", "--no-index", torch], stderr=subprocess.DEVNULL) == 0
    if installed or subprocess.call([*pip, f"{torch}+cpu"], stderr=subprocess.DEVNULL) == 0:
        return
    print(CUDA, flush=True)
    if sys.stdin.isatty() and input("Download CUDA now? [y/N] ").strip().lower() not in ("y", "yes"):
        sys.exit("Nothing was downloaded.")


def main() -> int:
    environment = venv_folder()
    python = str(environment / ("Scripts/python.exe" if WINDOWS else "bin/python"))
    install(environment, python)
    # From outside the checkout, pytest would find neither its tests nor its hearing-aid.toml.
    folder = Path.cwd()
    own_project = folder.is_relative_to(ROOT) or (folder / "hearing-aid.toml").exists()
    with subprocess.Popen(
        [python, "-m", "pytest", *sys.argv[1:]], cwd=folder if own_project else ROOT
    ) as tests:
        while True:
            # Ctrl-C reaches pytest too, which needs time to silence the card and close the record.
            with contextlib.suppress(KeyboardInterrupt):
                return tests.wait()


if __name__ == "__main__":
    sys.exit(main())
