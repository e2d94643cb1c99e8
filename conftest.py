import os
from pathlib import Path

from hearing_aid_cli.cores import one_thread_per_process

pytest_plugins = ["pytester"]

if "PYTEST_XDIST_WORKER" in os.environ:
    one_thread_per_process()


def pytest_ignore_collect(collection_path, config):
    """A hearing-aid run would deselect the project's own tests, so it need not import them."""
    own = collection_path.is_dir() and collection_path.parent == Path(__file__).with_name("tests")
    return True if own and config.getoption("--hearing-aid") else None
