"""One quick trial: the same take played to the old build and to the new one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.take_records import analysed
from hearing_aid.gates.compare import Pair
from hearing_aid.gates.quantity import judge_quantity
from hearing_aid.gates.sound import scored_against
from hearing_aid.hunt.candidates import Candidate
from hearing_aid.project.scenario import Scenario
from hearing_aid.project.scenario_files import make_scenario
from hearing_aid.records.run import GateResult, TakeRecord
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.rig import Rig, open_rig
from hearing_aid.runs.plan import Plan

GROSS = 100.0
"""The score of a crash, and the most that any trial gets."""


class Trials:
    """Both builds hear the same noise and sit in the same way, so one take of each shows a difference."""

    def __init__(self, plan: Plan, detector: Detector, old: Rig, new: Rig) -> None:
        self._plan, self._detector, self._old, self._new = plan, detector, old, new

    def score(self, candidate: Candidate, seed: int) -> float | None:
        """Return how far the new build goes from the old towards its nearest limit, which is at 1.

        Return None for a case that is too loud for the rig, or in which the old build itself would not pass.
        """
        root = self._plan.project.root
        scenario = make_scenario(candidate.table() | {"name": "trial", "repeats": 1}, root, "the hunt")
        try:
            old = self._take(self._old, scenario, candidate, seed)
        except RigError as error:
            if error.problem.code == "too-loud":
                return None
            raise
        judged = partial(self._judged, scenario, candidate)
        if old.problems or any(one.outcome in ("failed", "invalid") for one in judged(Pair([old]))):
            return None
        new = self._take(self._new, scenario, candidate, seed)
        if new.problems:
            return GROSS
        new, old = scored_against([new, old], [old])
        return max(map(_way_to_limit, judged(Pair([new], [old]))), default=0)

    def _take(self, rig: Rig, scenario: Scenario, candidate: Candidate, seed: int) -> TakeRecord:
        fitting = self._plan.case(scenario, self._plan.aid.fittings[candidate.fitting]).fitting
        fitting = replace(fitting, audiograms={candidate.ear: fitting.audiograms[candidate.ear]})
        programme = scenario.programme()
        rig.prepare(fitting)
        take = rig.play(programme.audio, programme.movements, seed)
        blank = TakeRecord(
            repeat=1,
            attempt=1,
            seed=seed,
            started=datetime.now(UTC),
            duration_s=0,
            programme_s=(0, 0),
            recording=None,
            channels={},
            reference=None,
            reference_full_scale_pa=1,
            labels=None,
        )
        measures = self._plan.measures_of(scenario)
        return analysed(blank, take, self._detector, fitting, measures, programme.speech)

    def _judged(self, scenario: Scenario, candidate: Candidate, pair: Pair) -> list[GateResult]:
        quantities = (one for measure in self._plan.measures_of(scenario) for one in measure.quantities)
        risk = self._plan.aid.limits.false_alarm_percent / 100
        return [
            judge_quantity(quantity, pair, candidate.ear, risk)
            for quantity in self._plan.aid.limits.applied(quantities)
        ]


def _way_to_limit(result: GateResult) -> float:
    failed = result.outcome == "failed"
    if result.excess is None or result.limit is None or result.baseline in (None, result.limit):
        return 2.0 * failed
    return min(1 + result.excess / abs(result.limit - (result.baseline or 0)), GROSS)


@contextmanager
def open_trials(old: Plan, new: Plan, detector: Detector) -> Iterator[Trials]:
    project, name = new.project, new.rigs[0]
    with ExitStack() as stack:
        rigs = [
            stack.enter_context(open_rig(name, project.rig(name), aid.profile, aid.fitting, project.root))
            for aid in (old.aid, new.aid)
        ]
        yield Trials(new, detector, *rigs)
