"""The side of a run that keeps the record: the only process of a serial run, or the xdist controller."""

from collections.abc import Generator
from pathlib import Path
from typing import Literal

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.project.scenario_files import POOLED
from hearing_aid.records.run import ItemRecord
from hearing_aid.runs.summary import summary_lines
from hearing_aid.runs.writer import RunWriter, pooled_item
from pytest_hearing_aid import junit
from pytest_hearing_aid.collection import file_nodeid

SIMULATED = "SIMULATED: no hearing aid and no sound card take part in this run."
_COLOURS = {"passed": "green", "failed": "red", "invalid": "red", "incomplete": "yellow"}


class Recording:
    def __init__(self, config: pytest.Config, writer: RunWriter) -> None:
        self._config, self._writer = config, writer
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

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # The progress must also count the items that are reported from the record.
        self._session.testscollected = len(self._writer.selected)
        if text := getattr(report, "hearing_aid_item", None):
            item = ItemRecord.model_validate_json(text)
            report.user_properties = [*report.user_properties, *junit.item_properties(item)]
            self._writer.add_item(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """The pooled item needs every scenario's record, and only this process has them all."""
        result = yield
        writer = self._writer
        for item in writer.finished_earlier:
            self._report_item(item)
        if POOLED in writer.selected:
            self._report_item(pooled_item(writer.plan, writer.run.items, writer.folder), new=True)
        return result

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        writer = self._writer
        junit.add_run_properties(self._config, writer)
        yield
        if not writer.selected:
            return
        try:
            writer.finish()
            from hearing_aid_reports.run_report import write_run_report

            self._report = write_run_report(writer.folder)
        except (HearingAidError, OSError) as error:
            self._trouble = (
                f"The record or report could not be written ({error}). Check the disk, and resume."
            )
        # A skip, an xfail or a failure in an earlier sitting leaves pytest green, and must not.
        passed = {item.name for item in writer.run.items if item.verdict == "passed"}
        good = (
            passed.issuperset(writer.selected) and len(passed) == len(writer.run.items) and not self._trouble
        )
        if not good and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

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

    def _report_item(self, item: ItemRecord, *, new: bool = False) -> None:
        """Give pytest the reports that running the item would have given."""
        suite = file_nodeid(self._config, self._writer.plan.project.path)
        nodeid = item.name if item.kind == "custom" else f"{suite}::{item.name}"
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
                report.user_properties = junit.item_properties(item)
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
