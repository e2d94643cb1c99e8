"""The base of everything that is read from a config file or stored as JSON."""

from pydantic import BaseModel, ConfigDict


class Schema(BaseModel):
    """Immutable. Refuses unknown keys, and NaN, which would slip through any comparison with a limit."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
