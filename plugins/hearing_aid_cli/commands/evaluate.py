"""`hearing-aid evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def evaluate(
    paths: Annotated[list[Path], typer.Argument(help="Labelled recordings, or folders of them.")],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|PATH", help="default, lauridsen, ninos or a file. Repeat it to compare."),
    ] = None,
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Score these label files, as annotate writes them.",
        ),
    ] = None,
    no_reference: Annotated[bool, typer.Option("--no-reference", help="Withhold the references.")] = False,
    json: Annotated[Path | None, typer.Option(dir_okay=False, help="Write all scores to this file.")] = None,
    html: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a page to this file.")] = None,
) -> None:
    """Score detectors against labelled recordings, side by side."""
    from rich.console import Console
    from rich.progress import Progress

    from hearing_aid.analysis import evaluation
    from hearing_aid.files import write_text
    from hearing_aid.labelled import find_recordings, reviewed
    from hearing_aid_models.loading import load_detector
    from hearing_aid_reports.evaluation_report import as_text, write_evaluation_page

    recordings = find_recordings(paths)
    total = len(reviewed(recordings))
    detectors = [load_detector(name) for name in model or ([] if labels else ["default"])]
    folders = [evaluation.LabelFolder(folder) for folder in labels or []]
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Evaluating", total=total)
        result = evaluation.evaluate(
            recordings,
            [*detectors, *folders],
            use_reference=not no_reference,
            on_recording=lambda: progress.advance(task),
        )
    typer.echo(as_text(result))
    if json:
        write_text(json, result.model_dump_json(indent=2) + "\n")
    if html:
        write_evaluation_page(html, result, paths)
