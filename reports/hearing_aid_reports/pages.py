"""Turns a template and its view objects into one HTML file."""

import os
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from hearing_aid.errors import HearingAidError
from hearing_aid.files import write_text
from hearing_aid.sign_off.bundle import is_bundle


def number(value: float | None, unit: str = "", digits: int = 3) -> str:
    """Rounded to significant digits, with no exponent and at most four decimals."""
    if value is None:
        return "\N{EN DASH}"
    rounded = float(f"{value:.{digits}g}") if abs(value) < 10 ** (digits - 1) else round(value)
    text = f"{rounded:z.4f}".rstrip("0").rstrip(".").replace("-", "\N{MINUS SIGN}")
    return f"{text}\N{NO-BREAK SPACE}{unit}" if unit else text


def utc(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if time else "\N{EN DASH}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def link(target: Path, page: Path) -> str:
    """A relative address, which still holds when a folder with both is moved."""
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
    environment.filters |= {"number": number, "utc": utc, "counted": counted}
    return environment


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


def write_page(path: Path, template: str, **context: object) -> Path:
    write_text(path, render(template, **context))
    return path
