"""Plugins that would run a test twice, or in another process."""

import pytest

from hearing_aid.errors import HearingAidError

_NO_FORK = "a forked process cannot use the rig or add to the run"


def refuse_their_options(config: pytest.Config) -> None:
    if config.getoption("--forked", False):
        raise HearingAidError(f"--forked cannot be used with --hearing-aid, since {_NO_FORK}. Use -n 1.")
    if config.pluginmanager.has_plugin("repeat") and config.getoption("--count") > 1:
        raise HearingAidError(
            "--count cannot be used with --hearing-aid, since a run has each scenario once. "
            "For more takes, raise `repeats` in hearing-aid.toml."
        )


class TryingOnce:
    """A second try must not hide a first, so pytest-rerunfailures, pytest-retry and flaky get none."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        """Run the test once, in pytest's usual way. Only the first answer to this hook counts."""
        # pytest-retry works in another hook, and goes by this marker.
        if item.config.pluginmanager.has_plugin("pytest-retry"):
            item.add_marker(pytest.mark.flaky(condition=False), append=False)
        runner = item.config.pluginmanager.getplugin("runner")
        return runner.pytest_runtest_protocol(item, nextitem)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item.get_closest_marker("forked"):
            pytest.fail(f"Remove the `forked` marker, since {_NO_FORK}.", pytrace=False)
