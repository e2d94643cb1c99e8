"""Running the items of a plan in one process, each from its scenario to its verdict."""

from contextlib import closing
from pathlib import Path

from hearing_aid.analysis.detection import Detector
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.detector import DETECTOR, judge_detector, score_detector
from hearing_aid.gates.scenario import judge_scenario
from hearing_aid.procedures.running import run_procedure
from hearing_aid.procedures.session import Session
from hearing_aid.procedures.volume import Ears, LoadPreference
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.run import ItemRecord, TakeRecord
from hearing_aid.runs.link import RunLink
from hearing_aid.runs.plan import Plan
from hearing_aid.runs.player import Player
from hearing_aid.runs.rig_session import RigSession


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

    def player(self, item: str) -> Player:
        return Player(item, self.plan, self._detector, self._rig_session, self._link)

    def run_scenario(self, scenario: Scenario) -> ItemRecord:
        item = self.plan.item(scenario, self._detector.sha256)
        player = self.player(scenario.name)
        try:
            with closing(player):
                played = self._play(scenario, player)
        except (HearingAidError, OSError) as error:
            return self.invalid(self.with_takes(item, player), error)
        item, limits = self.with_takes(item, player), self.plan.limits(scenario)
        with_figures = {take.recording: take for take in played}
        item = item.model_copy(
            update={"takes": tuple(with_figures.get(take.recording, take) for take in item.takes)}
        )
        return judge_scenario(item, self.plan.baselines, limits, len(self.plan.suite), self._run_folder)

    def run_detector(self, frozen_set: Path) -> ItemRecord:
        limits = self.plan.aid.limits
        try:
            model = score_detector(self._detector, frozen_set)
        except HearingAidError as error:
            return self.invalid(DETECTOR, error)
        self._link.set_model(model)
        item = judge_detector(model, self.plan.baselines, limits, self._run_folder)
        return item.model_copy(update={"limits": limits.model_dump(mode="json")})

    def with_takes(self, item: ItemRecord, player: Player) -> ItemRecord:
        rig = player.takes[-1].rig if player.takes else self._rig_session.name
        return item.model_copy(update={"takes": player.takes, "rig": rig})

    def invalid(self, item: ItemRecord, error: Exception) -> ItemRecord:
        why = str(error)
        if isinstance(error, OSError):
            why = f"[disk] A file could not be written or read ({error}). Check that the disk is not full."
        return item.model_copy(
            update={"verdict": "invalid", "message": f"validity: {item.name} is invalid.\n  {why}"}
        )

    def close(self) -> None:
        self._rig_session.close()

    def _play(self, scenario: Scenario, player: Player) -> list[TakeRecord]:
        # A replay judges every stored repeat, though the project may by now ask for fewer.
        repeats = max([scenario.repeats, *(take.repeat for take in player.takes)])
        if scenario.procedure is None:
            return player.repeat(scenario.programme(), scenario.movements, repeats)
        ears = Ears(self.plan.aid.audiograms, resonant=not self.plan.simulated)
        sessions = (Session(player, repeat) for repeat in range(1, repeats + 1))
        return [run_procedure(scenario, session, ears, self._load_preference) for session in sessions]
