"""The project's Python files, and what can be told of them without importing them."""

import ast
import glob
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import pytest

from hearing_aid.records.folder import is_run

FIXTURE = "hearing_aid"


class Sources:
    def __init__(self, config: pytest.Config, project_root: Path) -> None:
        self._config = config
        self._files = list(_python_files(config, _roots(config, project_root), set()))

    @property
    def test_files(self) -> list[Path]:
        patterns = self._config.getini("python_files")
        return [path for path in self._files if any(map(path.match, patterns))]

    def may_use_the_aid(self, path: Path) -> bool:
        """Return True if the file asks for our fixture, or for a fixture or base class that leads to it."""
        names, autouse_folders = self._leading_to_the_aid
        tree = _parse_if_it_mentions(path, names)
        return bool(tree and _asks_for(tree) & names) or not autouse_folders.isdisjoint(path.parents)

    @cached_property
    def _leading_to_the_aid(self) -> tuple[set[str], set[Path]]:
        """Return the fixtures and classes that use the aid, and the folders where one is autouse."""
        files = {*self._files, *plugin_files(self._config)}
        names: set[str] = set()
        autouse_folders: set[Path] = set()
        new = {FIXTURE}
        while new:
            names |= new
            found = [(path, one) for path in files for one in _definitions(path, new)]
            autouse_folders |= {
                path.parent for path, one in found if path.name == "conftest.py" and _option(one, "autouse")
            }
            new = {str(_option(one, "name") or one.name) for _, one in found} - names
        return names, autouse_folders


def plugin_files(config: pytest.Config) -> set[Path]:
    """Return the files of the plugins and conftests that pytest has loaded."""
    files = (getattr(plugin, "__file__", None) for plugin in config.pluginmanager.get_plugins())
    return {Path(file) for file in files if isinstance(file, str)}


def written_requirements(path: Path) -> tuple[str, ...]:
    """Return the ids that the file's `requirement` markers spell out."""
    tree = _parse_if_it_mentions(path, {"requirement"})
    return tuple(dict.fromkeys(_marker_arguments(tree, "requirement"))) if tree else ()


def _roots(config: pytest.Config, project_root: Path) -> list[Path]:
    """Return where a plain `pytest` would look, started in the rootdir or in the project's folder."""
    roots = [
        Path(os.path.normpath(config.rootpath / path))
        for pattern in config.getini("testpaths")
        for path in glob.glob(pattern, root_dir=config.rootpath, recursive=True)  # noqa: PTH207
    ]
    return roots if roots and config.rootpath.samefile(project_root) else [*roots, project_root]


def _python_files(config: pytest.Config, paths: Iterable[Path], entered: set[Path]) -> Iterator[Path]:
    """Like pytest, this follows links to folders."""
    for path in sorted(paths):
        if path.is_dir() and (real := path.resolve()) not in entered:
            entered.add(real)
            inside = (one for one in path.iterdir() if not one.is_dir() or _is_searched(config, one))
            yield from _python_files(config, inside, entered)
        elif path.suffix == ".py" and path.is_file():
            yield path


def _is_searched(config: pytest.Config, folder: Path) -> bool:
    if any(map(folder.match, config.getini("norecursedirs"))) or not os.access(folder, os.R_OK | os.X_OK):
        return False
    return not is_run(folder) and not any((folder / name).exists() for name in ("pyvenv.cfg", "conda-meta"))


def _parse_if_it_mentions(path: Path, names: set[str]) -> ast.Module | None:
    """A file that cannot be parsed stands for a test that asks for every name that it mentions."""
    source = path.read_bytes() if path.is_file() else b""
    # A name before a dot is a package, as in `hearing_aid.audio`.
    mentioned = [name for name in names if re.search(re.escape(name.encode()) + rb"(?![\w.])", source)]
    try:
        return ast.parse(source) if mentioned else None
    except SyntaxError, ValueError:
        return ast.parse(f"usefixtures({', '.join(map(repr, mentioned))})")


def _definitions(path: Path, names: set[str]) -> Iterator[ast.FunctionDef | ast.ClassDef]:
    """Yield the functions and classes that ask for one of these names."""
    if tree := _parse_if_it_mentions(path, names):
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and _asks_for(node) & names:
                yield node


def _asks_for(tree: ast.AST) -> set[str]:
    names = set(_marker_arguments(tree, "usefixtures"))
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.ClassDef):
            names.update(map(_last_word, node.bases))
        elif isinstance(node, ast.ImportFrom):
            names.update(alias.name for alias in node.names)
    return names


def _marker_arguments(tree: ast.AST, marker: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _last_word(node.func) == marker:
            yield from (str(one.value) for one in node.args if isinstance(one, ast.Constant))


def _option(definition: ast.FunctionDef | ast.ClassDef, name: str) -> object:
    """Return a constant from the decorators, as in `@pytest.fixture(autouse=True)`."""
    given = [one for call in definition.decorator_list for one in getattr(call, "keywords", ())]
    return next((getattr(one.value, "value", None) for one in given if one.arg == name), None)


def _last_word(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]
