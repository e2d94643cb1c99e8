"""`hearing-aid simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hearing_aid_cli.cores import one_thread_per_process

app = typer.Typer()


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="A new folder for the takes.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(help="Audio files or folders to play. By default, the built-in audio."),
    ] = None,
    talkers: Annotated[
        list[Path] | None,
        typer.Option(help="Speech for people who talk in the room. By default, the sources."),
    ] = None,
    takes: Annotated[int, typer.Option(min=1, max=1_000_000)] = 60,
    seconds: Annotated[float, typer.Option(min=2, max=600, help="Length of each take.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Of the first take; the others count up.")] = 0,
    jobs: Annotated[int, typer.Option(min=1, max=60, help="Processes to use.")] = 1,
    device: Annotated[
        Literal["aid", "boxed-aid", "amplifier", "microphone", "passing-microphone"] | None,
        typer.Option(help="Make only takes of this kind of random device."),
    ] = None,
    aid: Annotated[
        str | None, typer.Option(help="Use this aid of the project on its simulated rig, not random ones.")
    ] = None,
) -> None:
    """Write a labelled folder of random simulated aids, rooms and movements, or of your own build."""
    one_thread_per_process()

    from rich.progress import track

    from hearing_aid.files import write_text
    from hearing_aid.labelled import find_recordings
    from hearing_aid.project.config import load_project
    from hearing_aid_models.corpus.folder import write_takes
    from hearing_aid_models.corpus.own_aid import write_own_takes
    from hearing_aid_scenarios import BUILT_IN

    played = [found.audio for found in find_recordings(sources or [BUILT_IN / "audio"])]
    voices = [found.audio for found in find_recordings(talkers)] if talkers else []
    seeds = range(seed, seed + takes)
    if aid is None:
        written = write_takes(played, out, seeds, seconds, jobs, voices, device)
    elif talkers or device or jobs > 1:
        raise typer.BadParameter(
            "It cannot be combined with --talkers, --device or --jobs.", param_hint="--aid"
        )
    else:
        written = write_own_takes(load_project(), aid, played, out, seeds, seconds)
    count = sum(1 for _ in track(written, "Simulating", takes, transient=True))
    write_text(out / "ORIGIN", "simulated takes with computed labels\n")
    typer.echo(f"SIMULATED: {count} takes with computed labels in {out}")
