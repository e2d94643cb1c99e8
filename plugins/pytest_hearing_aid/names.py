"""The names of tests in the record.

pytest's ids are relative to its rootdir, which changes with the arguments. The record's names are relative
to the project's folder, so they are the same however pytest is started.
"""

import os
from pathlib import Path

import pytest

from hearing_aid.project.config import Project
from pytest_hearing_aid.suite import SuiteItem


class Names:
    def __init__(self, config: pytest.Config, project: Project) -> None:
        self._rootdir = config.rootpath
        self._of_path: dict[Path, str] = {}
        self.root = _as_pytest_reaches(config, project.root)
        """The project's folder, through the same links as pytest's own paths."""
        self.config_file = self.root / project.path.name

    def of_item(self, item: pytest.Item) -> str:
        if isinstance(item, SuiteItem):
            return item.name
        return self.of_node(item)

    def of_node(self, node: pytest.Item | pytest.Collector) -> str:
        outside = pytest.Session | pytest.Directory | pytest.File
        inside = [one.name for one in node.listchain() if not isinstance(one, outside)]
        return "::".join([self.of_path(node.path), *inside])

    def of_path(self, path: Path) -> str:
        """Return the same name through every link to the project's folder."""
        if path not in self._of_path:
            aliases = (one for one in (path, *path.parents) if one.exists() and one.samefile(self.root))
            root = next(aliases, self.root)
            named = os.path.relpath(path, root) if path.drive == root.drive else path
            self._of_path[path] = Path(named).as_posix()
        return self._of_path[path]

    def of_nodeid(self, nodeid: str) -> str:
        file, separator, inside = nodeid.partition("::")
        if file == self.file_nodeid(self.config_file):
            return inside
        return self.of_path(self._rootdir / file) + separator + inside

    def nodeid(self, name: str) -> str:
        """Return pytest's id for a name in the record."""
        file, _, inside = name.partition("::") if "::" in name else (self.config_file.name, "", name)
        return f"{self.file_nodeid(_normal(self.root / file))}::{inside}"

    def file_nodeid(self, path: Path) -> str:
        return path.relative_to(self._rootdir).as_posix() if path.is_relative_to(self._rootdir) else path.name


def _as_pytest_reaches(config: pytest.Config, root: Path) -> Path:
    """Return the project's folder as pytest spells it, so that a linked one is not collected twice."""
    here = config.invocation_params.dir
    starts = [config.rootpath, here, *(_normal(here / arg.split("::")[0]) for arg in config.args)]
    reached = [folder for start in starts for folder in (start, *start.parents) if folder.is_dir()]
    for folder in (root, *root.parents):
        if alias := next(filter(folder.samefile, reached), None):
            return alias / root.relative_to(folder)
    return root


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
