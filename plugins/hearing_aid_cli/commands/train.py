"""`hearing-aid train`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def train(
    paths: Annotated[list[Path], typer.Argument(help="Labelled recordings, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The new model file. Its card is written beside it.")],
    start: Annotated[
        str, typer.Option("--from", metavar="NAME|PATH|scratch", help="The model to fine-tune.")
    ] = "default",
    rival: Annotated[
        Literal["lauridsen", "ninos"] | None, typer.Option(help="Train this yardstick instead, from scratch.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Default: 300 to fine-tune, 50000 from scratch.")
    ] = None,
    batch: Annotated[
        int | None, typer.Option(min=1, max=512, help="Default: 6 to fine-tune, 48 from scratch.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Fine-tune or train a detector on labelled recordings, on a GPU if there is one."""
    # Threads that spin while they wait slow training severalfold on a PC that has other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    from hearing_aid.labelled import agreement, find_recordings, reviewed
    from hearing_aid_models import training
    from hearing_aid_scenarios import NOISES, SPEECH

    out = training.new_model_path(out, rival)
    found = find_recordings(paths)
    recordings = reviewed(found)
    if len(found) > len(recordings):
        names = ", ".join([one.name for one in found if not one.label_files][:10])
        typer.echo(f"Left out {len(found) - len(recordings)} unreviewed, with no label file: {names}")
    for pair in agreement(recordings):
        mcc = "undefined" if pair.mcc is None else f"{pair.mcc:.3f}"
        typer.echo(f"Agreement of {' and '.join(pair.annotators)} on {pair.recordings} recordings: MCC {mcc}")
    if rival:
        training.train_rival(rival, recordings, out, seed, typer.echo)
    else:
        origin = None if start == "scratch" else start
        typer.echo(
            training.train(recordings, out, origin, [*SPEECH, *NOISES], steps, batch, seed, typer.echo)
        )
    typer.echo(f"Wrote {out}")
