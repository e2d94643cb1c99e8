"""Makes a simulated baseline's takes again, from their seeds."""

from collections.abc import Iterator

from hearing_aid.project.config import Project
from hearing_aid.project.rigs import AidSetup
from hearing_aid.project.scenario import Case
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.take import Take
from hearing_aid.rigs.rig import open_rig


def can_simulate(baseline: Baseline) -> bool:
    """Only the built-in model is stored with a baseline. A build has changed since, as a rule."""
    return baseline.simulated_aid is not None


def simulated_takes(baseline: Baseline, case: Case, project: Project, rig_name: str) -> Iterator[Take]:
    """Yield each take in turn, made by the aid that was accepted and not by today's profile."""
    setup = AidSetup.model_validate({"simulated": baseline.simulated_aid})
    programme = case.scenario.programme()
    with open_rig(rig_name, project.rig(rig_name), setup, case.fitting, project.root) as rig:
        for take in baseline.takes:
            if take.repeat == 1:  # Another run begins here.
                rig.prepare(case.fitting)
            yield rig.play(programme.audio, programme.movements, take.seed, programme.actions)
