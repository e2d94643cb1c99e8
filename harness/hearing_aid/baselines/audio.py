"""A baseline's audio: from the audio store, or made again if it was simulated."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hearing_aid.errors import HearingAidError
from hearing_aid.project.config import Aid
from hearing_aid.project.rigs import RigSettings
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.baselines import Baseline, BaselineStore
from hearing_aid.records.folder import read_take, safe_name, store_audio
from hearing_aid.records.run import ItemRecord
from hearing_aid.records.take import Take
from hearing_aid.rigs.rig import open_rig
from hearing_aid.runs.plan import Plan


def baseline_audio(
    baseline: Baseline, store: BaselineStore, aid: Aid, scenarios: Sequence[Scenario]
) -> Iterator[Take]:
    """Each take in turn. Simulated ones are made by the aid that was accepted, not by today's profile."""
    if baseline.simulated_aid is None or store.has_audio(baseline):
        yield from (read_take(store.audio_folder, take) for take in baseline.takes)
        return
    scenario = next((one for one in scenarios if one.name == baseline.scenario), None)
    now = scenario and (scenario.stimulus_sha256(), scenario.level_db_spl, aid.fitting.summary)
    then = baseline.conditions
    if not scenario or scenario.procedure or now != (then.stimulus_sha256, then.level_db_spl, then.fitting):
        raise HearingAidError("Its scenario or the fitting has changed since. Accept a new run.")
    setup = aid.profile.model_copy(update={"simulated": baseline.simulated_aid})
    programme = scenario.programme().audio
    with open_rig(store.group, RigSettings(simulated=True), setup, aid.fitting, Path()) as rig:
        yield from (rig.play(programme, then.movements, take.seed) for take in baseline.takes)


def with_baseline_audio(item: ItemRecord, plan: Plan, run_folder: Path) -> ItemRecord:
    """Put the baseline's first take in the run folder, for the report. Only a failure has it made again."""
    store = plan.baselines
    baseline = store.read(item.name) if item.baseline else None
    if not (item.baseline and baseline and (item.verdict == "failed" or store.has_audio(baseline))):
        return item
    try:
        take = next(baseline_audio(baseline, store, plan.aid, plan.scenarios))
    except HearingAidError:  # No verdict rests on this audio.
        return item
    first, *others = item.baseline.takes
    heard = {
        "recording": store_audio(run_folder, f"baseline/{safe_name(item.name)}", take.recording),
        "recording_full_scale_pa": take.full_scale_pa,
    }
    used = item.baseline.model_copy(update={"takes": (first.model_copy(update=heard), *others)})
    return item.model_copy(update={"baseline": used})
