"""The manual's keys, defaults, fields and links are held to the code."""

import re
import tomllib
from functools import cache

import pytest
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from hearing_aid import api
from hearing_aid.files.toml import models_in
from hearing_aid.project.acoustics import Acoustics
from hearing_aid.project.build import Build
from hearing_aid.project.config import AidProfile, Settings
from hearing_aid.project.design import AidDesign
from hearing_aid.project.fitting import FittingSettings
from hearing_aid.project.limits import Limits
from hearing_aid.project.procedures import Procedure
from hearing_aid.project.rigs import AidControlSettings, CardSettings, MoverSettings, RigSettings
from hearing_aid.project.scenario import Scenario
from hearing_aid.project.test_box import NominalFigures
from hearing_aid.runs.measure_table import BUILT_IN
from pytest_hearing_aid.plugin import _OPTIONS
from support.needs import CHECKOUT

DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
TABLES = {
    "The project": [Settings],
    "`[fittings.NAME]`": [FittingSettings],
    "`[aids.NAME]`": [AidProfile],
    "A build": [Build],
    "The built-in aid": [AidDesign],
    "`[rigs.NAME]`": [RigSettings],
    "Acoustics": [Acoustics],
    "`[rigs.NAME.card]`": [CardSettings],
    "Drivers": [AidControlSettings, MoverSettings],
    "A scenario file": [Scenario],
    "`[procedure]`": list(models_in(Procedure)),
}
"""The models that each section of configuration.md describes."""
FILLED_IN = {(Scenario, "name"), (Scenario, "repeats"), (Scenario, "source")}
"""The reader of scenario files gives these their values."""
QUANTITIES = [quantity for measure in BUILT_IN for quantity in measure.quantities if quantity.worse]
BOX_GATES = ("test-box", "group-delay", "speech-map")


@cache
def sections(page):
    """Return the page's text by heading, without its code blocks."""
    text = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    parts = re.split(r"(?m)^#+ (.*)$", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def whole(page):
    return "".join(sections(page).values())


def rows(text):
    """Yield each table row that starts with names in backticks: those names, and the other cells."""
    for line in re.findall(r"(?m)^\| (`.*)\|$", text):
        first, *others = (cell.strip() for cell in line.split("|"))
        yield re.findall(r"`\[*(.*?)\]*`", first), others


def paired(names, values):
    """Pair a row's names with its values. One value may serve them all."""
    return zip(names, values * len(names) if len(values) == 1 else values, strict=True)


def defaults(text):
    """Yield each key with its default. `.b` after `a.c` is `a.b`."""
    for keys, (cell, *_) in rows(text):
        for key, written in paired(keys, re.findall(r"`.*?`|[^`, ][^,]*", cell) or [""]):
            yield keys[0].rpartition(".")[0] + key if key.startswith(".") else key, value_of(written)


def value_of(written):
    """Return a default as TOML reads it. A description in words is None."""
    try:
        return tomllib.loads(f"value = {written.strip('`')}")["value"]
    except tomllib.TOMLDecodeError:
        return "required" if written == "required" else None


def default_of(model, key):
    field = model.model_fields[key]
    if field.is_required():
        return None if (model, key) in FILLED_IN else "required"
    empty = isinstance(field.default, BaseModel) or field.default in ("", (), {})
    return None if empty else to_jsonable_python(field.default)


def owners(models, path):
    """Return the models that have this dotted key, each with the key's last part."""
    *tables, key = (part for part in path.split(".") if part != "NAME")
    for table in tables:
        models = [inner for model in models for inner in models_in(model.model_fields[table].annotation)]
    return [(model, key) for model in models if key in model.model_fields]


def all_keys(model):
    """Yield the keys that hold a value, in this model and in its tables, each with the model that has it."""
    for key, field in model.model_fields.items():
        tables = list(models_in(field.annotation))
        yield from (one for table in tables for one in all_keys(table)) if tables else [(model, key)]


@pytest.mark.parametrize("heading", TABLES)
def test_documented_keys_exist_and_have_their_defaults(heading):
    documented = dict(defaults(sections(DOCS / "configuration.md")[heading]))
    assert documented
    for path, default in documented.items():
        found = owners(TABLES[heading], path)
        assert found, f"there is no key {path}"
        for model, key in found:
            assert default == default_of(model, key), path


def test_every_key_is_in_the_manual():
    page = sections(DOCS / "configuration.md")
    documented = {(Scenario, "source")}
    for heading, models in TABLES.items():
        documented |= {one for path, _ in defaults(page[heading]) for one in owners(models, path)}
    documented |= {(NominalFigures, key) for keys, _ in rows(whole(DOCS / "test-box.md")) for key in keys}
    documented |= {(Limits, key) for key in documented_limits()}
    assert [
        f"{model.__name__}.{key}"
        for model, key in (*all_keys(Settings), *all_keys(Scenario))
        if not any((base, key) in documented for base in model.__mro__)
    ] == []


def test_the_options_of_pytest_are_in_the_manual():
    table = rows(sections(DOCS / "configuration.md")["Options of pytest"])
    options = {f"--hearing-aid{suffix}={value}" for suffix, (value, _) in _OPTIONS.items()}
    assert {names[0].rstrip("]") for names, _ in table} == {option.rstrip("]") for option in options}


def numbers(cell):
    return [float(number) for number in re.findall(r"\d[\d.]*", cell)]


def documented_limits():
    """Return the defaults of the limits by key, from the tables of keys and the table of quantities."""
    gates, keys = sections(DOCS / "gates.md"), {one.id: one.limit_keys for one in QUANTITIES}
    found = list(defaults(gates["Limits"] + whole(DOCS / "bench.md")))
    for ids, (margins, ceilings, _) in rows(gates["Quantities"]):
        found += [(keys[id]["margin"], margin) for id, margin in paired(ids, numbers(margins))]
        found += [(keys[ids[0]]["ceiling"], ceiling) for ceiling in numbers(ceilings)]
    assert len(set(found)) == len(dict(found)), "a limit has two defaults"
    return dict(found)


def test_every_limit_is_in_the_manual_with_its_default():
    real = Limits().in_force(one for one in QUANTITIES if one.gate not in BOX_GATES)
    documented = documented_limits()
    assert documented == {key: value for key, value in real.items() if value is not None or key in documented}


def test_the_test_box_has_the_margins_that_the_manual_gives():
    box = {one.id: one for one in QUANTITIES if one.gate in BOX_GATES}
    table = list(rows(sections(DOCS / "test-box.md")["The data sheet"]))
    assert table
    for ids, (_, margins, _) in table:
        real = {number for id in ids for number in (box[id].margin, box[id].margin_percent) if number}
        assert set(numbers(margins)) == real, ids


def test_the_fields_of_a_quantity_have_their_defaults():
    for key, default in defaults(sections(DOCS / "extending.md")["`Quantity`"]):
        assert default == default_of(api.Quantity, key), key


@pytest.mark.parametrize("record", [api.RunRecord, api.ItemRecord, api.GateResult, api.TakeRecord])
def test_the_record_has_the_fields_that_the_manual_gives(record):
    table = rows(sections(DOCS / "record.md")[f"`{record.__name__}`"])
    stored = [name for name, field in record.model_fields.items() if not field.exclude]
    assert sorted(name for names, _ in table for name in names) == sorted(stored)


def links(page):
    """Yield the file and the anchor of each link within the project."""
    for target in re.findall(r"\]\((?!https?:)(.*?)\)", whole(page)):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in sections(page)}


def test_every_link_leads_to_a_file_and_its_heading():
    assert [
        f"{page.name} -> {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()
