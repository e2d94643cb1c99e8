"""hearing-aid.toml as a test file, and which of the collected tests belong to the run."""

import re
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import pytest

from hearing_aid.project.scenario import OPT_IN_TAGS, Scenario
from hearing_aid.project.scenario_files import DETECTOR, POOLED, read_scenarios
from hearing_aid.records.folder import is_run
from hearing_aid.runs.plan import Plan
from pytest_hearing_aid.custom_files import custom_files, has_custom_tests


class SuiteItem(pytest.Item):
    """A scenario, the detector item or the pooled item. The `Playing` plugin sets it up and judges it."""

    def __init__(self, *, scenario: Scenario | None = None, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.scenario = scenario
        for tag in scenario.tags if scenario else (self.name,):
            self.add_marker(tag)
        self.extra_keyword_matches.update(scenario.requirements if scenario else ())

    def setup(self) -> None:
        self._playing.record(self)

    def runtest(self) -> None:
        self._playing.judge(self)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    @property
    def _playing(self) -> Any:
        return self.config.pluginmanager.get_plugin("hearing-aid-playing")


class Suite(pytest.File):
    def __init__(self, *, plan: Plan, **keywords: Any) -> None:
        super().__init__(**keywords)
        others = (DETECTOR, POOLED) if plan.suite else (DETECTOR,)
        self.items = [
            *(SuiteItem.from_parent(self, name=one.name, scenario=one) for one in plan.scenarios),
            *(SuiteItem.from_parent(self, name=name) for name in others),
        ]

    def collect(self) -> list[SuiteItem]:
        return self.items


def file_nodeid(config: pytest.Config, path: Path) -> str:
    return path.relative_to(config.rootpath).as_posix() if path.is_relative_to(config.rootpath) else path.name


def record_name(item: pytest.Item) -> str:
    return item.name if isinstance(item, SuiteItem) else item.nodeid


def requirements(item: pytest.Item) -> tuple[str, ...]:
    return tuple(str(id) for marker in item.iter_markers("requirement") for id in marker.args)


class Collecting:
    def __init__(
        self, config: pytest.Config, plan: Plan, shard: tuple[int, int], planned_earlier: Sequence[str]
    ) -> None:
        self._config, self._plan, self._shard, self._planned_earlier = config, plan, shard, planned_earlier
        self._suite: Suite | None = None
        self._unreadable: list[str] = []
        self._skipped_a_file = False
        self.planned: list[str] = []
        """All that a complete run has, whatever was selected."""
        for tag in sorted({DETECTOR, POOLED}.union(*(one.tags for one in plan.scenarios)) - OPT_IN_TAGS):
            config.addinivalue_line("markers", f"{tag}: a tag of hearing-aid scenarios.")
        # Only naming files or tests leaves the scenarios out. A folder of the lab's tests does not.
        here = config.invocation_params.dir
        config.args[:] = [named for arg in config.args for named in _scenario_ids(here / arg, plan) or [arg]]
        if config.args_source != config.ArgsSource.ARGS or any((here / arg).is_dir() for arg in config.args):
            config.args.insert(0, str(plan.project.path))

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Years of results would take long to search for tests."""
        return is_run(collection_path) or None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Suite | None:
        if file_path.name != self._plan.project.path.name or not file_path.samefile(self._plan.project.path):
            return None
        nodeid = file_nodeid(self._config, self._plan.project.path)
        self._suite = Suite.from_parent(parent, path=file_path, nodeid=nodeid, plan=self._plan)
        return self._suite

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # It may hold custom tests, so the run cannot be complete.
            self._unreadable.append(report.nodeid)
        elif report.skipped:
            self._skipped_a_file |= has_custom_tests(self._config.rootpath / report.fspath)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        item.extra_keyword_matches.update(requirements(item))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._skipped_a_file and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Around pytest's own selection by -k, -m and --lf."""
        items[:] = {item.nodeid: item for item in items}.values()
        absent = self._absent_files(items)
        self._keep(items, lambda item: isinstance(item, SuiteItem) or _is_custom(item))
        self._keep(items, lambda item: not _opt_in_tags(item) or self._is_asked_for(item))
        custom = [item.nodeid for item in items if _is_custom(item) and not _opt_in_tags(item)]
        yield
        suite = self._plan.suite
        if (
            self._suite
            and POOLED in map(record_name, items)
            and set(suite).isdisjoint(map(record_name, items))
        ):
            items[:0] = [item for item in self._suite.items if item.name in suite]  # It needs them all.
        opted_in = [record_name(item) for item in items if _opt_in_tags(item)]
        shared_out = [*suite, *sorted(custom), *sorted(opted_in), DETECTOR]
        self.planned = [*shared_out, *absent, *([POOLED] if suite else [])]
        index, count = self._shard
        mine = {POOLED, *shared_out[index - 1 :: count]}
        self._keep(items, lambda item: record_name(item) in mine)
        whole = set(map(record_name, items)).issuperset(suite) and count == 1
        self._keep(items, lambda item: whole or record_name(item) != POOLED)
        items.sort(key=lambda item: record_name(item) == POOLED)

    def _absent_files(self, items: Sequence[pytest.Item]) -> list[str]:
        """Each is planned in place of the tests in it, whose names are unknown."""
        collected = {item.path for item in items}
        files = (
            path for path in custom_files(self._config, self._plan.project.root) if path not in collected
        )
        return list(dict.fromkeys([*self._unreadable, *(file_nodeid(self._config, path) for path in files)]))

    def _is_asked_for(self, item: pytest.Item) -> bool:
        option = self._config.option
        marks, keywords = (set(re.split(r"[\s()]+", text)) for text in (option.markexpr, option.keyword))
        failed = self._config.cache.get("cache/lastfailed", {}) if getattr(option, "lf", False) else {}
        return (
            not marks.isdisjoint(_opt_in_tags(item))
            or item.name in keywords
            or any(arg.endswith(f"::{item.name}") for arg in self._config.args)
            or item.nodeid in failed
            or record_name(item) in self._planned_earlier
        )

    def _keep(self, items: list[pytest.Item], wanted: Callable[[pytest.Item], bool]) -> None:
        if dropped := [item for item in items if not wanted(item)]:
            self._config.hook.pytest_deselected(items=dropped)
            items[:] = filter(wanted, items)


def _scenario_ids(path: Path, plan: Plan) -> list[str]:
    """A scenario file or a sound may be named on the command line, as a test file may."""
    path, config = path.resolve(), plan.project.path
    is_scenario_file = path.suffix.lower() == ".toml" and path.is_file() and not path.samefile(config)
    names = {one.name for one in read_scenarios(path)} if is_scenario_file else set()
    return [f"{config}::{one.name}" for one in plan.scenarios if one.name in names or one.audio == path]


def _is_custom(item: pytest.Item) -> bool:
    return "hearing_aid" in getattr(item, "fixturenames", ()) or bool(item.get_closest_marker("hearing_aid"))


def _opt_in_tags(item: pytest.Item) -> set[str]:
    return {marker.name for marker in item.iter_markers()} & OPT_IN_TAGS
