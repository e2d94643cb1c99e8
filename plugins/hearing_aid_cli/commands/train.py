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
        Literal["lauridsen", "ninos"] | None,
        typer.Option(help="Train this published detector instead, from scratch."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Default: 300 to fine-tune, 50000 from scratch.")
    ] = None,
    batch: Annotated[
        int | None, typer.Option(min=1, max=512, help="Default: 4 to fine-tune, 32 from scratch.")
    ] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(min=1e-6, max=0.1, help="Default: 0.0002 to fine-tune, 0.006 from scratch."),
    ] = None,
    only: Annotated[
        Literal["guided", "blind"] | None,
        typer.Option(help="Fine-tune only the network for use with the reference, or without it."),
    ] = None,
    freeze: Annotated[
        int,
        typer.Option(min=0, max=6, help="Keep so many of the first layers as they are, which is quicker."),
    ] = 0,
    rehearse: Annotated[bool, typer.Option(help="Mix simulated takes into a fine-tuning.")] = True,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Fine-tune or train a detector on labelled recordings, on a GPU if there is one."""
    # Threads that spin while they wait slow training severalfold on a PC that has other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    from hearing_aid.labelled import agreement, find_recordings, reviewed
    from hearing_aid_models import training
    from hearing_aid_models.detector.training import Training
    from hearing_aid_models.detector.weights import MODES
    from hearing_aid_models.loading import model_path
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
        job = Training(
            recordings,
            out,
            start=None if start == "scratch" else model_path(start),
            modes=[only] if only else MODES,
            frozen_layers=freeze,
            learning_rate=learning_rate,
            steps=steps,
            batch=batch,
            seed=seed,
            device=training.device(),
            progress=typer.echo,
        )
        typer.echo(training.train(job, [*SPEECH, *NOISES] if rehearse else []))
    typer.echo(f"Wrote {out}")
