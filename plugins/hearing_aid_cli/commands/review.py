"""`hearing-aid review`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearing_aid.errors import HearingAidError

if TYPE_CHECKING:
    from hearing_aid.review.subject import Subject

app = typer.Typer()


@app.command()
def review(
    source: Annotated[Path, typer.Argument(help="A run, or a folder of recordings.", exists=True)],
    labels: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="The folder that annotate wrote for the recordings."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="A folder for the page. By default, SOURCE-review.")
    ] = None,
    questions: Annotated[int, typer.Option(min=1, max=5000, help="The most questions on the page.")] = 300,
    answers: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Sum up this saved review instead.")
    ] = None,
    export: Annotated[Path | None, typer.Option(help="With --answers: a new labelled folder.")] = None,
) -> None:
    """Write a page on which to confirm or reject the detector's events, or read the answers from it."""
    from hearing_aid.records.folder import folder_of
    from hearing_aid.runs.plan import shell_line
    from hearing_aid_reports.pages import refuse_inside_bundle
    from hearing_aid_reports.review_page import write_review_page

    if (export and not answers) or (out and answers):
        raise typer.BadParameter("--export goes with --answers, and --out goes without it")
    source = folder_of(source)
    out = out or source.resolve().with_name(f"{source.resolve().name}-review")
    if target := export if answers else out:
        refuse_inside_bundle(target)
        if target.resolve().is_relative_to(source.resolve()):
            raise HearingAidError(f"{target}: is inside {source}, which must not change. Name another place.")
    subject = _subject(source, labels)
    if answers:
        _sum_up(subject, answers, export)
        return
    words = ["hearing-aid", "review", str(source), *(["--labels", str(labels)] if labels else [])]
    command = shell_line([*words, "--answers", "review.json", "--export", "labelled"])
    typer.echo(f"Review page: {write_review_page(subject, out, questions, command)}")


def _subject(source: Path, labels: Path | None) -> Subject:
    from pydantic import TypeAdapter

    from hearing_aid.audio.events import Event
    from hearing_aid.labelled import Recording, find_recordings
    from hearing_aid.records.folder import RECORD_NAME, read_record, read_run
    from hearing_aid.review.subject import Marked, folder_subject, run_subject

    if (source / RECORD_NAME).is_file() and not labels:
        return run_subject(read_run(source), source)

    from hearing_aid_models.annotation.labelling import Annotation

    def annotated(recording: Recording) -> Marked | None:
        folder = labels or (source if source.is_dir() else source.parent)
        path = folder / f"{recording.name}.annotation.json"
        if not path.is_file():
            return None
        stored = read_record(Annotation, path)
        return Marked(TypeAdapter(list[Event]).validate_python(stored.events), stored.channels)

    return folder_subject(f"the recordings in {source.resolve().name}", find_recordings([source]), annotated)


def _sum_up(subject: Subject, answers: Path, folder: Path | None) -> None:
    from hearing_aid.review.answers import read_review
    from hearing_aid.review.export import export
    from hearing_aid.review.summary import summary
    from hearing_aid_reports.pages import counted, utc

    found = read_review(answers, subject)
    simulated = " (SIMULATED)" if subject.simulated else ""
    typer.echo(f"Review of {subject.name}{simulated} by {found.file.reviewer}, {utc(found.file.saved)}.")
    typer.echo("\n".join(summary(found)))
    if folder:
        clips = export(found, folder)
        length_s = sum(clip.end_s - clip.start_s for clip in clips)
        labels = counted(sum(len(clip.labels) for clip in clips), "label")
        typer.echo(f"Wrote {counted(len(clips), 'clip')}, {length_s:.0f} s with {labels}, to {folder}")
