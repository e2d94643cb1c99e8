"""`hearing-aid annotate`."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from hearing_aid_cli.cores import one_thread_per_process

app = typer.Typer()


@app.command()
def annotate(
    paths: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the label files.")],
    reference: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="What was played. By default, each NAME.ref.wav."),
    ] = None,
    no_reference: Annotated[bool, typer.Option("--no-reference", help="Use no reference.")] = False,
    model: Annotated[
        str, typer.Option(metavar="NAME|PATH", help="default, lauridsen, ninos or a file.")
    ] = "default",
    jobs: Annotated[int, typer.Option(min=1, max=60, help="Processes to use.")] = 1,
    channels: Annotated[
        str | None, typer.Option(metavar="LEFT,RIGHT", help="The ears' channels, counted from 1.")
    ] = None,
    reference_channel: Annotated[
        int | None, typer.Option(min=1, help="A channel of each recording that holds its reference.")
    ] = None,
) -> None:
    """Find howl and alpha in recordings, and write Audacity labels."""
    if sum(map(bool, (reference, no_reference, reference_channel))) > 1:
        raise typer.BadParameter("give only one of --reference, --no-reference and --reference-channel")
    ears = _channel_indices(channels, reference_channel)
    one_thread_per_process()

    from hearing_aid.labelled import find_recordings
    from hearing_aid_models.annotation.batch import run_jobs
    from hearing_aid_models.annotation.labelling import Job

    unused = no_reference or reference_channel
    work = [
        Job(
            found.name,
            found.audio,
            None if unused else reference or found.reference,
            out,
            ears,
            reference_channel and reference_channel - 1,
        )
        for found in find_recordings(paths)
        if not (reference and found.audio.resolve() == reference.resolve())
    ]
    if not work:
        raise typer.BadParameter("the only recording given is the reference itself")
    counts: Counter[str] = Counter()
    for number, outcome in enumerate(run_jobs(work, model, jobs), 1):
        counts[outcome.status] += 1
        line = f"[{number}/{len(work)}] {outcome.name}: {outcome.status}"
        typer.echo(f"{line}: {outcome.detail}" if outcome.detail else line, err=outcome.status == "refused")
    typer.echo(f"{', '.join(f'{count} {status}' for status, count in counts.items())}; labels are in {out}")
    raise typer.Exit(1 if counts["refused"] else 0)


def _channel_indices(text: str | None, reference_channel: int | None) -> tuple[int, ...] | None:
    if text is None and reference_channel is None:
        return None
    if text is None or not re.fullmatch(r"[1-9]\d*(\s*,\s*[1-9]\d*)?", text.strip()):
        raise typer.BadParameter("name one or two channels, as in 1,2", param_hint="--channels")
    numbers = [int(number) for number in text.split(",")]
    if len({*numbers, reference_channel}) <= len(numbers):
        raise typer.BadParameter("each channel can be used only once", param_hint="--channels")
    return tuple(number - 1 for number in numbers)
