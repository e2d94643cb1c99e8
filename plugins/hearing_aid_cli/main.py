"""Gathers the commands, and turns errors that the user can fix into a message."""

import importlib
import pkgutil
import sys

import typer

from hearing_aid.errors import HearingAidError
from hearing_aid_cli import commands

app = typer.Typer(
    help="Test hearing-aid firmware against acoustic feedback.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    # A name that a Windows code page lacks must not end the command.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (HearingAidError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(1)
