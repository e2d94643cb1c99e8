"""Redoing baselines from their audio, after a change of detector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.measures import measure
from hearing_aid.baselines.audio import baseline_audio
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.detector import judge_detector, score_detector
from hearing_aid.project.config import Aid
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.baselines import Baseline, BaselineStore, Decision
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.take import Take


@dataclass(frozen=True)
class Rescored:
    store: BaselineStore
    before: Baseline
    after: Baseline | None
    problem: str = ""
    """Why it was left as it was."""


@dataclass(frozen=True)
class Rescoring:
    store: BaselineStore
    aid: Aid
    scenarios: Sequence[Scenario]
    detector: Detector
    decision: Decision

    def qualify(self, frozen_set: Path, *, failed_too: bool = False) -> None:
        """Score the detector and store that. One that hears less would make every later run look clean."""
        self.store.read_all()  # Raises if there is nothing to rescore.
        model = score_detector(self.detector, frozen_set)
        item = judge_detector(model, self.store, self.aid.limits)
        if item.verdict == "failed" and not failed_too:
            raise HearingAidError(
                f"{item.message}\nNothing was rescored. To use it even so, add --accept-failed."
            )
        if (baseline := self.store.read_detector()) and baseline.model != model:
            self.store.write_detector(baseline.changed("rescored", self.decision, model=model))

    def run(self) -> Iterator[Rescored]:
        """Rewrite each rolling and release baseline that another detector scored."""
        for store in (self.store, self.store.release):
            for before in store.read_all(missing_ok=True):
                if before.conditions.model_sha256 == self.detector.sha256:
                    continue
                try:
                    after = self._rescored(before)
                except HearingAidError as error:
                    yield Rescored(store, before, None, str(error))
                else:
                    store.write(after)
                    yield Rescored(store, before, after)

    def _rescored(self, baseline: Baseline) -> Baseline:
        if any(measures.figures for take in baseline.takes for measures in take.measures.values()):
            raise HearingAidError("A bench procedure is steered by the detector. Run it and accept it again.")
        audio = baseline_audio(baseline, self.store, self.aid, self.scenarios)
        takes = tuple(self._scored(record, take) for record, take in zip(baseline.takes, audio, strict=True))
        conditions = baseline.conditions.model_copy(update={"model_sha256": self.detector.sha256})
        return baseline.changed("rescored", self.decision, takes=takes, conditions=conditions)

    def _scored(self, record: TakeRecord, take: Take) -> TakeRecord:
        events = tuple(self.detector.detect(take.recording, take.stimulus))
        measures = measure(take, record.alignment, events, self.aid.audiograms)
        for ear, old in record.measures.items():
            # Intelligibility owes nothing to the detector.
            kept = old.model_dump(include={"intelligibility", "band_intelligibility"})
            measures[ear] = measures[ear].model_copy(update=kept)
        return record.model_copy(update={"events": events, "measures": measures})
