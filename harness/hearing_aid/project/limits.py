"""The limits that a project, an aid or a scenario may set."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, ValidationError

from hearing_aid.errors import HearingAidError
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import suggestion
from hearing_aid.records.quantities import Quantity, Role


class Limits(Schema):
    """The fields belong to no quantity. Every other key is a limit of a quantity, which has its default."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None] = Field(init=False)

    false_alarm_percent: float = Field(0.3, gt=0, le=50)
    extra_takes: int = Field(6, ge=0, le=100)
    timeline_mcc_floor: float = Field(0.8, ge=0, le=1)
    onset_tolerance_s: float = Field(0.15, ge=0)
    detector_mcc_floor: float = Field(0.8, ge=0, le=1)
    detector_mcc_margin: float = Field(0.02, ge=0, le=1)

    def overlaid(self, *layers: Self) -> Self:
        """Return these limits with those that each layer sets put in their place. The last layer wins."""
        return self.model_copy(
            update={key: getattr(layer, key) for layer in layers for key in layer.model_fields_set}
        )

    def applied(self, quantities: Iterable[Quantity]) -> list[Quantity]:
        """Return the quantities that are judged, each with its limits as they are set here."""
        return [quantity.under(self.__pydantic_extra__) for quantity in quantities if quantity.worse]

    def in_force(self, quantities: Iterable[Quantity]) -> dict[str, float | None]:
        """Return every limit that holds for these quantities by its key, defaults included."""
        own = {
            key: getattr(quantity, role)
            for quantity in self.applied(quantities)
            for role, key in quantity.limit_keys.items()
        }
        return own | {key: getattr(self, key) for key in type(self).model_fields}

    def check(
        self, quantities: Iterable[Quantity], source: Path | str, table: str, top: Collection[str]
    ) -> None:
        """Refuse unknown keys and senseless values. `top` has the keys that belong above any heading."""
        owners = {key: (one, role) for one in quantities for role, key in one.limit_keys.items()}
        for key, value in self.__pydantic_extra__.items():
            if key not in owners:
                hint = suggestion(key, [*owners, *type(self).model_fields])
                hint = "It belongs at the top of the file, above the first [heading]." if key in top else hint
                raise HearingAidError(f"{source}: unknown key `{table}.{key}`. {hint}")
            if value is not None and (fault := _fault(*owners[key], value)):
                raise HearingAidError(f"{source}: `{table}.{key}`: {fault}, not {value:g}.")


def _fault(quantity: Quantity, role: Role, value: float) -> str | None:
    try:
        Quantity.model_validate({"id": quantity.id, role: value})
    except ValidationError as error:
        return error.errors()[0]["msg"]
    if quantity.span is None:
        return None
    low, high = quantity.span
    if role in ("ceiling", "floor") and not low <= value <= high:
        return f"Input should be from {low:g} to {high:g}"
    if role == "margin" and not quantity.time_share and value > high - low:
        return f"Input should be less than or equal to {high - low:g}"
    return None
