"""Turns a template and its view objects into one HTML file."""

import os
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.records.run import RunRecord
from hearing_aid.sign_off.bundle import is_bundle


def number(value: float | None, unit: str = "", digits: int = 3) -> str:
    """Return the value rounded to significant digits, with no exponent and at most four decimals."""
    if value is None:
        return "\N{EN DASH}"
    rounded = float(f"{value:.{digits}g}") if abs(value) < 10 ** (digits - 1) else round(value)
    text = f"{rounded:z.4f}".rstrip("0").rstrip(".").replace("-", "\N{MINUS SIGN}")
    return f"{text}\N{NO-BREAK SPACE}{unit}" if unit else text


def utc(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if time else "\N{EN DASH}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def sentence(words: str) -> str:
    """Return the words with a capital first letter. An abbreviation among them keeps its case."""
    return words[:1].upper() + words[1:]


def what_ran(run: RunRecord) -> str:
    """Name the firmware. In a simulated run, name what really ran before the version that it stood for."""
    names = []
    for identity in filter(None, (rig.identity for rig in run.rigs)):
        stand_in = f"{identity.stand_in} {identity.build_sha256[:12]}".strip()
        unnamed = identity.firmware in ("simulated", f"build {identity.build_sha256[:12]}")
        version = "" if unnamed else f" (standing for {identity.firmware})"
        names.append(stand_in + version if stand_in else identity.firmware)
    return ", ".join(dict.fromkeys(names)) or "not read"


def report_link(run_folder: Path, page: Path) -> str | None:
    """Return the address of a run's report, or None if the report has been pruned."""
    report = run_folder / "index.html"
    return link(report, page) if report.is_file() else None


def link(target: Path, page: Path) -> str:
    """Return a relative address, which still holds when a folder with both is moved."""
    target, page = target.absolute(), page.absolute()
    if target.drive != page.drive:
        return target.as_uri()
    return quote(Path(os.path.relpath(target, page.parent)).as_posix())


def refuse_inside_bundle(path: Path) -> None:
    if any(map(is_bundle, (path.resolve(), *path.resolve().parents))):
        raise HearingAidError(f"{path}: would change a sign-off bundle. Name a place outside it.")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hearing_aid_reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"number": number, "utc": utc, "counted": counted, "sentence": sentence}
    environment.globals["what_ran"] = what_ran
    return environment


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


def write_page(path: Path, template: str, **context: object) -> Path:
    write_text(path, render(template, **context))
    return path
