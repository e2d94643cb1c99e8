"""What went wrong in a run, in a few sentences. One fault that shows in many scenarios is one finding."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from hearing_aid.records.run import Cause, GateResult, ItemRecord, Problem, RunRecord
from hearing_aid.runs.summary import unused_baselines
from hearing_aid_reports.gate_table import WORST_FIRST, badness


@dataclass(frozen=True)
class Finding:
    cause: Cause
    outcome: str
    title: str
    message: str
    items: list[str]
    """The tests in which it shows, worst first. The message is about the first."""
    remedy: str = ""
    gate: GateResult | None = None


def findings(run: RunRecord) -> dict[Cause, list[Finding]]:
    found = [*_gate_findings(run), *_problem_findings(run), *_unexplained_items(run), *_run_findings(run)]
    by_cause: dict[Cause, list[Finding]] = {"firmware": [], "rig": [], "detector": []}
    for finding in sorted(found, key=lambda finding: (*WORST_FIRST, "note").index(finding.outcome)):
        by_cause.setdefault(finding.cause, []).append(finding)
    return by_cause


def _gate_findings(run: RunRecord) -> Iterator[Finding]:
    # That the pooled item lacks a scenario, or a scenario a valid take, follows from another finding.
    checks = [
        (item, gate)
        for item in run.items
        for gate in item.gates
        if gate.outcome in ("failed", "invalid")
        and not (gate.gate == "pooled" and gate.outcome == "invalid")
        and not (gate.gate == "validity" and item.is_spoiled)
    ]
    groups: dict[tuple[Cause, str, str], list[tuple[ItemRecord, GateResult]]] = defaultdict(list)
    # A scenario makes a plainer example than the pooled item.
    for item, gate in sorted(checks, key=lambda check: (check[0].kind == "pooled", -badness(check[1]))):
        groups[gate.cause, gate.outcome, gate.gate].append((item, gate))
    for (cause, outcome, word), group in groups.items():
        if word == "baseline":
            outcome = word = "no baseline"
        # A check with a picture also says in plain words what can be heard.
        gate = next((gate for item, gate in group if item is group[0][0] and gate.picture), group[0][1])
        names = list(dict.fromkeys(item.name for item, _ in group))
        yield Finding(cause, outcome, word, gate.message, names, gate=gate)


def _problem_findings(run: RunRecord) -> Iterator[Finding]:
    """Yield the problems of rigs and takes. One that fails a gate is among that gate's findings instead."""
    groups: dict[tuple[str, str], list[tuple[Problem, str]]] = defaultdict(list)
    for rig in run.rigs:
        for problem in rig.problems:
            lost = [item.name for item in run.items if item.rig == rig.name and item.verdict == "invalid"]
            groups["invalid", problem.code] += [(problem, name) for name in lost or [""]]
    for item in run.items:
        for problem in (problem for take in item.takes for problem in take.problems if not problem.gate):
            groups["invalid" if item.is_spoiled else "note", problem.code].append((problem, item.name))
    for (outcome, code), group in groups.items():
        first, names = group[0][0], list(dict.fromkeys(name for _, name in group if name))
        by_ear = {problem.ear: problem.message for problem, _ in reversed(group)}
        message = " ".join(dict.fromkeys(by_ear[ear] for ear in sorted(by_ear, key=str)))
        title = code.replace("-", " ").replace("_", " ") + (", retried" if outcome == "note" else "")
        yield Finding(first.cause, outcome, title, message, names, first.remedy)


def _unexplained_items(run: RunRecord) -> Iterator[Finding]:
    """Yield the assertions, skips and errors, which neither a gate nor a take's problem explains."""
    broken = {rig.name for rig in run.rigs if rig.problems}
    unjudged = defaultdict(list)
    for item in run.items:
        if item.verdict == "passed" or any(gate.outcome == item.verdict for gate in item.gates):
            continue
        if item.verdict == "failed":
            yield Finding("firmware", "failed", "test", item.message, [item.name])
        elif not item.is_spoiled and item.rig not in broken:
            unjudged[item.message.replace(item.name, "")].append(item)
    for items in unjudged.values():
        yield Finding("setup", "invalid", "not judged", items[0].message, [item.name for item in items])


def _run_findings(run: RunRecord) -> Iterator[Finding]:
    if run.missing:
        message = f"{len(run.missing)} of {len(run.planned)} planned tests have no result."
        yield Finding("setup", "missing", "not run", message, list(run.missing))
    if not run.finished:
        yield Finding("setup", "missing", "interrupted", "The run did not finish.", [])
    if run.unused_baselines:
        yield Finding("setup", "note", "fewer scenarios", unused_baselines(run), [])
    better = [item.name for item in run.items if any(gate.improved for gate in item.gates)]
    if better and run.verdict == "passed":
        message = "This firmware does better than the baseline, and is a candidate for the next one."
        yield Finding("firmware", "note", "improved", message, better)
