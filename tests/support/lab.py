"""A lab's project with three one-second scenarios of noise, and ways to run pytest in it."""

import io
import os
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

from hearing_aid.audio import Audio, write_audio
from hearing_aid.records.folder import read_run
from hearing_aid_cli.main import app

TESTS = Path(__file__).parents[1]
SCENARIOS = ["hiss", "rush", "wind"]
SUITE = [*SCENARIOS, "detector", "pooled"]
SIMULATOR = "[rigs.simulator]\nsimulated = true\n"
CONFIG = """
scenarios = "scenarios"
repeats = 2
keep_simulated_audio = true

[detector]
frozen_set = "frozen"

[aids.good]
audiogram = "N3"
simulated = {}

[aids.howling]
audiogram = "N3"
baseline = "good"
simulated = { gain_db = 30, canceller.step = 0, canceller.shift_hz = 0, modulation.enabled = false }

[aids.dead]
audiogram = "N3"
baseline = "good"
simulated = { dead_ears = ["right"] }
"""


def noise(seed, seconds=1.0, rate_hz=20_000):
    """In bursts, which is something to align by."""
    random = np.random.default_rng(seed)
    bursts = np.repeat(random.uniform(0.2, 1, round(seconds * 20)), rate_hz // 20)
    return Audio(0.1 * random.standard_normal(len(bursts)) * bursts, rate_hz)


@dataclass
class Result:
    code: int
    text: str
    folder: Path
    junit: Path

    @property
    def run(self):
        return read_run(self.folder)

    @property
    def items(self):
        return {item.name: item for item in self.run.items}

    @property
    def outcomes(self):
        """As JUnit XML has them."""
        kinds = ("error", "failure", "skipped")
        return {
            case.get("name"): next((kind for kind in kinds if case.find(kind) is not None), "passed")
            for case in ElementTree.parse(self.junit).iter("testcase")
        }

    @property
    def properties(self):
        """Of the whole suite, in JUnit XML."""
        found = ElementTree.parse(self.junit).iterfind("testsuite/properties/property")
        return {one.get("name"): one.get("value") for one in found}

    @property
    def findings(self):
        """All that must not depend on how a run was split or interrupted."""
        return {
            item.name: (
                item.verdict,
                [(gate.measure, gate.value) for gate in item.gates],
                [(take.seed, take.attempt, take.recording.sha256) for take in item.takes],
            )
            for item in self.run.items
        }


class Lab:
    def __init__(self, root):
        self.root = root
        self.runs = 0

    @classmethod
    def create(cls, root):
        lab = cls(root)
        lab.write("hearing-aid.toml", CONFIG + SIMULATOR)
        lab.write(
            "pytest.ini", f'[pytest]\npythonpath = "{TESTS.as_posix()}"\naddopts = -p support.lab_plugin'
        )
        for seed, name in enumerate(SCENARIOS):
            write_audio(root / "scenarios" / f"{name}.flac", noise(seed))
        lab.write("scenarios/hiss.toml", 'audio = "hiss.flac"\ntags = "noisy"\nrequirements = "FB-1"')
        tone = 0.5 * np.sin(2 * np.pi * 2500 * np.arange(20_000) / 20_000)
        mono = np.concatenate([noise(9).samples[:, 0], tone])
        write_audio(root / "frozen" / "a.flac", Audio(np.column_stack([mono, mono]), 20_000))
        lab.write("frozen/a.txt", "1.0\t2.0\thowl\n")
        return lab

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def edit(self, old, new, name="hearing-aid.toml"):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def command(self, *arguments):
        with chdir(self.root):
            return CliRunner().invoke(app, [str(argument) for argument in arguments])

    def accept(self, result):
        accepted = self.command("baseline", "accept", result.folder, "--reason", "first", "--yes")
        assert accepted.exit_code == 0, (accepted.output, accepted.exception)
        return accepted.output

    def pytest(self, *arguments, aid="good", seed=1, resume=None, cwd=""):
        """In this process. The run goes to a new folder, unless it resumes one."""
        arguments, result = self._arguments(arguments, aid, seed, resume)
        modules, path = set(sys.modules), list(sys.path)
        arguments += ["--capture=no", "--assert=plain", "-p", "no:faulthandler", "-p", "no:hypothesispytest"]
        try:
            with chdir(self.root / cwd), redirect_stdout(text := io.StringIO()), redirect_stderr(text):
                result.code = int(pytest.main(arguments))
        finally:
            sys.path[:] = path
            for name in set(sys.modules) - modules:
                if str(self.root.parent) in (getattr(sys.modules[name], "__file__", None) or ""):
                    del sys.modules[name]
        result.text = text.getvalue()
        return result

    def start(self, *arguments, aid="good", seed=1, resume=None):
        """In a process of its own. `finish` waits for it."""
        arguments, result = self._arguments(arguments, aid, seed, resume)
        log = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        environment = os.environ | {"PYTHONUTF8": "1", "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-m", "pytest", *arguments]
        process = subprocess.Popen(command, cwd=self.root, env=environment, stdout=log, stderr=log)

        def finish(timeout_s=120):
            with log:
                try:
                    result.code = process.wait(timeout_s)
                finally:
                    process.kill()
                log.seek(0)
                result.text = log.read()
            return result

        process.finish, process.folder = finish, result.folder
        return process

    def _arguments(self, arguments, aid, seed, resume):
        self.runs += 1
        folder = resume or self.root / "results" / f"run-{self.runs}"
        result = Result(-1, "", folder, self.root / "results" / f"junit-{self.runs}.xml")
        options = {"": aid, "-seed": seed, "-resume" if resume else "-results": folder}
        ours = [f"--hearing-aid{key}={value}" for key, value in options.items() if aid and value is not None]
        return [*ours, f"--junitxml={result.junit}", *map(str, arguments)], result
