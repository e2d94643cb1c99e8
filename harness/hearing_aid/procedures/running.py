"""One repeat of a procedure. It ends with an ordinary take of the scenario, which carries the figures."""

from contextlib import suppress

from hearing_aid.errors import HearingAidError
from hearing_aid.procedures.entrainment import entrainment
from hearing_aid.procedures.figures import Figures
from hearing_aid.procedures.recovery import recovery_times
from hearing_aid.procedures.session import Session
from hearing_aid.procedures.stable_gain import stable_gains
from hearing_aid.procedures.volume import Ears, LoadPreference, corrections_left, listenings, volume_errors
from hearing_aid.project import procedures as settings
from hearing_aid.project.scenario import Scenario
from hearing_aid.records.run import TakeRecord


def run_procedure(scenario: Scenario, session: Session, ears: Ears, load: LoadPreference) -> TakeRecord:
    try:
        found = _steps(scenario, session, ears, load)
        take = session.play(scenario.programme(), scenario.movements)
    except BaseException:
        with suppress(HearingAidError):  # The first error is the one to tell.
            session.abandon()
        raise
    match scenario.procedure:
        case settings.Recovery():
            found = recovery_times(take)
        case settings.Entrainment():
            found = entrainment(take, session.audio(take))
    measures = {ear: old.model_copy(update={"figures": found[ear]}) for ear, old in take.measures.items()}
    return take.model_copy(update={"measures": measures})


def _steps(scenario: Scenario, session: Session, ears: Ears, load: LoadPreference) -> Figures:
    match procedure := scenario.procedure:
        case settings.StableGain():
            return stable_gains(session, procedure, scenario.programme())
        case settings.SelfLearning():
            return corrections_left(session, listenings(scenario, procedure), ears, procedure)
        case settings.Volume():
            return volume_errors(session, listenings(scenario, procedure), ears, load(procedure.model))
    return {}
