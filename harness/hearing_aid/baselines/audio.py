"""Makes simulated takes again from their seeds, since their audio is seldom kept."""

from collections.abc import Iterator, Sequence

from hearing_aid.errors import HearingAidError
from hearing_aid.project.config import Project
from hearing_aid.project.rigs import AidSetup
from hearing_aid.project.scenario import Case
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.run import Conditions, ItemRecord, RunRecord, TakeRecord
from hearing_aid.records.take import Take
from hearing_aid.rigs.rig import open_rig
from hearing_aid.simulator.builds import build_sha256
from hearing_aid.simulator.surroundings import acoustics_sha256


def baseline_takes(baseline: Baseline, case: Case, project: Project, rig: str) -> Iterator[Take]:
    """Yield each take in turn, made by the built-in model as it was accepted, and not by today's profile."""
    setup = AidSetup.model_validate({"simulated": baseline.simulated_aid})
    return _simulated(baseline.takes, setup, case, project, rig)


def run_takes(run: RunRecord, item: ItemRecord, case: Case | None, project: Project) -> Iterator[Take]:
    """Yield each take of a run's item in turn. Raise an error if the project can no longer make them."""
    rig, setup = item.rig or "", project.aid(run.aid).profile
    build = setup.build and (build_sha256(setup.build, project.root), setup.build.model_dump(mode="json"))
    builds = [(one.identity.build_sha256, run.build) for one in run.rigs if one.identity and run.build]
    same = {
        "the scenario or the fitting": case and item.conditions and _is_played_alike(case, item.conditions),
        "the acoustics": acoustics_sha256(project.rig(rig).acoustics, project.root) == run.acoustics,
        "the build": all(one == build for one in builds),
    }
    if changed := [what for what, equal in same.items() if not equal]:
        raise HearingAidError(
            f"The run did not keep the audio of {item.name}, and {changed[0]} has changed since. Undo the "
            "change, or start a new run. `keep_simulated_audio = true` makes runs keep all audio."
        )
    assert case
    model = AidSetup.model_validate({"simulated": run.simulated_aid})
    return _simulated(item.takes, setup if run.build else model, case, project, rig)


def _is_played_alike(case: Case, then: Conditions) -> bool:
    scenario = case.scenario
    now = scenario.stimulus_sha256(), scenario.level_db_spl, scenario.movements, case.fitting.summary
    return now == (then.stimulus_sha256, then.level_db_spl, then.movements, then.fitting)


def _simulated(
    takes: Sequence[TakeRecord], setup: AidSetup, case: Case, project: Project, rig_name: str
) -> Iterator[Take]:
    programme = case.scenario.programme()
    with open_rig(rig_name, project.rig(rig_name), setup, case.fitting, project.root) as rig:
        for take in takes:
            if take.repeat == 1:  # Another run begins here.
                rig.prepare(case.fitting)
            if programme.restart_first:
                rig.restart_aids()
            actions = () if take.unserved else programme.actions
            yield rig.play(programme.audio, programme.movements, take.seed, actions)
