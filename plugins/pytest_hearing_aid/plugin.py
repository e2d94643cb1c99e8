"""Entry point of the plugin. It loads into every pytest, so the library is imported only for a run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from hearing_aid.records.run import TakeRecord
    from pytest_hearing_aid.custom import HearingAid

_OPTIONS = {
    "": ("AID", "Test this aid of hearing-aid.toml."),
    "-rig": ("RIG[,RIG]", "Use these rigs. By default the real ones, or else the simulator."),
    "-results": ("DIR", "The run's folder. By default a new one under results/."),
    "-seed": ("N", "Seed of a simulated run. By default a fresh one."),
    "-config": ("FILE", "The project. By default the nearest hearing-aid.toml."),
    "-shard": ("I/N", "Run the I-th of N shares of the suite, for `hearing-aid merge`."),
    "-resume": ("RUN", "Finish this interrupted run, without playing its finished takes again."),
    "-replay": ("RUN", "Judge this run's takes again, with no rig."),
    "-requirement": ("ID", "Run the tests of exactly this requirement, opt-in ones too. It can be repeated."),
}
_MARKERS = (
    "hearing_aid(scenario=None, **keys): what `hearing_aid_takes` plays. The keys are a scenario's.",
    "requirement(*ids): the requirements that a hearing-aid test traces to.",
    "long: a hearing-aid sweep, which runs only when asked for, as by -m long.",
    "bench: a hearing-aid bench procedure, which runs only when asked for, as by -m bench.",
    "test-box: a hearing aid's data sheet and speech mapping, which run only when asked for.",
    "self-learning: a procedure for hearing aids that learn the volume, which runs only when asked for.",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hearing-aid", "testing hearing-aid firmware against acoustic feedback")
    for suffix, (metavar, text) in _OPTIONS.items():
        action = "append" if suffix == "-requirement" else "store"
        group.addoption(f"--hearing-aid{suffix}", action=action, metavar=metavar, help=text)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    given = [suffix for suffix in _OPTIONS if config.getoption(f"--hearing-aid{suffix}") is not None]
    if "" in given:
        from pytest_hearing_aid.starting import start

        start(config)
    elif given:  # Otherwise the project's ordinary tests would run, and pass for the suite.
        raise pytest.UsageError(f"--hearing-aid{given[0]} needs --hearing-aid=AID.")


@pytest.fixture
def hearing_aid(request: pytest.FixtureRequest) -> Iterator[HearingAid]:
    """The aid on its rig. `play` gives valid, measured takes, which are kept in the run."""
    playing = request.config.pluginmanager.get_plugin("hearing-aid-playing")
    if playing is None:
        pytest.skip("needs --hearing-aid=AID")
    with playing.custom_test(request.node) as aid:
        yield aid


@pytest.fixture
def hearing_aid_takes(request: pytest.FixtureRequest, hearing_aid: HearingAid) -> list[TakeRecord]:
    """The takes of the test's `hearing_aid` marker, one for each repeat."""
    marker = request.node.get_closest_marker("hearing_aid")
    if marker is None:
        pytest.fail("Say what to play, as in @pytest.mark.hearing_aid(audio='call.wav').", pytrace=False)
    return [] if request.config.option.setuponly else hearing_aid.play(*marker.args, **marker.kwargs)
