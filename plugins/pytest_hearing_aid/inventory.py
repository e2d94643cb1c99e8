"""Every custom test of the project, whatever was selected.

Ids, folders, --ignore and --lf keep pytest from collecting tests at all, and hooks can drop them. So the
inventory notes each collector's children before anything filters them, and then opens the collectors that
pytest left closed. It uses pytest's own nodes, since the fixtures of a conftest belong to those.
"""

from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import pytest

from hearing_aid.errors import HearingAidError
from pytest_hearing_aid.names import Names
from pytest_hearing_aid.sources import FIXTURE, Sources, plugin_files, written_requirements
from pytest_hearing_aid.suite import Suite

Node = pytest.Item | pytest.Collector


class Inventory:
    def __init__(self, config: pytest.Config, names: Names) -> None:
        self._config, self._names = config, names
        self._children: dict[pytest.Collector, Sequence[Node]] = {}
        self._broken: set[pytest.Collector] = set()
        self._announced: set[pytest.Item] = set()
        self._sources: Sources
        self.tests: dict[str, pytest.Item] = {}
        self.unread: dict[str, tuple[str, ...]] = {}
        """What could not be imported, with its requirements. It is planned in place of its tests."""

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self._children[collector] = list(report.result)
        if not report.passed:
            self._broken.add(collector)
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:  # It is an error for pytest, so the run cannot be complete.
            self.unread.setdefault(self._names.of_nodeid(report.nodeid), ())

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._announced.add(item)

    def complete(self, session: pytest.Session) -> None:
        """Fill `tests` and `unread`, once pytest has collected what was selected."""
        self._sources = Sources(self._config, self._names.root)
        files = {self._names.of_path(path): path for path in self._sources.test_files}
        opened: list[pytest.Collector] = [one for one in self._children if isinstance(one, pytest.File)]
        for name in sorted(files.keys() - {self._names.of_path(one.path) for one in opened}):
            opened += self._collectors(session, files[name])
        items = [item for file in opened if not isinstance(file, Suite) for item in self._items(file)]
        self._refuse_if_a_conftest_is_cut_off({item.path for item in items})
        for item in filter(is_custom, items):
            if item not in self._announced:  # A conftest may add markers in this hook.
                item.ihook.pytest_itemcollected(item=item)
        for item in filter(is_custom, [*session.items, *items]):
            self.tests.setdefault(self._names.of_item(item), item)

    def _collectors(self, session: pytest.Session, file: Path) -> Sequence[pytest.Collector]:
        """Return the file's collectors. An ignored file is imported only if it may use the aid."""
        opened = (one for one in self._children if isinstance(one, pytest.Directory))
        folders = {self._names.of_path(one.path): one for one in opened}
        steps = [file]
        while self._names.of_path(steps[0].parent) not in folders and self._is_below_the_top(steps[0]):
            steps.insert(0, steps[0].parent)
        nodes: Sequence[pytest.Collector] = [folders.get(self._names.of_path(steps[0].parent), session)]
        for step in steps:
            parent = nodes[0]
            path = step if parent is session else parent.path / step.name
            if isinstance(parent, pytest.Directory) and parent not in self._children:
                parent.ihook.pytest_make_collect_report(collector=parent)  # This loads its conftest.
            if parent is not session and parent in self._broken:
                self._note_unread(self._names.of_path(file), file)
                return []
            known = self._children.get(parent, ())
            nodes = [one for one in known if isinstance(one, pytest.Collector) and one.path == path]
            if not nodes and (parent is session or self._sources.may_use_the_aid(file)):
                nodes = _new_collectors(parent, path)
            if not nodes:
                return []
        return nodes

    def _is_below_the_top(self, path: Path) -> bool:
        return path.parent != path and path not in (self._names.root, self._config.rootpath)

    def _items(self, node: Node) -> Iterator[pytest.Item]:
        if isinstance(node, pytest.Item):
            yield node
            return
        if node in self._broken:
            self._note_unread(self._names.of_node(node), node.path)
            return
        # --lf answers for a file without failures with an empty list.
        children = self._children.get(node)
        if not children:
            call = pytest.CallInfo.from_call(lambda: list(node.collect()), "collect", KeyboardInterrupt)
            if call.excinfo:
                self._note_unread(self._names.of_node(node), node.path)
            children = [] if call.excinfo else call.result
        for child in children:
            yield from self._items(child)

    def _note_unread(self, name: str, path: Path) -> None:
        if self._sources.may_use_the_aid(path):
            self.unread[name] = written_requirements(path)

    def _refuse_if_a_conftest_is_cut_off(self, files: set[Path]) -> None:
        """Refuse a conftest.py that pytest did not load. Its custom tests would look like ordinary ones."""
        loaded = set(map(self._names.of_path, plugin_files(self._config)))
        for conftest in sorted({folder / "conftest.py" for file in files for folder in file.parents}):
            if not conftest.is_file() or (name := self._names.of_path(conftest)) in loaded:
                continue
            if not name.startswith("../") and self._sources.may_use_the_aid(conftest):
                raise HearingAidError(
                    f"{conftest}: has fixtures for custom tests, and pytest did not load it. "
                    f"Start pytest in {self._names.root}, without --noconftest or --confcutdir."
                )


def is_custom(item: pytest.Item) -> bool:
    return FIXTURE in getattr(item, "fixturenames", ()) or bool(item.get_closest_marker("hearing_aid"))


def _new_collectors(parent: pytest.Collector, path: Path) -> Sequence[pytest.Collector]:
    if path.is_file():
        return parent.ihook.pytest_collect_file(file_path=path, parent=parent)
    folder = parent.ihook.pytest_collect_directory(path=path, parent=parent)
    return [folder] if folder else []
