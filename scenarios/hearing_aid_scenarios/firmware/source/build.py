"""Compile the C files beside this one into build/aid.so. Arguments go to the compiler.

The variable CC names the compiler. By default it is `cc`, or Visual Studio's `cl` on Windows.
"""

import os
import subprocess
import sys
from pathlib import Path

here = Path(__file__).resolve().parent
out = here.parent / "build"
out.mkdir(exist_ok=True)
compiler = os.environ.get("CC", "cl" if os.name == "nt" else "cc")
sources = sorted(str(path) for path in here.glob("*.c"))
if Path(compiler).stem == "cl":
    arguments = ["/nologo", "/O2", "/LD", *sys.argv[1:], *sources, "/Fe:aid.so"]
else:
    arguments = ["-O3", "-shared", "-fPIC", *sys.argv[1:], *sources, "-o", "aid.so", "-lm"]
# A failed build must not leave the last one there to be tested in its place.
(out / "aid.so").unlink(missing_ok=True)
try:
    sys.exit(subprocess.run([compiler, *arguments], cwd=out).returncode)
except FileNotFoundError:
    sys.exit(f"There is no compiler `{compiler}`. Install one, or name it in the variable CC.")
