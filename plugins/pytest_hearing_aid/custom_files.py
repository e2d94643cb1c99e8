"""The project's files of custom tests, found without importing them.

pytest knows nothing of a file that its arguments leave out, or that skips itself on import. A run without
that file's tests must not look complete.
"""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from hearing_aid.records.folder import is_run

_FIXTURES = ("hearing_aid", "hearing_aid_takes")


def custom_files(config: pytest.Config, project_root: Path) -> Iterator[Path]:
    """Wherever a plain `pytest` in the project's folder would look."""
    roots = [config.rootpath / path for path in config.getini("testpaths")]
    for root in roots or [project_root]:
        for parent, folders, files in os.walk(root):
            folders[:] = sorted(name for name in folders if _is_searched(config, Path(parent, name)))
            paths = (Path(parent, name) for name in sorted(files) if name.endswith(".py"))
            tests = (path for path in paths if any(map(path.match, config.getini("python_files"))))
            yield from filter(has_custom_tests, tests)


def has_custom_tests(path: Path) -> bool:
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):  # pytest reports these itself.
        return False
    return any(isinstance(node, ast.arg) and node.arg in _FIXTURES for node in ast.walk(tree))


def _is_searched(config: pytest.Config, folder: Path) -> bool:
    if any(map(folder.match, config.getini("norecursedirs"))) or not os.access(folder, os.X_OK):
        return False
    return not is_run(folder) and not any((folder / name).exists() for name in ("pyvenv.cfg", "conda-meta"))
