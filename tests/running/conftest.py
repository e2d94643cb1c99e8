import shutil

import pytest

from hearing_aid.rigs.simulated import Simulator
from support.lab import Lab


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setenv("HEARING_AID_LOCKS", str(tmp_path / "locks"))


@pytest.fixture(scope="session")
def accepted(tmp_path_factory):
    """A project with a baseline, and the run that it came from, which had none."""
    lab = Lab.create(tmp_path_factory.mktemp("accepted"))
    first = lab.pytest(seed=0)
    lab.accept(first)
    return lab, first


@pytest.fixture(scope="session")
def serial(accepted):
    return accepted[0].pytest()


@pytest.fixture
def lab(accepted, tmp_path):
    root = tmp_path / "hör prüfung"
    shutil.copytree(accepted[0].root, root, ignore=shutil.ignore_patterns("results", ".pytest_cache"))
    return Lab(root)


@pytest.fixture
def plays(monkeypatch):
    """The seeds that the simulated rig played. `plays.faults[n]` is a function that spoils the n-th take."""

    class Plays(list):
        faults = {}

    seeds, play = Plays(), Simulator.play

    def spied(self, stimulus, seed, alongside):
        if seed == 0:  # The rig's own check.
            return play(self, stimulus, seed, alongside)
        seeds.append(seed)
        return seeds.faults.get(len(seeds), lambda take: take)(play(self, stimulus, seed, alongside))

    monkeypatch.setattr(Simulator, "play", spied)
    return seeds
