"""The side of a run that keeps the record: the only process of a serial run, or the xdist controller."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Literal

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.files import remove
from hearing_aid.records.run import ItemRecord, some_of
from hearing_aid.runs.summary import summary_lines
from hearing_aid.runs.writer import RunWriter
from hearing_aid_reports.junit import item_properties, run_properties
from pytest_hearing_aid import outcomes
from pytest_hearing_aid.collection import Collecting

SIMULATED = "SIMULATED: no hearing aid and no sound card take part in this run."
_COLOURS = {"passed": "green", "failed": "red", "invalid": "red", "incomplete": "yellow"}


def remove_old_junit(config: pytest.Config) -> None:
    """Remove the last run's JUnit XML, which would pass for that of a refused or killed run."""
    if named := config.getoption("xmlpath", None):
        path = config.invocation_params.dir / Path(os.path.expandvars(named)).expanduser()
        if path.is_file() and not path.is_symlink():
            remove(path)


class Recording:
    def __init__(self, config: pytest.Config, writer: RunWriter, collecting: Collecting) -> None:
        self._config, self._writer = config, writer
        self._layout, self._names = collecting.layout, collecting.names
        self._shown_red = False
        self._skipped_paths: set[str] = set()
        self._session: pytest.Session
        self._report: Path | None = None
        self._trouble = ""
        if config.getoption("verbose", None) == 0:  # An item can take minutes; a row of dots says too little.
            config.option.verbose = 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._writer.plan.simulated:
            terminal.write_line(SIMULATED, bold=True, yellow=True)

    def pytest_report_header(self) -> list[str]:
        plan = self._writer.plan
        where = f"replay of {plan.replayed.id}" if plan.replayed else f"rig {' or '.join(plan.rigs)}"
        length = (
            f"seed {plan.seed}" if plan.simulated else f"{plan.playing_s(plan.suite) / 60:.0f} min of sound"
        )
        return [f"hearing-aid: {plan.aid.name}, {where}, {length}", f"results: {self._writer.folder}"]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._skipped_paths.add(self._names.of_nodeid(report.nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # The progress must also count the items that are reported from the record.
        self._session.testscollected = len(self._writer.selected)
        self._shown_red |= report.failed
        if text := getattr(report, "hearing_aid_item", None):
            item = ItemRecord.model_validate_json(text)
            report.user_properties = [*report.user_properties, *item_properties(item)]
            self._writer.add_item(item)

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """Record the item of a dead worker as invalid, since that says nothing about the firmware."""
        name = self._names.of_nodeid(crashitem)
        if name in self._layout.items:
            item = self._layout.blank_record(name)
        else:
            known = self._writer.run.requirements.get(name, ())
            item = ItemRecord(name=name, kind="custom", verdict="passed", requirements=known)
        item = outcomes.unjudged(item, f"setup: {report.longrepr}. Resume the run.")
        outcomes.show(report, item.verdict, item.message)
        self._writer.add_item(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """Judge the pooled items after the others. Only this process has every scenario's record."""
        result = yield
        writer = self._writer
        for item in writer.finished_earlier:
            self._report_item(item)
        for name in self._layout.pools:
            if name in writer.selected:
                self._report_item(writer.plan.pooled_item(name, writer.run.items, writer.folder), new=True)
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """pytest writes JUnit XML and lets go of the rig inside this hook."""
        if not self._writer.selected:
            return (yield)
        # After an interruption the rig comes first, since the aids may still be turned up.
        interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED
        if not interrupted:
            self._finish()
        if why := self._why_no_pass():
            if not self._shown_red:
                self._report_item(ItemRecord(name="run", kind="custom", verdict="invalid", message=why))
            if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._add_run_properties()
        yield
        if interrupted:
            self._finish()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if not self._writer.selected:
            return
        terminalreporter.write_sep("=", "hearing-aid")
        for line, verdict in summary_lines(self._writer.run):
            terminalreporter.write_line(line, **({_COLOURS[verdict]: True} if verdict else {}))
        if self._trouble:
            terminalreporter.write_line(self._trouble, red=True)
        if self._report:
            terminalreporter.write_line(f"Report: {self._report}", bold=True)

    def _finish(self) -> None:
        try:
            self._writer.finish()
            from hearing_aid_reports.run_report import write_run_report

            self._report = write_run_report(self._writer.folder)
        except (HearingAidError, OSError) as error:
            self._trouble = (
                f"The record or report could not be written ({error}). Check the disk, and resume."
            )

    def _why_no_pass(self) -> str:
        """Return why the run must not pass, where pytest itself may have seen no failure."""
        run = self._writer.run
        if red := [item.name for item in run.items if item.verdict != "passed"]:
            return f"The run has items that did not pass: {some_of(red)}."
        skipped = [name for name in run.missing if any(map(Path(name).is_relative_to, self._skipped_paths))]
        if lost := [*skipped, *(name for name in run.missing if name in self._writer.selected)]:
            return f"The run has no result for {some_of(lost)}."
        return self._trouble

    def _add_run_properties(self) -> None:
        """This calls what the record_testsuite_property fixture calls. The fixture is lost under xdist."""
        for plugin in self._config.pluginmanager.get_plugins():
            if hasattr(type(plugin), "add_global_property"):
                for name, value in run_properties(self._writer.run, self._writer.folder):
                    plugin.add_global_property(name, value)

    def _report_item(self, item: ItemRecord, *, new: bool = False) -> None:
        """Give pytest the reports that running the item would have given."""
        nodeid = self._names.nodeid(item.name)
        path, _, name = nodeid.partition("::")
        location = (path, 0, name)
        phases: dict[Literal["setup", "call", "teardown"], bool] = (
            {"setup": False, "teardown": True}
            if item.verdict == "invalid"
            else {"setup": True, "call": item.verdict == "passed", "teardown": True}
        )
        hook = self._config.hook
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        for when, good in phases.items():
            outcome: Literal["passed", "failed"] = "passed" if good else "failed"
            report = pytest.TestReport(nodeid, location, {}, outcome, None if good else item.message, when)
            if when == "teardown" and new:
                report.hearing_aid_item = item.model_dump_json()  # type: ignore[attr-defined]
            elif when == "teardown":
                report.user_properties = [*item_properties(item)]
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
