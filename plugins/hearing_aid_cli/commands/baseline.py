"""`hearing-aid baseline`: accept, show, pin and rescore."""

import getpass
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearing_aid.errors import HearingAidError

if TYPE_CHECKING:
    from hearing_aid.project.config import Project
    from hearing_aid.records.baselines import BaselineStore

app = typer.Typer(name="baseline", help="Accept, show, pin and rescore baselines.", no_args_is_help=True)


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
    accept_failed: AcceptFailed = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the difference and change nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask. Only a terminal is asked.")] = False,
) -> None:
    """Make the valid takes of stored runs the baseline, after showing the difference."""
    from hearing_aid.baselines import accept as accepting
    from hearing_aid.baselines.summary import COLUMNS, difference
    from hearing_aid.project.config import find_config, load_project
    from hearing_aid.records.baselines import Decision

    proposal = accepting.propose(load_project(find_config([Path(), *runs])), runs, scenarios or ())
    store = proposal.store
    simulated = "SIMULATED. " if proposal.runs[0].simulated else ""
    typer.echo(f"{simulated}Firmware {proposal.firmware} as the baseline of {store.aid} on {store.group}:")
    _print_table(
        ("scenario", *COLUMNS, "note"),
        [(one.scenario, *difference(one.before, one.after), one.note) for one in proposal.candidates],
    )
    if proposal.with_detector:
        typer.echo(f"detector: {proposal.runs[0].model.name}, MCC {proposal.runs[0].model.mcc:.3f}")
    for name in proposal.left_out:
        typer.echo(f"{name}: left out, since it is invalid")
    for name, gates in proposal.failures.items():
        typer.echo(f"{name}: FAILED on {gates}")
    if any(len(one.after) < STEADY_TAKES and one.conditions.movements for one in proposal.candidates):
        typer.echo(
            f"Tip: {STEADY_TAKES} takes or more give steadier limits. Accept several runs in one command."
        )
    if dry_run:
        return
    if sys.stdin.isatty() and not yes and (accept_failed or not proposal.failures):
        typer.confirm("Accept?", abort=True)
    accepting.accept(proposal, Decision(by=by, reason=reason), failed_too=accept_failed)
    typer.echo(f"Accepted. Commit {store.home}; the audio is in {store.audio_folder}.")


@app.command()
def show(
    aid: Annotated[str | None, typer.Argument(help="An aid of hearing-aid.toml. Default: all.")] = None,
    scenarios: Scenarios = None,
    rig: Rig = None,
) -> None:
    """Show what baselines hold, and their history."""
    from hearing_aid.project.config import load_project

    project = load_project()
    names = [aid] if aid else project.settings.aids
    stores = list(dict.fromkeys(_store(project, name, rig) for name in names))
    for store in [one for one in stores if one.home.is_dir()] or stores[:1]:
        _show(store, scenarios or ())


@app.command()
def pin(aid: AidName, reason: Reason, by: By, rig: Rig = None) -> None:
    """Pin today's baseline as the release. Runs are then compared with both, which exposes slow creep."""
    from hearing_aid.baselines import accept as accepting
    from hearing_aid.project.config import load_project
    from hearing_aid.records.baselines import Decision

    store = _store(load_project(), aid, rig)
    pinned = accepting.pin(store, Decision(by=by, reason=reason))
    typer.echo(f"Pinned {len(pinned)} scenarios. Commit {store.home}.")


@app.command()
def rescore(
    aid: AidName, reason: Reason, by: By, rig: Rig = None, accept_failed: AcceptFailed = False
) -> None:
    """Redo a baseline from its audio with the project's detector, after a change of model."""
    from rich.progress import track

    from hearing_aid.baselines.rescore import Rescoring
    from hearing_aid.baselines.summary import COLUMNS, difference
    from hearing_aid.project.config import load_project
    from hearing_aid.project.scenario_files import load_scenarios
    from hearing_aid.records.baselines import Decision
    from hearing_aid_models.loading import load_detector
    from hearing_aid_scenarios import BUILT_IN, FROZEN_SET

    project = load_project()
    store, scenarios = _store(project, aid, rig), load_scenarios(project, BUILT_IN)
    job = Rescoring(
        store, project.aid(aid), scenarios, load_detector(project.model), Decision(by=by, reason=reason)
    )
    job.qualify(project.frozen_set or FROZEN_SET, failed_too=accept_failed)
    results = list(track(job.run(), "Rescoring", transient=True))
    rows = [
        (one.before.scenario, one.store.line, *difference(one.before.takes, one.after.takes))
        for one in results
        if one.after
    ]
    _print_table(("scenario", "baseline", *COLUMNS), rows)
    typer.echo(f"Rescored {len(rows)} baselines." if results else "The baseline already has this detector.")
    if problems := [
        f"  {one.before.scenario} ({one.store.line}): {one.problem}" for one in results if not one.after
    ]:
        raise HearingAidError("\n".join(["These were not rescored:", *problems]))


def _store(project: "Project", aid: str, rig: str | None) -> "BaselineStore":
    return project.baselines(project.aid(aid), project.group(project.choose_rigs([rig] if rig else [])[0]))


def _show(store: "BaselineStore", scenarios: Sequence[str]) -> None:
    from hearing_aid.baselines.summary import COLUMNS, history, summary
    from hearing_aid.files.toml import suggestion

    rolling, detector = store.read_all(), store.read_detector()
    for name in set(scenarios) - (known := {one.scenario for one in rolling}):
        raise HearingAidError(f"The baseline has no scenario `{name}`. {suggestion(name, known)}")
    for line, baselines in (("rolling", rolling), ("release", store.release.read_all(missing_ok=True))):
        if not (shown := [one for one in baselines if not scenarios or one.scenario in scenarios]):
            continue
        simulated = "SIMULATED. " if shown[0].conditions.simulated else ""
        typer.echo(f"{simulated}The {line} baseline of {store.aid} on {store.group}:")
        rows = [(one.scenario, one.accepted.firmware, *summary(one.takes)) for one in shown]
        _print_table(("scenario", "firmware", *COLUMNS), rows)
        typer.echo("\n".join(history(shown)) + "\n")
    if detector:
        typer.echo(
            f"Detector: {detector.model.name}, MCC {detector.model.mcc} on {detector.model.qualified_on}"
        )


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), box=None)
    for row in rows:
        table.add_row(*row)
    if table.row_count:
        Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(
            table
        )
