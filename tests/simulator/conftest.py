import shutil
import subprocess
from pathlib import Path

import pytest

from support.needs import need

PYTHON_AID = """
import numpy as np

class Aid:
    def __init__(self, ear, settings):
        gain, delay, *self.fault = settings.split()
        self.gain, self.volume, self.line = float(gain), 1, np.zeros(int(delay))
        print(ear, "is open")

    def process(self, microphone):
        if self.fault:
            return microphone[1:] if self.fault[0] == "short" else 1 / 0
        receiver, self.line = np.split(np.concatenate([self.line, microphone]), [len(microphone)])
        return self.gain * self.volume * receiver

    def request(self, text):
        word, value = text.split()
        self.volume = 10 ** (float(value) / 20)
        return word == "volume"
"""


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """A project folder with plain_aid.c built in several ways."""
    need(shutil.which("cc"), "a C compiler")
    root, source = tmp_path_factory.mktemp("hör builds"), Path(__file__).with_name("plain_aid.c")
    library = ["-shared", "-fPIC"]
    for name, options in {
        "aid.so": library,
        "deaf.so": [*library, "-DNO_REQUESTS"],
        "misnamed.so": [*library, "-Dhearing_aid_process=other"],
        "aid": ["-DPIPE"],
    }.items():
        subprocess.run(["cc", "-O1", *options, source, "-o", root / name, "-lm"], check=True)
    (root / "plain.py").write_text(PYTHON_AID)
    return root
