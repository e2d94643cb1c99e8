"""Reading a TOML file that a person wrote, with errors that name the file, the key and the remedy."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from hearing_aid.errors import HearingAidError

_SYNTAX_HINT = "Quote text, write decimals with a point, and write paths with forward slashes."


def listed(value: Any) -> Any:
    """Turn a single string into a list of one."""
    return (value,) if isinstance(value, str) else value


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def portable(path: str) -> str:
    """Return the path with forward slashes, so that it works on every system."""
    if any(character < " " for character in path):
        raise ValueError(
            f"in {path!r}, TOML took a backslash for an escape; write paths with forward slashes"
        )
    return path.replace("\\", "/")


Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
PathText = Annotated[str, AfterValidator(portable)]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise HearingAidError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise HearingAidError(f"{path}: is not valid TOML: {error}. {_SYNTAX_HINT}") from error
    except OSError as error:
        raise HearingAidError(f"{path}: cannot be read: {error.strerror}.") from error


def validated[Model: BaseModel](
    model: type[Model], table: dict[str, Any], source: Path | str, context: Any = None
) -> Model:
    try:
        return model.model_validate(table, context=context)
    except ValidationError as error:
        lines = [f"{source}: {_explain(model, details)}" for details in error.errors()]
        raise HearingAidError("\n".join(lines)) from error


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return the hint that follows a message about an unknown name."""
    names = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), names, n=1)
    close = close or [name for name in names if name.startswith(word.lower())]
    if close:
        return f"Did you mean `{names[close[0]]}`?"
    return f"Choose from: {', '.join(names.values()) or '(there are none)'}."


def _explain(model: type[BaseModel], details: ErrorDetails) -> str:
    place = details["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    if details["type"] == "extra_forbidden":
        return f"unknown key `{key}`. {_where_it_belongs(model, place, details['input'])}"
    if details["type"] == "missing":
        return f"`{key}` is missing. Add it."
    if details["type"] == "tuple_type" and isinstance(details["input"], dict):
        return f"`{key}` is a list. Head each entry [[{key}]], with two brackets."
    message = details["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list")
    given = f", not {details['input']!r}" if message.startswith("Input should") else ""
    remedy = " Put it in quotes." if details["type"] == "string_type" else ""
    return f"`{key}`: {message}{given}.{remedy}" if key else f"{message}."


def _where_it_belongs(model: type[BaseModel], place: tuple[int | str, ...], value: object) -> str:
    """Return a hint for an unknown key, which may be misspelt or under the wrong heading."""
    *table, name = place
    keys = _keys_at(model, table)
    if table and name in model.model_fields:
        return "It belongs at the top of the file, above the first [heading]."
    if homes := [f"`{key}`" for key in keys if name in _keys_at(model, [*table, key])]:
        return f"It belongs under {' or '.join(homes)}."
    if "limits" in keys and re.search("_(margin|ceiling|floor|widening)", str(name)):
        return "It belongs under `limits`."
    if table and isinstance(value, dict) and str(name)[:1].isdigit():
        return f'Put a name with a dot in quotes, as in "{table[-1]}.{name}".'
    return suggestion(str(name), keys)


def _keys_at(model: type[BaseModel], place: Sequence[int | str]) -> list[str]:
    models = [model]
    for part in place:
        # A part that is no field is a list index, a table's name or a union's tag.
        if fields := [model.model_fields[str(part)] for model in models if part in model.model_fields]:
            models = [inner for field in fields for inner in models_in(field.annotation)]
    return [key for model in models for key in model.model_fields]


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
