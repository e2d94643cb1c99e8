"""From the options to a plan, and the plugins that carry it out in this process."""

import io
import os
import re
import secrets
import socket
import sys
from pathlib import Path

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.programs import is_network_path
from hearing_aid.project.config import Project, find_config, load_project
from hearing_aid.project.scenario_files import load_scenarios
from hearing_aid.records.folder import folder_of, read_run
from hearing_aid.runs.link import RunLink
from hearing_aid.runs.measure_table import CONFTEST_LIST
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.replay import read_replayable, refuse_other_fittings
from hearing_aid.runs.writer import RunWriter
from hearing_aid_scenarios import BUILT_IN
from pytest_hearing_aid.collection import Collecting
from pytest_hearing_aid.names import Names
from pytest_hearing_aid.other_plugins import refuse_their_options
from pytest_hearing_aid.playing import Playing
from pytest_hearing_aid.recording import Recording, remove_old_junit
from pytest_hearing_aid.suite import Layout
from pytest_hearing_aid.workers import Distributing, RemoteLink, WorkerSetup

_LOOKING_ONLY = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "help",
    "markers",
)


def start(config: pytest.Config) -> None:
    is_worker = hasattr(config, "workerinput")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        # For one letter that a Windows code page lacks, pytest would escape a whole message into one line.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        (_start_worker if is_worker else _start_controller)(config)
    except (HearingAidError, OSError) as error:
        if not is_worker:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(_Refusing(f"On {socket.gethostname()}: {error}"))


class _Refusing:
    """A worker that stops before its session begins counts as crashed, and xdist starts it again for ever."""

    def __init__(self, why: str) -> None:
        self._why = why

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        raise pytest.UsageError(self._why)


class _MeasuresOnlyBesideTheConfig:
    """The commands look for measures in one conftest.py. Those of any other would be passed over."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def pytest_plugin_registered(self, plugin: object) -> None:
        path = Path(getattr(plugin, "__file__", ""))
        if hasattr(plugin, CONFTEST_LIST) and not (
            path.name == "conftest.py" and path.parent.samefile(self._root)
        ):
            raise pytest.UsageError(f"{path}: move `{CONFTEST_LIST}` to {self._root / 'conftest.py'}.")


def _start_controller(config: pytest.Config) -> None:
    """In a run without workers, this process also plays."""
    remove_old_junit(config)
    refuse_their_options(config)
    project = _project(config)
    results, resume, replay = (_folder(config, name) for name in ("results", "resume", "replay"))
    if resume and (replay or results not in (None, resume)):
        raise HearingAidError("--hearing-aid-resume names the run's folder. Give no other folder with it.")
    earlier = read_run(resume) if resume else None
    replayed = read_replayable(replay, project.aid(config.option.hearing_aid)) if replay else None
    stored = earlier or replayed
    setup = WorkerSetup(
        seed=replayed.seed
        if replayed
        else _seed(config, earlier.seed if earlier else secrets.randbelow(2**31)),
        replayed=replayed,
        planned_earlier=stored.planned if stored else (),
    )
    plan = _plan(config, project, setup)
    if replay and replayed:
        refuse_other_fittings(replay, replayed, plan)
    if any(config.getoption(name, False) for name in _LOOKING_ONLY):
        _register(config, plan, setup, None)
        return
    writer = RunWriter(plan, resume or results, resume=bool(resume), source=replay)
    config.add_cleanup(writer.close)
    collecting = _register(config, plan, setup, writer)
    config.pluginmanager.register(Recording(config, writer, collecting), "hearing-aid-recording")
    if config.pluginmanager.has_plugin("xdist"):
        config.pluginmanager.register(Distributing(writer, setup), "hearing-aid-distributing")


def _start_worker(config: pytest.Config) -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The workers already use all cores.
    link = RemoteLink(config.workerinput["hearing_aid"])  # type: ignore[attr-defined]
    config.add_cleanup(link.close)
    _register(config, _plan(config, _project(config), link.setup), link.setup, link)


def _register(config: pytest.Config, plan: Plan, setup: WorkerSetup, link: RunLink | None) -> Collecting:
    config.pluginmanager.register(_MeasuresOnlyBesideTheConfig(plan.project.root))
    collecting = Collecting(
        config, Layout(plan), Names(config, plan.project), _shard(config), setup.planned_earlier
    )
    config.pluginmanager.register(collecting, "hearing-aid-collecting")
    config.pluginmanager.register(Playing(plan, collecting, link), "hearing-aid-playing")
    return collecting


def _project(config: pytest.Config) -> Project:
    here = config.invocation_params.dir
    if named := config.option.hearing_aid_config:
        return load_project(_real(here / named))
    return load_project(find_config([*(_real(here / arg.split("::")[0]) for arg in config.args), here]))


def _real(path: Path) -> Path:
    """Follow links, but keep a mapped drive's letter: a .cmd driver cannot work in a network path."""
    real = path.resolve()
    return Path(os.path.normpath(path)) if is_network_path(real) else real


def _plan(config: pytest.Config, project: Project, setup: WorkerSetup) -> Plan:
    aid = project.aid(config.option.hearing_aid)
    named = setup.rig or config.option.hearing_aid_rig
    rigs = [] if setup.replayed else project.choose_rigs([] if named is None else named.split(","))
    return Plan(project, aid, load_scenarios(project, BUILT_IN), rigs, setup.seed, setup.replayed)


def _folder(config: pytest.Config, name: str) -> Path | None:
    given = config.getoption(f"--hearing-aid-{name}")
    if given == "":  # A job's unset variable gives an empty value.
        raise HearingAidError(f"--hearing-aid-{name} needs a folder.")
    return given and folder_of(config.invocation_params.dir / Path(given).expanduser()).resolve()


def _seed(config: pytest.Config, default: int) -> int:
    given = config.option.hearing_aid_seed
    if given is not None and not given.isdecimal():
        raise HearingAidError(f"--hearing-aid-seed needs a whole number from 0 up, not {given!r}.")
    return default if given is None else int(given)


def _shard(config: pytest.Config) -> tuple[int, int]:
    given = config.option.hearing_aid_shard
    match = re.fullmatch(r"(\d+)/(\d+)", "1/1" if given is None else given)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise HearingAidError(
            f"--hearing-aid-shard needs I/N with I from 1 to N, such as 2/3, not {given!r}."
        )
    return int(match[1]), int(match[2])
