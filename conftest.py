from pathlib import Path

pytest_plugins = ["pytester"]


def pytest_ignore_collect(collection_path, config):
    """A hearing-aid run would deselect the project's own tests, so it need not import them."""
    own = collection_path.is_dir() and collection_path.parent == Path(__file__).with_name("tests")
    return True if own and config.getoption("--hearing-aid") else None
