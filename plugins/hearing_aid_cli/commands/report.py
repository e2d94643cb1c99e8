"""`hearing-aid report`, `sign-off` and `verify`. They read stored runs, and need no config."""

from pathlib import Path
from typing import Annotated

import typer

from hearing_aid.errors import HearingAidError

app = typer.Typer()


@app.command()
def report(
    paths: Annotated[list[Path], typer.Argument(help="One run, two runs, or a folder of runs.", exists=True)],
    out: Annotated[Path | None, typer.Option(help="The HTML file to write, or a folder for it.")] = None,
    trend: Annotated[bool, typer.Option("--trend", help="Plot two runs, instead of comparing them.")] = False,
) -> None:
    """Render a run again, set two runs side by side, or plot a folder of runs."""
    from hearing_aid.records.folder import RECORD_NAME, folder_of
    from hearing_aid_reports.pages import refuse_inside_bundle

    def page(default: Path) -> Path:
        path = (
            default if out is None else out if out.suffix.lower() in (".html", ".htm") else out / default.name
        )
        refuse_inside_bundle(path)
        return path

    folders = [folder_of(path) for path in paths]
    named_runs = all((folder / RECORD_NAME).is_file() for folder in folders)
    if named_runs and len(folders) == 1 and not trend:
        from hearing_aid_reports.run_report import write_run_report

        written = write_run_report(folders[0], page(folders[0] / "index.html"), every_take=True)
    elif named_runs and len(folders) == 2 and not trend:
        from hearing_aid_reports.comparison import write_comparison

        first, second = (folder.resolve() for folder in folders)
        written = write_comparison(first, second, page(second.parent / f"{first.name}-vs-{second.name}.html"))
    else:
        from hearing_aid_reports.trend import find_runs, write_trend

        home = folders[0].resolve().parent if named_runs else folders[0]
        written = write_trend(
            [run for folder in folders for run in find_runs(folder)], page(home / "trend.html")
        )
    typer.echo(f"Report: {written}")


@app.command("sign-off")
def sign_off(
    run: Annotated[Path, typer.Argument(help="The run's folder.")],
    out: Annotated[Path | None, typer.Option(help="A new folder. By default, one beside the run.")] = None,
    waivers: Annotated[Path | None, typer.Option(help="A TOML file of accepted failures.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Render any run, marked on every page.")] = False,
    review: Annotated[
        list[Path] | None,
        typer.Option(exists=True, dir_okay=False, help="A listening review to show. It may be repeated."),
    ] = None,
) -> None:
    """Write a page to sign and a bundle of the evidence.

    Refuses a run that is failed, invalid, incomplete, simulated, replayed or out of calibration.
    Only --waivers can excuse a failure, and every page then says that the run failed.
    """
    from hearing_aid.records.folder import folder_of
    from hearing_aid.sign_off.bundle import CAVEATS, PAGE
    from hearing_aid_reports import sign_off_page

    bundle, decision = sign_off_page.sign_off(folder_of(run), out, waivers, draft, review or ())
    if caveat := decision.caveat(draft):
        typer.echo("\n  ".join([CAVEATS[caveat], *decision.obstacles]))
    typer.echo(f"Bundle: {bundle}\nPage: {bundle / PAGE}")


@app.command()
def verify(bundle: Annotated[Path, typer.Argument(help="The folder that sign-off made.")]) -> None:
    """Find any changed, missing or added file in a sign-off bundle."""
    from hearing_aid.sign_off.bundle import verify_bundle

    result = verify_bundle(bundle)
    if result.faults:
        raise HearingAidError("\n  ".join([f"{bundle}: is not as it was made.", *result.faults]))
    typer.echo(" ".join([f"Intact: {result.files} files.", *result.caveats]))
    typer.echo(f"Evidence digest: {result.digest}\nCompare it with the digest on the signed page.")
