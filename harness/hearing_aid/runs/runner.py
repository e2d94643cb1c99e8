"""Runs the items of a plan in one process, each from its scenario to its verdict."""

from contextlib import closing
from itertools import pairwise
from pathlib import Path

from hearing_aid.analysis.detection import Detector
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.detector import DETECTOR, judge_detector, score_detector
from hearing_aid.gates.scenario import judge_scenario, needs_more_takes
from hearing_aid.gates.verdict import broken_off
from hearing_aid.procedures import PROCEDURES
from hearing_aid.project.fitting import Fitting
from hearing_aid.project.limits import Limits
from hearing_aid.project.scenario import Case, Scenario
from hearing_aid.records.run import ItemRecord
from hearing_aid.runs.link import RunLink
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.player import Player
from hearing_aid.runs.procedure_session import LoadPreference, ProcedureSession
from hearing_aid.runs.rig_session import RigSession

TAKES_AT_A_TIME = 3


class Runner:
    def __init__(
        self, plan: Plan, detector: Detector, link: RunLink, load_preference: LoadPreference
    ) -> None:
        self.plan = plan
        self._detector = detector
        self._load_preference = load_preference
        self._link = link
        self._run_folder = link.run_folder
        self._rig_session = RigSession(plan, link)

    def player(self, item: str, fitting: Fitting) -> Player:
        return Player(item, fitting, self.plan, self._detector, self._rig_session, self._link)

    def run_case(self, case: Case) -> ItemRecord:
        item = self.plan.item(case, self._detector.sha256)
        player = self.player(case.name, case.fitting)
        try:
            with closing(player):
                return self._judged(case.scenario, item, player)
        except (HearingAidError, OSError) as error:
            return self.broken_off(self.with_takes(item, player), error)

    def run_detector(self, frozen_set: Path) -> ItemRecord:
        limits = self.plan.aid.limits
        try:
            model = score_detector(self._detector, frozen_set)
        except HearingAidError as error:
            return self.broken_off(DETECTOR, error)
        self._link.set_model(model)
        item = judge_detector(model, self.plan.baselines, limits, self._run_folder)
        return item.model_copy(update={"limits": limits.in_force(())})

    def with_takes(self, item: ItemRecord, player: Player) -> ItemRecord:
        rig = player.takes[-1].rig if player.takes else self._rig_session.name
        return item.model_copy(update={"takes": player.takes, "rig": rig, "fitting": player.fitting.name})

    def broken_off(self, item: ItemRecord, error: Exception) -> ItemRecord:
        why = str(error)
        if isinstance(error, OSError):
            why = f"[disk] A file could not be written or read ({error}). Check that the disk is not full."
        return broken_off(item, why, self._run_folder)

    def close(self) -> None:
        self._rig_session.close()

    def _judged(self, scenario: Scenario, item: ItemRecord, player: Player) -> ItemRecord:
        """Play the repeats, and then more takes for as long as the verdict is in doubt."""
        judging, measures = self.plan.judging(self._run_folder), self.plan.measures_of(scenario)
        stored = max((take.repeat for take in player.takes), default=0)
        totals = take_totals(scenario, Limits.model_validate(item.limits))
        if not self.plan.rigs:  # A replay judges every stored repeat, and can add none.
            totals = [max(scenario.repeats, stored)]
        programme = scenario.programme()
        for done, total in pairwise([0, *totals]):
            repeats = range(done + 1, total + 1)
            if scenario.procedure_kind in PROCEDURES:
                for repeat in repeats:
                    ProcedureSession(player, repeat, self._load_preference).run(scenario, measures)
            else:
                # In one seating, more takes would only confirm what that seating does.
                player.repeat(programme, measures, repeats, reseated=done > 0)
            if total >= stored:  # Otherwise this is a resumed run, which had asked for more already.
                judged = judge_scenario(self.with_takes(item, player), judging)
                if not needs_more_takes(judged, judging):
                    break
        return judged


def take_totals(scenario: Scenario, limits: Limits) -> list[int]:
    """Return the numbers of takes at which a case is judged. They are fixed before anything is played."""
    most = scenario.repeats + limits.extra_takes
    return [*range(scenario.repeats, most, TAKES_AT_A_TIME), most]
