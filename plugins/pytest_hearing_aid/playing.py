"""The side of a run that has a rig: the only process of a serial run, or an xdist worker."""

import inspect
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

import pytest

from hearing_aid.errors import HearingAidError
from hearing_aid.project.scenario_files import DETECTOR
from hearing_aid.records.run import ItemRecord, ModelRecord
from hearing_aid.runs.link import RunLink, RunStart
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.player import Player
from hearing_aid.runs.runner import Runner
from hearing_aid_models.volume.learner import load_learner
from hearing_aid_scenarios import FROZEN_SET
from pytest_hearing_aid import outcomes
from pytest_hearing_aid.collection import Collecting, requirements
from pytest_hearing_aid.custom import HearingAid
from pytest_hearing_aid.other_plugins import TryingOnce
from pytest_hearing_aid.suite import SuiteItem, fitting_of

_RECORD = pytest.StashKey[ItemRecord]()
_PLAYER = pytest.StashKey[Player]()
_AID = pytest.StashKey[HearingAid]()


class Playing:
    def __init__(self, plan: Plan, collecting: Collecting, link: RunLink | None) -> None:
        """With no link, as under --collect-only, nothing is played."""
        self._plan, self._collecting, self._link = plan, collecting, link
        self._name_of = collecting.names.of_item
        self._runner: Runner | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Begin the run, and leave to the controller the items that it reports from the record."""
        # pytest calls this hook after a usage error too, when nothing has been planned.
        if not self._link or not session.items or not self._collecting.planned:
            return
        from hearing_aid_models.loading import load_detector  # This is slow, so a controller skips it.

        try:
            detector = load_detector(self._plan.project.model)
            start = RunStart(
                config_sha256=self._plan.config_sha256,
                baselines_sha256=self._plan.baselines.state_sha256,
                model=ModelRecord(name=detector.name, sha256=detector.sha256),
                planned=tuple(self._collecting.planned),
                selected=tuple(map(self._name_of, session.items)),
                requirements=self._collecting.requirements,
            )
            left_out = {*self._collecting.layout.pools, *self._link.begin(start)}
        except (HearingAidError, OSError) as error:
            raise pytest.UsageError(str(error)) from None
        if replayed := self._plan.replayed:
            left_out |= {*start.selected} - {DETECTOR, *(item.name for item in replayed.items)}
        session.items[:] = [item for item in session.items if self._name_of(item) not in left_out]
        self._runner = Runner(self._plan, detector, self._link, load_learner)
        # Registered after every conftest, these have the first and the last word on a test.
        session.config.pluginmanager.register(TryingOnce())
        session.config.pluginmanager.register(_Reporting(self))

    def record(self, item: SuiteItem) -> None:
        """In setup, so that an invalid item is an error."""
        if not self._runner:
            return
        if item.case:
            item.stash[_RECORD] = self._runner.run_case(item.case)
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
        player = self._runner.player(self._name_of(item), self._plan.aid.fittings[fitting_of(item)])
        item.stash[_PLAYER], item.stash[_AID] = player, HearingAid(self._plan, player)
        try:
            with closing(player):
                yield item.stash[_AID]
        finally:
            item.stash[_RECORD] = self._runner.with_takes(self._record_of(item), player)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if not isinstance(item, SuiteItem) and "hearing_aid" not in getattr(item, "fixturenames", ()):
            pytest.fail("A test with the hearing_aid marker must ask for `hearing_aid_takes`.", pytrace=False)

    def note_phase(self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
        """Keep the record and pytest's outcome in step. The record travels on the last report."""
        record = self._record_of(item)
        fault = item.stash[_AID].fault if _AID in item.stash else None
        if self._runner and fault and record.verdict == "passed":
            record = self._runner.broken_off(self._runner.with_takes(record, item.stash[_PLAYER]), fault)
            outcomes.show(report, record.verdict, record.message)
        elif call.excinfo or not report.passed:
            # The runner's own verdicts need no traceback, and a skip has none.
            wants_traceback = report.failed and (
                record.verdict == "passed" or not isinstance(item, SuiteItem)
            )
            record = outcomes.with_phase(record, call, report)
            outcomes.show(report, record.verdict, report.longrepr if wants_traceback else record.message)
        item.stash[_RECORD] = record
        if call.when == "teardown":
            report.hearing_aid_item = record.model_dump_json()  # type: ignore[attr-defined]

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        if self._runner:
            self._runner.close()

    def _record_of(self, item: pytest.Item) -> ItemRecord:
        """A test that has no record from the runner has passed until one of its phases has not."""
        if _RECORD in item.stash:
            return item.stash[_RECORD]
        if isinstance(item, SuiteItem):
            return self._collecting.layout.blank_record(item.name)
        return ItemRecord(
            name=self._name_of(item),
            kind="custom",
            verdict="passed",
            description=inspect.cleandoc(getattr(item, "obj", item).__doc__ or ""),
            requirements=requirements(item),
        )


class _Reporting:
    def __init__(self, playing: Playing) -> None:
        self._playing = playing

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._playing.note_phase(item, call, report)
        return report
