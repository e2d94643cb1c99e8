"""Finds the build in which a case went red. The order of builds is that in which each was first run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hearing_aid.records.run import ItemRecord, RunRecord


class Result(NamedTuple):
    """What one run says about the firmware in one case."""

    verdict: str
    baseline_sha256: str = ""


@dataclass(frozen=True)
class Regression:
    """The numbers are positions in the list of runs."""

    last_good: int | None
    first_bad: int
    fixed: int | None
    new_baseline: bool = False
    """True if the run that was good again had another baseline than the last one that failed."""
    also_passed: bool = False
    """True if the first bad build passed in another of its runs."""


def detector_failed(run: RunRecord) -> bool:
    return any(item.kind == "detector" and item.verdict == "failed" for item in run.items)


def results(run: RunRecord) -> dict[str, Result]:
    """Return the result of each case. Without a sound detector, none says anything about the firmware."""
    trusted = not detector_failed(run)
    return {
        item.name: Result(_verdict(item) if trusted else "invalid", _baseline_sha256(item, run))
        for item in run.items
        if item.kind != "detector"
    }


def _verdict(item: ItemRecord) -> str:
    causes = {gate.cause for gate in item.gates if gate.outcome == "failed"}
    return "invalid" if causes and "firmware" not in causes else item.status


def _baseline_sha256(item: ItemRecord, run: RunRecord) -> str:
    return item.baseline.sha256 if item.baseline else run.baselines_sha256 if item.kind == "pooled" else ""


def latest_regression(builds: Sequence[object], case: Sequence[Result]) -> Regression | None:
    """Return the latest spell of bad builds, given each run's build and result, in the order of builds.

    A build is bad if any of its runs failed, so a rerun cannot make it good. A build that has only invalid
    or missing results is neither good nor bad.
    """
    failed = [at for at, result in enumerate(case) if result.verdict == "failed"]
    if not failed:
        return None
    bad_builds = {builds[at] for at in failed}
    passed = [at for at, result in enumerate(case) if result.verdict == "passed"]
    good = [at for at in passed if builds[at] not in bad_builds]
    last_good = max((at for at in good if at < failed[-1]), default=None)
    first_bad = min(at for at in failed if last_good is None or at > last_good)
    fixed = min((at for at in good if at > failed[-1]), default=None)
    return Regression(
        last_good,
        first_bad,
        fixed,
        new_baseline=fixed is not None and case[fixed].baseline_sha256 != case[failed[-1]].baseline_sha256,
        also_passed=any(builds[at] == builds[first_bad] for at in passed),
    )
