"""Verdicts and pytest's outcomes. A failed item is a failure, and all else but a pass is an error."""

import pytest

from hearing_aid.records.run import ItemRecord, Verdict


def with_phase(record: ItemRecord, call: pytest.CallInfo[None], report: pytest.TestReport) -> ItemRecord:
    """Return the record after this phase of its test. The first phase that does not pass decides."""
    if record.verdict != "passed" or (report.passed and not call.excinfo):
        return record
    error = call.excinfo
    message = error.exconly(tryshort=True) if error else report.longreprtext
    if error and error.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
        return unjudged(record, f"skipped: {error.value}\n  A skipped test is no pass.")
    if error and call.when == "call" and _is_failed_assertion(error):
        return record.model_copy(update={"verdict": "failed", "message": message})
    return unjudged(record, f"setup: the test stopped before it could judge the firmware.\n  {message}")


def unjudged(record: ItemRecord, message: str) -> ItemRecord:
    return record.model_copy(update={"verdict": "invalid", "message": message})


def show(report: pytest.TestReport, verdict: Verdict, longrepr: object) -> None:
    """Make pytest count this report as a failure or an error, whatever skip and xfail made of it."""
    report.outcome, report.longrepr = "failed", longrepr  # type: ignore[assignment]
    vars(report).pop("wasxfail", None)
    if verdict == "invalid" and report.when != "teardown":
        report.when = "setup"  # pytest tells an error from a failure by its phase alone.


def _is_failed_assertion(error: pytest.ExceptionInfo[BaseException]) -> bool:
    """Return True for `assert`, `pytest.fail` and `pytest.raises`, but not for pytest-timeout."""
    timed_out = any(entry.name == "timeout_sigalrm" for entry in error.traceback)
    return error.errisinstance((AssertionError, pytest.fail.Exception)) and not timed_out
