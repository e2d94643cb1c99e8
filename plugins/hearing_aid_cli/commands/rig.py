"""`hearing-aid rig list | calibrate | check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearing_aid.errors import HearingAidError

if TYPE_CHECKING:
    from hearing_aid.project.config import Project

app = typer.Typer(name="rig", help="Find, calibrate and check a rig.", no_args_is_help=True)

RigName = Annotated[str | None, typer.Argument(help="Needed if the project has several.", metavar="[RIG]")]
Config = Annotated[Path | None, typer.Option(help="By default, the nearest hearing-aid.toml.")]


@app.command("list")
def list_cards() -> None:
    """Show the sound cards by host API, and a table to paste into hearing-aid.toml."""
    from hearing_aid.rigs.card import list_devices
    from hearing_aid.rigs.devices import suggest_card

    devices, library = list_devices()
    typer.echo(f"# {library}")
    for host_api in dict.fromkeys(device.host_api for device in devices):
        typer.echo(f"# {host_api}")
        for device in devices:
            if device.host_api == host_api:
                typer.echo(
                    f"#   {device.name!r}: {device.inputs} in, {device.outputs} out, {device.rate_hz} Hz"
                )
    card = suggest_card(devices)
    if not card.right:
        typer.echo('\n[rigs.bench]\nears = ["left"]')
    typer.echo("\n[rigs.bench.card]")
    for key, value in card.model_dump(exclude_unset=True, exclude_none=True).items():
        typer.echo(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    typer.echo("# reference_microphone = 3\n# loopback = 4  # wired to output 2")


@app.command()
def calibrate(
    rig: RigName = None,
    calibrator_db_spl: Annotated[float, typer.Option(min=70, max=130, help="The calibrator's level.")] = 94,
    config: Config = None,
) -> None:
    """Measure the microphones, the loudspeaker and the ears with the aids off, step by step."""
    from hearing_aid.files import write_text
    from hearing_aid.project.config import load_project
    from hearing_aid.rigs import calibrating
    from hearing_aid.rigs.calibration import calibration_path
    from hearing_aid.runs.locks import holding_rig, holding_room

    project = load_project(config)
    name = _only_rig(project, rig)
    settings = project.rig(name)
    with holding_rig(name, settings), holding_room(settings):
        calibration = calibrating.calibrate(settings, calibrator_db_spl, _have_done, typer.echo)
    path = calibration_path(name, settings, project.root)
    write_text(path, calibration.model_dump_json(indent=1))
    typer.echo(f"Wrote {path}, valid until {calibration.expires:%Y-%m-%d}.")
    typer.echo("Leave the gains as they are now. Switch the aids on, and run `hearing-aid rig check`.")


@app.command()
def check(
    rig: RigName = None,
    aid: Annotated[
        str | None, typer.Option(help="Load this aid first. By default the aids stay as they are.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only what is checked before every run.")] = False,
    config: Config = None,
) -> None:
    """Test routing, ears, crosstalk, noise floor, linearity, latency and drift, with the aids switched on."""
    from hearing_aid.procedures.rig_check import CheckResult, full_check, quick_check
    from hearing_aid.project.config import load_project
    from hearing_aid.project.fitting import Fitting
    from hearing_aid.rigs.rig import open_rig
    from hearing_aid.runs.locks import holding_rig, holding_room

    project = load_project(config)
    name = _only_rig(project, rig)
    settings = project.rig(name)
    chosen = project.aid(aid) if aid else None
    setup, fitting = (chosen.profile, chosen.fitting) if chosen else (None, Fitting.of("N3"))
    failed = False
    with (
        holding_rig(name, settings),
        holding_room(settings),
        open_rig(name, settings, setup, fitting, project.root) as bench,
    ):
        typer.echo(f"Rig {name}{' (SIMULATED: no hardware is checked)' if settings.simulated else ''}")
        if bench.record.problems or quick:
            findings = iter(
                [CheckResult("quick check", "", bench.record.problems or tuple(quick_check(bench)))]
            )
        else:
            findings = full_check(bench, _have_done)
        for finding in findings:
            failed |= bool(finding.problems)
            outcome = "FAIL" if finding.problems else "ok" if finding.judged else "-"
            typer.echo(f"{outcome:5}{finding.check:13}{finding.measured}".rstrip())
            for problem in finding.problems:
                typer.echo(f"     {problem.code}: {problem.message} {problem.remedy}")
    raise typer.Exit(int(failed))


def _only_rig(project: Project, named: str | None) -> str:
    names = project.choose_rigs([named] if named else [])
    if len(names) > 1:
        raise HearingAidError(f"Name the rig: {', '.join(names)}.")
    return names[0]


def _have_done(task: str) -> None:
    try:
        input(f"{task}, then press Enter. ")
    except EOFError:
        raise HearingAidError("This step needs a person at the bench, and there is no input.") from None
