"""`hearing-aid hunt`."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearing_aid_cli.cores import one_thread_per_process

if TYPE_CHECKING:
    from hearing_aid.hunt.search import Finding
    from hearing_aid.runs.plan import Plan

app = typer.Typer()


@app.command()
def hunt(
    aid: Annotated[str, typer.Argument(help="The aid with the new build.")],
    against: Annotated[
        str | None, typer.Option(help="The aid with the old build. By default, the new one's `baseline`.")
    ] = None,
    minutes: Annotated[float, typer.Option(min=0.01, max=24 * 60, help="About how long it may take.")] = 2,
    seed: Annotated[int | None, typer.Option(min=0, help="By default a new one.")] = None,
    out: Annotated[Path | None, typer.Option(help="For what it finds. By default, hunts/.")] = None,
    rig: Annotated[str | None, typer.Option(help="By default, the first simulated rig.")] = None,
    config: Annotated[Path | None, typer.Option(help="By default the nearest hearing-aid.toml.")] = None,
) -> None:
    """Search for a case in which a new build is worse than the old one. Exits with 1 if it finds one."""
    one_thread_per_process()

    from hearing_aid.hunt import search
    from hearing_aid.project.config import load_project
    from hearing_aid.project.scenario_files import load_scenarios
    from hearing_aid.runs.plan import Plan
    from hearing_aid_models.loading import load_detector
    from hearing_aid_scenarios import BUILT_IN

    project = load_project(config)
    simulated = [name for name, one in project.settings.rigs.items() if one.simulated]
    rigs, scenarios = project.choose_rigs([rig] if rig else simulated[:1]), load_scenarios(project, BUILT_IN)
    seed = secrets.randbelow(2**31) if seed is None else seed
    names = against or project.aid(aid).baseline, aid
    old, new = (Plan(project, project.aid(name), scenarios, rigs, seed) for name in names)
    typer.echo(f"SIMULATED hunt in {aid} against {old.aid.name}, with seed {seed}, for {minutes:g} min.")
    folder = (out or project.root / "hunts").absolute()
    outcome = search.hunt(old, new, load_detector(project.model), folder, 60 * minutes)
    typer.echo(
        f"Compared {outcome.compared} cases. {outcome.left_out} more were too loud for the rig, "
        f"or {old.aid.name} would not pass them."
    )
    if outcome.finding:
        _tell(outcome.finding, old, new)
        raise typer.Exit(1)
    doubt = f" {outcome.unproven} looked worse, but were not proven." if outcome.unproven else ""
    typer.echo(f"Found nothing.{doubt} A longer hunt, or another seed, tries more cases.")


def _tell(finding: Finding, old: Plan, new: Plan) -> None:
    from hearing_aid.hunt.proof import NIGHTS
    from hearing_aid.runs.plan import shell_line
    from hearing_aid_reports.run_report import write_run_report

    root, file, item = new.project.root, finding.scenario_file, finding.item
    entry = (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()
    results = f"{new.project.settings.results}/{file.stem}"
    # A rerun's seed is left out, so that the baseline and the run are different nights.
    old_run, new_run = (
        [word for word in plan.rerun(item) if not word.startswith("--hearing-aid-seed")]
        for plan in (old, new)
    )
    commands = [
        [*old_run, f"--hearing-aid-results={results}"],
        ["hearing-aid", "baseline", "accept", results, "--reason", "Found by a hunt"],
        new_run,
    ]
    typer.echo(f"FOUND: {finding.candidate}.")
    typer.echo(f"On {NIGHTS} of {NIGHTS} new nights {new.aid.name} was red, and {old.aid.name} was green.")
    for gate in item.gates:
        if gate.outcome == "failed":
            typer.echo(f"  {gate.gate}: {gate.message}")
    typer.echo(f"Listen to both builds: {write_run_report(finding.run_folder)}")
    typer.echo(
        f'To keep it as a test, add "{entry}" to `scenarios` in {new.project.path}. In that folder, run:\n'
    )
    typer.echo("".join(f"    {shell_line(command)}\n" for command in commands))
