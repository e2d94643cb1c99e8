"""The side of a run that has a rig: the only process of a serial run, or an xdist worker."""

import inspect
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.project.scenario_files import DETECTOR, POOLED
from hearing_aid.records.run import ItemRecord, ModelRecord
from hearing_aid.runs.link import RunLink, RunStart
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.runner import Runner
from hearing_aid_models.volume.learner import load_learner
from hearing_aid_scenarios import FROZEN_SET
from pytest_hearing_aid.collection import Collecting, SuiteItem, record_name, requirements
from pytest_hearing_aid.custom import HearingAid

_RECORD = pytest.StashKey[ItemRecord]()
_AID = pytest.StashKey[HearingAid]()
_SKIPPED = pytest.StashKey[bool]()


class Playing:
    def __init__(self, plan: Plan, collecting: Collecting, link: RunLink | None) -> None:
        """With no link, as under --collect-only, nothing is played."""
        self._plan, self._collecting, self._link = plan, collecting, link
        self._runner: Runner | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Begin the run, and leave to the controller the items that it reports from the record."""
        if not self._link or not session.items:
            return
        from hearing_aid_models.loading import load_detector  # Slow, and a controller does without.

        try:
            detector = load_detector(self._plan.project.model)
            start = RunStart(
                config_sha256=self._plan.config_sha256,
                model=ModelRecord(name=detector.name, sha256=detector.sha256),
                planned=tuple(self._collecting.planned),
                selected=tuple(map(record_name, session.items)),
            )
            left_out = {POOLED, *self._link.begin(start)}
        except (HearingAidError, OSError) as error:
            raise pytest.UsageError(str(error)) from None
        if replayed := self._plan.replayed:
            left_out |= {*start.selected} - {DETECTOR, *(item.name for item in replayed.items)}
        session.items[:] = [item for item in session.items if record_name(item) not in left_out]
        self._runner = Runner(self._plan, detector, self._link, load_learner)

    def record(self, item: SuiteItem) -> None:
        """In setup, so that an invalid item is an error."""
        if not self._runner:
            return
        if item.scenario:
            item.stash[_RECORD] = self._runner.run_scenario(item.scenario)
        else:
            item.stash[_RECORD] = self._runner.run_detector(self._plan.project.frozen_set or FROZEN_SET)
        if item.stash[_RECORD].verdict == "invalid":
            pytest.fail(item.stash[_RECORD].message, pytrace=False)

    def judge(self, item: SuiteItem) -> None:
        if item.stash[_RECORD].verdict != "passed":
            pytest.fail(item.stash[_RECORD].message, pytrace=False)

    @contextmanager
    def custom_test(self, item: pytest.Item) -> Iterator[HearingAid]:
        if not self._runner:
            pytest.skip("nothing is played while only the setup is shown")
        player = self._runner.player(item.nodeid)
        item.stash[_AID] = HearingAid(self._plan, player)
        try:
            with closing(player):
                yield item.stash[_AID]
        finally:
            item.stash[_RECORD] = self._runner.with_takes(_record_of(item), player)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if not isinstance(item, SuiteItem) and "hearing_aid" not in getattr(item, "fixturenames", ()):
            pytest.fail("A test with the hearing_aid marker must ask for `hearing_aid_takes`.", pytrace=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Keep the record and pytest's outcome in step. The record travels on the last report."""
        report = yield
        record = _record_of(item)
        fault = item.stash[_AID].fault if _AID in item.stash else None
        if self._runner and fault and record.verdict == "passed":
            record = self._runner.invalid(record, fault)
            # pytest calls a failure an error by its phase alone.
            report.outcome, report.when, report.longrepr = "failed", "setup", record.message
        elif call.excinfo and call.excinfo.errisinstance(pytest.skip.Exception):
            item.stash[_SKIPPED] = True
        elif (call.excinfo or report.failed) and record.verdict == "passed":
            message = call.excinfo.exconly(tryshort=True) if call.excinfo else report.longreprtext
            verdict = "failed" if call.when == "call" else "invalid"
            record = record.model_copy(update={"verdict": verdict, "message": message})
        elif report.failed and call.when != "teardown" and isinstance(item, SuiteItem):
            report.longrepr = record.message
        item.stash[_RECORD] = record
        if call.when == "teardown" and not (_SKIPPED in item.stash and record.verdict == "passed"):
            report.hearing_aid_item = record.model_dump_json()  # type: ignore[attr-defined]
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        if self._runner:
            self._runner.close()


def _record_of(item: pytest.Item) -> ItemRecord:
    """A test that has no record from the runner has passed until one of its phases has not."""
    if _RECORD in item.stash:
        return item.stash[_RECORD]
    if isinstance(item, SuiteItem):
        return ItemRecord(name=item.name, kind="scenario" if item.scenario else "detector", verdict="passed")
    return ItemRecord(
        name=item.nodeid,
        kind="custom",
        verdict="passed",
        description=inspect.cleandoc(getattr(item, "obj", item).__doc__ or ""),
        requirements=requirements(item),
    )
