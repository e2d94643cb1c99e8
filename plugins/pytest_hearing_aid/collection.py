"""What a complete run has, and which of it is selected."""

import re
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.files.toml import suggestion
from hearing_aid.project.scenario import OPT_IN_TAGS
from hearing_aid.records.folder import is_run
from pytest_hearing_aid.inventory import Inventory, is_custom
from pytest_hearing_aid.names import Names
from pytest_hearing_aid.sources import FIXTURE
from pytest_hearing_aid.suite import Layout, Suite, SuiteItem


def requirements(item: pytest.Item) -> tuple[str, ...]:
    if isinstance(item, SuiteItem):
        return item.requirements
    return tuple(str(id) for marker in item.iter_markers("requirement") for id in marker.args)


class Collecting:
    def __init__(
        self,
        config: pytest.Config,
        layout: Layout,
        names: Names,
        shard: tuple[int, int],
        planned_earlier: Sequence[str],
    ) -> None:
        self._config, self._shard, self._planned_earlier = config, shard, planned_earlier
        self.layout, self.names = layout, names
        self._wanted_requirements = set(config.option.hearing_aid_requirement or ())
        self._suite: Suite | None = None
        self._inventory = Inventory(config, names)
        config.pluginmanager.register(self._inventory, "hearing-aid-inventory")
        self.planned: list[str] = []
        """All that a complete run has. A selection can add opt-in tests to it, and takes nothing away."""
        for tag in sorted({tag for name in layout.items for tag in layout.tags(name)} - OPT_IN_TAGS):
            config.addinivalue_line("markers", f"{tag}: a tag of hearing-aid scenarios.")
        # Only naming files or tests leaves the scenarios out. A folder of the lab's tests does not.
        here = config.invocation_params.dir
        config.args[:] = [
            named
            for arg in config.args
            for named in [f"{names.config_file}::{name}" for name in layout.from_file(here / arg)] or [arg]
        ]
        if config.args_source != config.ArgsSource.ARGS or any((here / arg).is_dir() for arg in config.args):
            config.args.insert(0, str(names.config_file))

    @property
    def requirements(self) -> dict[str, tuple[str, ...]]:
        """The requirements of every test of the project, by its name in the record."""
        return (
            {name: self.layout.requirements(name) for name in self.layout.items}
            | {name: requirements(item) for name, item in sorted(self._inventory.tests.items())}
            | self._inventory.unread
        )

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Leave out folders of stored results, which would take long to search for tests."""
        return is_run(collection_path) or None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Suite | None:
        config_file = self.names.config_file
        if file_path.name != config_file.name or not file_path.samefile(config_file):
            return None
        nodeid = self.names.file_nodeid(config_file)
        self._suite = Suite.from_parent(parent, path=file_path, nodeid=nodeid, layout=self.layout)
        return self._suite

    @pytest.hookimpl(trylast=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """A custom test runs in each fitting, as a scenario does."""
        if FIXTURE in metafunc.fixturenames and any(self.layout.fittings):
            metafunc.parametrize(FIXTURE, self.layout.fittings, indirect=True)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        item.extra_keyword_matches.update(requirements(item))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None]:
        """This runs around pytest's own selection by -k, -m and --lf."""
        try:
            self._inventory.complete(session)
            self._refuse_unknown_requirements()
        except (HearingAidError, OSError) as error:
            items.clear()  # An xdist worker would still offer them to the controller.
            raise pytest.UsageError(str(error)) from None
        custom = [name for name, item in self._inventory.tests.items() if not _opt_in_tags(item)]
        items[:] = {self.names.of_item(item): item for item in items}.values()
        self._keep(items, lambda item: isinstance(item, SuiteItem) or is_custom(item))
        self._keep(items, lambda item: not _opt_in_tags(item) or self._is_asked_for(item))
        if self._wanted_requirements:
            self._keep(items, self._has_a_wanted_requirement)
        yield
        self._bring_in_what_pools_need(items)
        opted_in = {self.names.of_item(item) for item in items if _opt_in_tags(item)}
        usual = self.layout.shared_out(sorted(custom))
        shared_out = self.layout.shared_out([*sorted(custom), *sorted(opted_in.difference(usual))])
        self._keep_this_shard(items, shared_out)
        self.planned = [*shared_out, *sorted(self._inventory.unread), *self.layout.pools]

    def _bring_in_what_pools_need(self, items: list[pytest.Item]) -> None:
        """A pooled item that is selected without any of its scenarios gets them all."""
        selected = set(map(self.names.of_item, items))
        pools = (self.layout.pools[name] for name in selected.intersection(self.layout.pools))
        needed = {name for pool in pools if selected.isdisjoint(pool) for name in pool}
        items[:0] = [item for item in self._suite.items if item.name in needed] if self._suite else []

    def _keep_this_shard(self, items: list[pytest.Item], shared_out: Sequence[str]) -> None:
        """Pooled items come last, and only where all of their scenarios are played."""
        (index, count), pools, name_of = self._shard, self.layout.pools, self.names.of_item
        mine = set(shared_out[index - 1 :: count]).intersection(map(name_of, items))
        mine |= {name for name, pool in pools.items() if count == 1 and mine.issuperset(pool)}
        self._keep(items, lambda item: name_of(item) in mine)
        items.sort(key=self.layout.rank)

    def _refuse_unknown_requirements(self) -> None:
        known = sorted(set().union(*self.requirements.values()))
        if unknown := sorted(self._wanted_requirements.difference(known)):
            raise HearingAidError(
                f"No test has the requirement `{unknown[0]}`. {suggestion(unknown[0], known)}"
            )

    def _has_a_wanted_requirement(self, item: pytest.Item) -> bool:
        return not self._wanted_requirements.isdisjoint(requirements(item))

    def _is_asked_for(self, item: pytest.Item) -> bool:
        option = self._config.option
        marks, keywords = (set(re.split(r"[\s()]+", text)) for text in (option.markexpr, option.keyword))
        ids = {arg.rpartition("::")[2] for arg in self._config.args if "::" in arg}
        failed = self._config.cache.get("cache/lastfailed", {}) if getattr(option, "lf", False) else {}
        return (
            not marks.isdisjoint(_opt_in_tags(item))
            or not (keywords | ids).isdisjoint({item.name, item.name.partition("[")[0]})
            or self._has_a_wanted_requirement(item)
            or item.nodeid in failed
            or self.names.of_item(item) in self._planned_earlier
        )

    def _keep(self, items: list[pytest.Item], wanted: Callable[[pytest.Item], bool]) -> None:
        if dropped := [item for item in items if not wanted(item)]:
            self._config.hook.pytest_deselected(items=dropped)
            items[:] = filter(wanted, items)


def _opt_in_tags(item: pytest.Item) -> set[str]:
    return {marker.name for marker in item.iter_markers()} & OPT_IN_TAGS
