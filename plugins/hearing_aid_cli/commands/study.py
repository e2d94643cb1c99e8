"""`hearing-aid study`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def study(
    paths: Annotated[list[Path], typer.Argument(help="Labelled recordings of five sources or more.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="For index.html, study.json and checkpoints.")],
    frames: Annotated[
        int, typer.Option(min=1, max=5_000_000, help="Frames to sample. Each takes 13 kB of memory.")
    ] = 250_000,
    width: Annotated[
        list[int] | None,
        typer.Option(min=1, max=8192, help="Hidden units to try; repeat it. Default: 32 to 1024."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = 0,
) -> None:
    """Rerun the studies of Lauridsen 2020 on your labels. Takes about an hour; run it again to resume."""
    from hearing_aid.labelled import find_recordings
    from hearing_aid_models.lauridsen.study import WIDTHS, run_study
    from hearing_aid_models.training import device
    from hearing_aid_reports.study_report import write_study_page

    result = run_study(
        find_recordings(paths),
        out,
        frames,
        widths=width or WIDTHS,
        seed=seed,
        device=device(),
        progress=lambda done, total: typer.echo(f"{done} of {total} networks trained", err=True),
    )
    typer.echo(result.scale)
    for finding in result.findings:
        typer.echo(
            f"{'holds' if finding.holds else 'does not hold':<13}  {finding.claim}: {finding.evidence}"
        )
    typer.echo(f"Tables and plots: {write_study_page(out / 'index.html', result)}")
