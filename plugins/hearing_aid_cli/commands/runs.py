"""Commands that make a new run from stored ones."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

Config = Annotated[Path | None, typer.Option(help="The project. By default the nearest hearing-aid.toml.")]


@app.command()
def merge(
    shards: Annotated[list[Path], typer.Argument(help="Run folders made with --hearing-aid-shard.")],
    out: Annotated[Path, typer.Option(help="The new run's folder.")],
    config: Config = None,
    junitxml: Annotated[
        Path | None, typer.Option(help="Also write the run's junit.xml to this file.")
    ] = None,
) -> None:
    """Join shards into one run. Exits non-zero unless that run is complete and passed."""
    from hearing_aid.project.config import load_project
    from hearing_aid.project.scenario_files import load_scenarios
    from hearing_aid.records.folder import folder_of
    from hearing_aid.runs.merge import merge as merge_shards
    from hearing_aid.runs.summary import summary_lines
    from hearing_aid_reports.junit import JUNIT_NAME, write_junit
    from hearing_aid_reports.run_report import write_run_report
    from hearing_aid_scenarios import BUILT_IN

    project = load_project(config)
    run = merge_shards([*map(folder_of, shards)], out, project, load_scenarios(project, BUILT_IN))
    for path in filter(None, (out / JUNIT_NAME, junitxml)):
        write_junit(run, out.resolve(), path)
    if run.simulated:
        typer.echo("SIMULATED: no hearing aid and no sound card took part in this run.")
    for item in run.items:
        if item.verdict != "passed":
            typer.echo(item.message)
    for line, _ in summary_lines(run):
        typer.echo(line)
    typer.echo(f"Report: {write_run_report(out).resolve()}")
    raise typer.Exit(0 if run.verdict == "passed" else 1)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def replay(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="The stored run.")],
    out: Annotated[Path | None, typer.Option(help="The new run's folder. By default under results/.")] = None,
    config: Config = None,
) -> None:
    """Judge a stored run again, with the project's limits, baselines and model, and no rig.

    Further arguments, such as -k or --junitxml, go to pytest.
    """
    import pytest

    from hearing_aid.records.folder import read_run

    options = {"": read_run(run).aid, "-replay": run, "-results": out, "-config": config}
    arguments = [f"--hearing-aid{suffix}={value}" for suffix, value in options.items() if value]
    raise typer.Exit(int(pytest.main([*arguments, *context.args])))
