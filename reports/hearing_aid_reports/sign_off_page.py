"""The sign-off page, in its bundle."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from hearing_aid.records.folder import read_run
from hearing_aid.records.run import RunRecord
from hearing_aid.review.answers import read_review
from hearing_aid.review.subject import run_subject
from hearing_aid.review.summary import summary
from hearing_aid.sign_off.bundle import write_bundle
from hearing_aid.sign_off.decision import Decision, Failure, decide
from hearing_aid.sign_off.integrity import intact_files
from hearing_aid.sign_off.waivers import Waiver, read_waivers
from hearing_aid_reports.pages import refuse_inside_bundle, render


def sign_off(
    folder: Path,
    out: Path | None = None,
    waivers: Path | None = None,
    draft: bool = False,
    review_files: Sequence[Path] = (),
) -> tuple[Path, Decision]:
    """Write the bundle, by default in a new folder beside the run. Only a draft may have obstacles."""
    run = read_run(folder)
    evidence = {name: folder / name for name in intact_files(run, folder)}
    decision = decide(run, read_waivers(waivers) if waivers else ())
    if not draft:
        decision.require_no_obstacles(folder)
    if waivers:
        evidence["waivers.toml"] = waivers
    reviews = [read_review(path, run_subject(run, folder)) for path in review_files]
    evidence |= {f"review-{number}.json": path for number, path in enumerate(review_files, 1)}
    out = out or _new_folder(folder.resolve(), "sign-off-draft" if draft else "sign-off")
    refuse_inside_bundle(out)
    results = _results(run, decision)

    def page(digest: str) -> str:
        return render(
            "sign_off.html",
            run=run,
            simulated=run.simulated,
            decision=decision,
            draft=draft,
            digest=digest,
            made=datetime.now(UTC),
            results=results,
            requirements=_requirements(run, results),
            by_waiver=_by_waiver(decision),
            limits=_limits(run),
            reviews=[(review.file, summary(review)) for review in reviews],
        )

    write_bundle(out, evidence, page, decision.caveat(draft))
    return out, decision


def _new_folder(run_folder: Path, suffix: str) -> Path:
    names = (f"{run_folder.name}-{suffix}{f'-{number}' if number > 1 else ''}" for number in count(1))
    return next(path for name in names if not (path := run_folder.with_name(name)).exists())


def _natural(text: str) -> list[str | int]:
    """This key sorts FB-2 before FB-10."""
    return [
        int(part) if index % 2 else part.casefold() for index, part in enumerate(re.split(r"(\d+)", text))
    ]


def _requirements(run: RunRecord, results: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Return the result of each test of the project by requirement. The last, unnamed one has the rest."""
    tests = dict.fromkeys(run.planned, ()) | run.requirements
    tests |= {item.name: (*tests.get(item.name, ()), *item.requirements) for item in run.items}
    traced: dict[str, dict[str, str]] = defaultdict(dict)
    for test in sorted(tests, key=_natural):
        for requirement in tests[test] or [""]:
            traced[requirement][test] = results.get(test, "not run")
    return {name: traced[name] for name in sorted(traced, key=lambda name: (not name, _natural(name)))}


def _results(run: RunRecord, decision: Decision) -> dict[str, str]:
    waived = {one.item for one in decision.failures} - {
        one.item for one in decision.failures if not one.waiver
    }
    return {item.name: "failed, waived" if item.name in waived else item.status for item in run.items}


def _by_waiver(decision: Decision) -> dict[Waiver | None, list[Failure]]:
    groups = defaultdict(list)
    for failure in sorted(decision.failures, key=lambda failure: bool(failure.waiver)):
        groups[failure.waiver].append(failure)
    return groups


def _limits(run: RunRecord) -> list[tuple[str, str, dict[str, str]]]:
    """Return each limit, its usual value, and the items that have another."""
    by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for item in run.items:
        for key, value in item.limits.items():
            by_key[key][item.name] = "none" if value is None else str(value).removesuffix(".0")
    limits = []
    for key, values in by_key.items():
        usual = Counter(values.values()).most_common(1)[0][0]
        limits.append((key, usual, {name: value for name, value in values.items() if value != usual}))
    return limits
