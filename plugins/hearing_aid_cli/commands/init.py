"""The command that makes a project."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path(),
    firmware: Annotated[
        bool, typer.Option("--firmware", help="Test a C build: write the header, an example and its build.")
    ] = False,
) -> None:
    """Make a project that runs at once: config, scenarios, simulated aids and baselines."""
    from hearing_aid_scenarios.new_project import copy_demo, copy_firmware

    if firmware:
        copy_firmware(folder)
        commands = ["python firmware/build.py", "pytest --hearing-aid=mine"]
    else:
        copy_demo(folder)
        commands = ["pytest --hearing-aid=v2"]
    typer.echo(f"Made a project in {folder.resolve()}. In that folder, run:\n")
    typer.echo("".join(f"    {command}\n" for command in commands))
