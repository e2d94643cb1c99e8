"""Puts a take of the baseline beside a run's own, so that the report can play both."""

from pathlib import Path

from hearing_aid.baselines.audio import baseline_takes
from hearing_aid.errors import HearingAidError
from hearing_aid.records.folder import read_take, safe_name, store_audio
from hearing_aid.records.run import ItemRecord
from hearing_aid.runs.plan import Plan


def with_baseline_audio(item: ItemRecord, plan: Plan, run_folder: Path) -> ItemRecord:
    """Audio that is not in the store is simulated again, but only for a failure."""
    store = plan.baselines
    baseline = store.read(item.name) if item.baseline else None
    if not (item.baseline and baseline) or (plan.simulated and item.verdict != "failed"):
        return item
    try:
        if store.has_audio(baseline.takes[0].recording):
            take = read_take(store.audio_folder, baseline.takes[0])
        elif baseline.simulated_aid is not None and plan.rigs:
            case = next(case for case in plan.cases if case.name == item.name)
            take = next(baseline_takes(baseline, case, plan.project, plan.rigs[0]))
        else:
            return item
    except HearingAidError:  # No verdict rests on this audio.
        return item
    first, *others = item.baseline.takes
    recording = store_audio(run_folder, f"baseline/{safe_name(item.name)}", take.recording)
    first = first.model_copy(update={"recording": recording, "channels": dict(take.channels)})
    return item.model_copy(update={"baseline": item.baseline.model_copy(update={"takes": (first, *others)})})
