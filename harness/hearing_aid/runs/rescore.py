"""Redoes baselines from their audio, after a change of detector, of a measure or of the simulator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from hearing_aid.analysis.detection import Detector
from hearing_aid.analysis.take_records import analysed
from hearing_aid.baselines.audio import baseline_takes
from hearing_aid.baselines.self_test import studied
from hearing_aid.errors import HearingAidError
from hearing_aid.gates.comparable import CONDITIONS, RESCORABLE, differences
from hearing_aid.gates.detector import judge_detector, score_detector
from hearing_aid.project.scenario import Case
from hearing_aid.records.baseline_store import BaselineStore
from hearing_aid.records.baselines import Approval, Baseline, DetectorBaseline
from hearing_aid.records.folder import read_take
from hearing_aid.records.quantities import Readings
from hearing_aid.records.run import TakeRecord
from hearing_aid.records.seeds import take_seed
from hearing_aid.records.take import Take
from hearing_aid.runs.plan import Plan


@dataclass(frozen=True)
class Rescored:
    store: BaselineStore
    before: Baseline
    after: Baseline | None
    problem: str = ""
    """Why it was left as it was."""


@dataclass(frozen=True)
class Rescoring:
    plan: Plan
    detector: Detector
    approval: Approval

    def qualified(self, frozen_set: Path, *, failed_too: bool = False) -> DetectorBaseline | None:
        """Return the detector's new baseline, if any. One that hears less would hide faults."""
        store = self.plan.baselines
        store.read_all()  # This raises an error if there is nothing to rescore.
        model = score_detector(self.detector, frozen_set)
        item = judge_detector(model, store, self.plan.aid.limits)
        if item.verdict == "failed" and not failed_too:
            raise HearingAidError(
                f"{item.message}\nNothing was rescored. To use it even so, add --accept-failed."
            )
        baseline = store.read_detector()
        changed = baseline and baseline.model != model
        return baseline.changed("rescored", self.approval, model=model) if baseline and changed else None

    def results(self) -> Iterator[Rescored]:
        """Yield each rolling and release baseline that is out of date, with what it would become."""
        for store in (self.plan.baselines, self.plan.baselines.release):
            for case in self.plan.cases:
                if before := store.read(case.name):
                    try:
                        if after := self._rescored(before, case):
                            yield Rescored(store, before, after)
                    except HearingAidError as error:
                        yield Rescored(store, before, None, str(error))

    def write(self, results: Sequence[Rescored], detector: DetectorBaseline | None) -> None:
        store = self.plan.baselines
        files: dict[Path, Baseline] = {}
        for line in (store, store.release):
            baselines = [one.after for one in results if one.after and one.store == line]
            measures = self.plan.measure_records.values()
            files |= {line.path(one.scenario): one for one in studied(baselines, measures)}
        store.write({**files, **({store.detector_path: detector} if detector else {})})

    def _rescored(self, baseline: Baseline, case: Case) -> Baseline | None:
        item = self.plan.item(case, self.detector.sha256)
        assert item.conditions
        changed = differences(item.conditions, baseline.conditions)
        stale = [name for name, version in item.measures.items() if baseline.measures.get(name) != version]
        if RESCORABLE.isdisjoint(changed) and not stale:
            return None
        if others := [CONDITIONS[key] for key in changed if key not in RESCORABLE]:
            raise HearingAidError(f"It differs from the project in {' and '.join(others)}. Accept a new run.")
        measures = self.plan.measures_of(case.scenario)
        if any(one.read is None and (changed or one.name in stale) for one in measures):
            raise HearingAidError("A bench procedure is steered by the detector. Run it and accept it again.")
        baseline, audio = self._audio(baseline, case, new_acoustics="acoustics" in changed)
        speech = case.scenario.programme().speech
        known = {"latency_s": 0} if baseline.conditions.simulated else {}  # Version 1 did not store it.
        takes = [
            _over(old, analysed(old, take, self.detector, case.fitting, measures, speech, known_valid=True))
            for old, take in zip((one.model_copy(update=known) for one in baseline.takes), audio, strict=True)
        ]
        # A measure that the project has dropped stays listed, since only a person may accept its loss.
        versions = dict.fromkeys(baseline.measures, 0) if changed else baseline.measures
        fields = {"takes": tuple(takes), "conditions": item.conditions, "measures": versions | item.measures}
        return baseline.changed("rescored", self.approval, **fields)

    def _audio(
        self, baseline: Baseline, case: Case, *, new_acoustics: bool
    ) -> tuple[Baseline, Iterator[Take]]:
        store = self.plan.baselines
        if not new_acoustics and all(store.has_audio(take.recording) for take in baseline.takes):
            return baseline, (read_take(store.audio_folder, take) for take in baseline.takes)
        if baseline.simulated_aid is None:
            lack = "The simulated acoustics have changed" if new_acoustics else "Its audio is missing"
            remedy = "" if baseline.conditions.simulated else f"Restore {store.audio_folder}, or: "
            raise HearingAidError(f"{lack}. {remedy}Run the accepted firmware again, and accept that.")
        baseline = _reseeded(baseline) if new_acoustics else baseline
        return baseline, baseline_takes(baseline, case, self.plan.project, self.plan.rigs[0])


def _over(old: TakeRecord, new: TakeRecord) -> TakeRecord:
    """Return the new record, with the old readings that no measure gave again, such as a procedure's."""
    if new.problems:
        raise HearingAidError(f"{new.problems[0].message} Accept a new run.")
    return new.model_copy(
        update={"measures": {ear: Readings(old.measures[ear] | one) for ear, one in new.measures.items()}}
    )


def _reseeded(baseline: Baseline) -> Baseline:
    """Other acoustics give other audio. Each of the accepted runs becomes a night of its own in them."""
    nights = accumulate(int(take.repeat == 1) for take in baseline.takes)
    takes = tuple(
        take.model_copy(
            update={
                "seed": take_seed(night, baseline.scenario, take.repeat),
                "recording": None,
                "reference": None,
            }
        )
        for night, take in zip(nights, baseline.takes, strict=True)
    )
    return baseline.model_copy(update={"takes": takes})
