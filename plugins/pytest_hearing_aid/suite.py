"""hearing-aid.toml as a test file. Only this module knows the names and the order of its items."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pytest

from hearing_aid.project.scenario import Case
from hearing_aid.project.scenario_files import DETECTOR, POOLED, read_scenarios
from hearing_aid.records.run import ItemRecord
from hearing_aid.runs.plan import Plan
from pytest_hearing_aid.sources import FIXTURE


class Layout:
    """The items that a plan gives, and how they depend on each other."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.pools = plan.pools
        """Each pooled item, with the cases that it needs."""
        self.items: dict[str, Case | None] = {case.name: case for case in plan.cases}
        """Every item in order, opt-in ones too, with the case that it plays."""
        self.items |= dict.fromkeys([DETECTOR, *self.pools])
        self.fittings = list(plan.aid.fittings)

    def tags(self, name: str) -> Sequence[str]:
        case = self.items[name]
        return case.scenario.tags if case else (POOLED if name in self.pools else DETECTOR,)

    def requirements(self, name: str) -> tuple[str, ...]:
        case = self.items[name]
        return case.scenario.requirements if case else ()

    def rank(self, item: pytest.Item) -> tuple[bool, int]:
        """Return a sort key that keeps one fitting's tests together, and puts the pooled items last."""
        is_pool = isinstance(item, SuiteItem) and item.name in self.pools
        fitting = fitting_of(item)
        return is_pool, self.fittings.index(fitting) if fitting in self.fittings else len(self.fittings)

    def blank_record(self, name: str) -> ItemRecord:
        """Return the record of a scenario or the detector item, for when the runner gives none."""
        return ItemRecord(
            name=name,
            kind="scenario" if self.items[name] else "detector",
            verdict="passed",
            requirements=self.requirements(name),
        )

    def shared_out(self, others: Collection[str]) -> list[str]:
        """Return what the shards divide among them, with these custom and opt-in tests."""
        return [*self._plan.suite, *others, DETECTOR]

    def from_file(self, path: Path) -> list[str]:
        """Return the items of a scenario file or a sound that is named on the command line."""
        path, config = path.resolve(), self._plan.project.path
        is_scenario_file = path.suffix.lower() == ".toml" and path.is_file() and not path.samefile(config)
        names = {one.name for one in read_scenarios(path)} if is_scenario_file else set()
        return [
            name
            for name, one in self.items.items()
            if one and (one.scenario.name in names or one.scenario.audio == path)
        ]


class SuiteItem(pytest.Item):
    """A scenario, the detector item or a pooled item. The `Playing` plugin sets it up and judges it."""

    def __init__(self, *, layout: Layout, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.case = layout.items[self.name]
        self.requirements = layout.requirements(self.name)
        # Plugins such as labgrid and pytest-embedded take every item for a test function.
        self.fixturenames: list[str] = []
        self.funcargs: dict[str, object] = {}
        for tag in layout.tags(self.name):
            self.add_marker(tag)

    def setup(self) -> None:
        self._playing.record(self)

    def runtest(self) -> None:
        self._playing.judge(self)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    @property
    def _playing(self) -> Any:
        return self.config.pluginmanager.get_plugin("hearing-aid-playing")


def fitting_of(item: pytest.Item) -> str:
    """Return the name of the fitting that a case or a custom test is played in."""
    if isinstance(item, SuiteItem):
        return item.case.fitting.name if item.case else ""
    return item.callspec.params.get(FIXTURE, "") if hasattr(item, "callspec") else ""


class Suite(pytest.File):
    def __init__(self, *, layout: Layout, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.items = [SuiteItem.from_parent(self, name=name, layout=layout) for name in layout.items]

    def collect(self) -> list[SuiteItem]:
        return self.items
