"""`hearing-aid baseline`: accept, show, pin, retire and rescore."""

import getpass
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearing_aid.errors import HearingAidError
from hearing_aid.programs import someone_can_answer

if TYPE_CHECKING:
    from hearing_aid.project.config import Project
    from hearing_aid.records.baseline_store import BaselineStore
    from hearing_aid.records.quantities import Quantity
    from hearing_aid.records.run import TakeRecord
    from hearing_aid.runs.plan import Plan

app = typer.Typer(
    name="baseline", help="Accept, show, pin, retire and rescore baselines.", no_args_is_help=True
)


STEADY_TAKES = 12


def _not_blank(text: str) -> str:
    if not text.strip():
        raise typer.BadParameter("must not be empty")
    return text.strip()


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError) as error:
        raise HearingAidError("Your login has no name. Say who decides with --by.") from error


AidName = Annotated[str, typer.Argument(metavar="AID", help="An aid of hearing-aid.toml.")]
Rig = Annotated[str | None, typer.Option(help="A rig of the group meant, where there are several groups.")]
Reason = Annotated[str, typer.Option(help="Why. It is kept in the history.", callback=_not_blank)]
By = Annotated[
    str,
    typer.Option(default_factory=_login, show_default="your login", help="Who decides.", callback=_not_blank),
]
Scenarios = Annotated[list[str] | None, typer.Option("--scenario", help="Only this one. May be repeated.")]
AcceptFailed = Annotated[bool, typer.Option("--accept-failed", help="Go ahead even if a gate failed.")]


@app.command()
def accept(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, all of one firmware.")],
    reason: Reason,
    by: By,
    scenarios: Scenarios = None,
    new: Annotated[bool, typer.Option("--new", help="Only scenarios that have no baseline yet.")] = False,
    accept_failed: AcceptFailed = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the difference and change nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Only a terminal is asked.")] = False,
) -> None:
    """Make the valid takes of stored runs the baseline, after showing the difference."""
    from hearing_aid.baselines import accept as accepting
    from hearing_aid.project.config import find_config, load_project
    from hearing_aid.project.scenario_files import load_scenarios
    from hearing_aid.records.baselines import Approval
    from hearing_aid.runs.kept_audio import with_the_builds_audio
    from hearing_aid_scenarios import BUILT_IN

    project = load_project(find_config([Path(), *runs]))
    proposal = accepting.propose(project, runs, scenarios or (), new=new)
    store = proposal.store
    simulated = "SIMULATED. " if proposal.runs[0].simulated else ""
    typer.echo(f"{simulated}Firmware {proposal.firmware} as the baseline of {store.aid} on {store.group}:")
    _print_changes(
        proposal.runs[0].quantities,
        [(one.item.name, one.note, one.before, one.after) for one in proposal.candidates],
    )
    for warning in proposal.warnings():
        typer.echo(warning)
    if proposal.with_detector:
        typer.echo(f"detector: {proposal.runs[0].model.name}, MCC {proposal.runs[0].model.mcc:.3f}")
    for name in proposal.left_out:
        typer.echo(f"{name}: left out, since it has no valid takes")
    for name, gates in proposal.failures.items():
        typer.echo(f"{name}: FAILED on {gates}")
    if any(len(one.after) < STEADY_TAKES and one.conditions.movements for one in proposal.candidates):
        typer.echo(
            f"Tip: {STEADY_TAKES} takes or more give steadier limits. Accept several runs in one command."
        )
    if dry_run:
        return
    if someone_can_answer() and not yes and (accept_failed or not proposal.failures):
        typer.confirm("Accept?", abort=True)
    with tempfile.TemporaryDirectory() as scratch:
        if proposal.runs[0].build:
            proposal = with_the_builds_audio(
                proposal, load_scenarios(project, BUILT_IN), project, Path(scratch)
            )
        accepting.accept(proposal, Approval(by=by, reason=reason), failed_too=accept_failed)
    typer.echo(f"Accepted. Commit {store.home}; the audio is in {store.audio_folder}.")


@app.command()
def show(
    aid: Annotated[str | None, typer.Argument(help="An aid of hearing-aid.toml. Default: all.")] = None,
    scenarios: Scenarios = None,
    rig: Rig = None,
) -> None:
    """Show what baselines hold, and their history."""
    from hearing_aid.project.config import load_project
    from hearing_aid.runs.measure_table import load_measures

    project = load_project()
    quantities = [one for measure in load_measures(project.root).values() for one in measure.quantities]
    names = [aid] if aid else project.settings.aids
    stores = list(dict.fromkeys(_store(project, name, rig) for name in names))
    for store in [one for one in stores if one.home.is_dir()] or stores[:1]:
        _show(store, scenarios or (), quantities)


@app.command()
def pin(aid: AidName, reason: Reason, by: By, scenarios: Scenarios = None, rig: Rig = None) -> None:
    """Pin today's baseline as the release. Runs are then compared with both, which exposes slow creep."""
    from hearing_aid.baselines import upkeep
    from hearing_aid.project.config import load_project
    from hearing_aid.records.baselines import Approval

    store = _store(load_project(), aid, rig)
    pinned = upkeep.pin(store, Approval(by=by, reason=reason), scenarios or ())
    typer.echo(f"Pinned {len(pinned)} scenarios. Commit {store.home}.")


@app.command()
def retire(aid: AidName, reason: Reason, by: By, scenarios: Scenarios = None, rig: Rig = None) -> None:
    """Record why scenarios or fittings have left the suite. Until then, no run is complete without them."""
    from hearing_aid.baselines import upkeep
    from hearing_aid.records.baselines import Approval

    plan = _plan(aid, rig)
    cases = {case.name for case in plan.cases}
    gone = [one.scenario for one in plan.outside_suite if one.in_suite or one.scenario not in cases]
    chosen = [name for name in gone if not scenarios or {name, name.partition("[")[0]} & set(scenarios)]
    upkeep.retire(plan.baselines, chosen, Approval(by=by, reason=reason))
    typer.echo(f"Retired {', '.join(chosen)}. Commit {plan.baselines.home}.")


@app.command()
def rescore(
    aid: AidName, reason: Reason, by: By, rig: Rig = None, accept_failed: AcceptFailed = False
) -> None:
    """Redo a baseline from its audio, after a change of detector or a new or changed measure."""
    from rich.progress import track

    from hearing_aid.records.baselines import Approval
    from hearing_aid.runs.rescore import Rescoring
    from hearing_aid_models.loading import load_detector
    from hearing_aid_scenarios import FROZEN_SET

    plan = _plan(aid, rig)
    job = Rescoring(plan, load_detector(plan.project.model), Approval(by=by, reason=reason))
    detector = job.qualified(plan.project.frozen_set or FROZEN_SET, failed_too=accept_failed)
    results = list(track(job.results(), "Rescoring", transient=True))
    job.write(results, detector)
    done = [
        (one.before.scenario, one.store.line, one.before.takes, one.after.takes)
        for one in results
        if one.after
    ]
    _print_changes([one for measure in plan.measures.values() for one in measure.quantities], done)
    typer.echo(f"Rescored {len(done)} baselines." if results else "The baseline is already up to date.")
    left = [one for one in results if not one.after]
    told = "\n".join(f"  {one.before.scenario} ({one.store.line}): {one.problem}" for one in left)
    if any(one.before.in_suite for one in left):
        raise HearingAidError(f"These were not rescored:\n{told}")
    if left:
        typer.echo(f"These opt-in scenarios were not rescored, and have no baseline until you act:\n{told}")


def _store(project: Project, aid: str, rig: str | None) -> BaselineStore:
    return project.baselines(project.aid(aid), project.group(project.choose_rigs([rig] if rig else [])[0]))


def _plan(aid: str, rig: str | None) -> Plan:
    from hearing_aid.project.config import load_project
    from hearing_aid.project.scenario_files import load_scenarios
    from hearing_aid.runs.plan import Plan
    from hearing_aid_scenarios import BUILT_IN

    project = load_project()
    rigs = project.choose_rigs([rig] if rig else [])
    return Plan(project, project.aid(aid), load_scenarios(project, BUILT_IN), rigs, seed=0)


def _show(store: BaselineStore, scenarios: Sequence[str], quantities: Sequence[Quantity]) -> None:
    from hearing_aid.baselines.summary import history
    from hearing_aid.files.toml import suggestion

    rolling, detector = store.read_all(), store.read_detector()
    for name in set(scenarios) - (known := {one.scenario for one in rolling}):
        raise HearingAidError(f"The baseline has no scenario `{name}`. {suggestion(name, known)}")
    for line, baselines in (("rolling", rolling), ("release", store.release.read_all(missing_ok=True))):
        if not (shown := [one for one in baselines if not scenarios or one.scenario in scenarios]):
            continue
        simulated = "SIMULATED. " if shown[0].conditions.simulated else ""
        typer.echo(f"{simulated}The {line} baseline of {store.aid} on {store.group}:")
        _print_changes(quantities, [(one.scenario, one.accepted.firmware, (), one.takes) for one in shown])
        typer.echo("\n".join(history(shown)) + "\n")
    if detector:
        typer.echo(
            f"Detector: {detector.model.name}, MCC {detector.model.mcc} on {detector.model.qualified_on}"
        )


def _print_changes(
    quantities: Sequence[Quantity],
    cases: Sequence[tuple[str, str, Sequence[TakeRecord], Sequence[TakeRecord]]],
) -> None:
    """Each case has its name, a note, and its takes before and after."""
    from hearing_aid.baselines.summary import changes

    if cases:
        typer.echo("Figures are means over the takes, left / right.")
    for name, note, before, after in cases:
        typer.echo(f"{name} ({note})" if note else name)
        for heading, old, new in changes(quantities, before, after):
            typer.echo(f"    {heading:44} {new if old in ('', new) else f'{old}  >  {new}'}")
