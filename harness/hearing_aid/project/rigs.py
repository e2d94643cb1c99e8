"""A `[rigs.NAME]` table, and the keys of an aid's table that a rig acts on."""

import re
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from hearing_aid.audio.events import EARS, Ear
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import PathText
from hearing_aid.project.acoustics import Acoustics
from hearing_aid.project.build import Build
from hearing_aid.project.design import AidDesign
from hearing_aid.project.fitting import Ears, Fitting
from hearing_aid.records.action import Action
from hearing_aid.records.movement import Obstacle
from hearing_aid.records.run import Coupler

Request = tuple[str, ...] | str
"""An argument list for the command driver, or a line for the serial driver."""
PLACEHOLDERS = {
    "flash": ("image", "firmware"),
    "fit": ("fitting", "ear", "audiogram", "earmould"),
    "change_earmould": ("earmould",),
    "version": (),
    "serial_numbers": (),
    "program": ("program",),
    "volume": ("volume_db",),
    "reset": (),
    "mute": ("ear",),
    "unmute": ("ear",),
    "move": ("object", "ear", "travel_s", "hold_s"),
}


class AidSetup(Schema):
    """The firmware that a rig puts into the aids."""

    firmware: str | None = Field(None, description="The version that the aids must report.")
    image: str | None = Field(None, description="The firmware to flash or select.")
    simulated: AidDesign | None = Field(None, description="What stands in for the aids on a simulated rig.")
    build: Build | None = Field(None, description="The firmware that a simulated rig runs.")

    @model_validator(mode="after")
    def _one_stand_in(self) -> Self:
        if self.simulated and self.build:
            raise ValueError("give `simulated` or `build`, not both")
        return self


class CardSettings(Schema):
    """A sound card and its wiring. Channels count from 1, as on the card's panel."""

    host_api: str
    name: str = Field(description="The exact name, or a pattern with * that matches one device.")
    output_name: str | None = Field(None, description="Where the card's outputs have a name of their own.")
    rate_hz: int = Field(48_000, ge=16_000, le=192_000)
    exclusive: bool = Field(True, description="WASAPI only: keep the Windows mixer and its effects out.")
    buffer_ms: float | None = Field(None, gt=0, le=300, description="A larger one gives fewer dropouts.")
    loudspeaker: int = Field(1, ge=1)
    left: int | None = Field(1, ge=1, description="None where the rig lacks this ear.")
    right: int | None = Field(2, ge=1)
    reference_microphone: int | None = Field(None, ge=1)
    loopback: int | None = Field(None, ge=1, description="An input wired to `loopback_output`.")
    loopback_output: int = Field(2, ge=1)
    timeout_s: float = Field(5, gt=0, description="How long the card may stall.")
    environment: dict[str, str] = Field({}, description="For the audio process, such as JACK_DEFAULT_SERVER.")

    @property
    def inputs(self) -> dict[str, int]:
        roles = ("left", "right", "reference_microphone", "loopback")
        return {role: channel for role in roles if (channel := getattr(self, role))}

    @property
    def ears(self) -> tuple[Ear, ...]:
        return tuple(ear for ear in EARS if ear in self.inputs)

    @model_validator(mode="after")
    def _inputs_differ(self) -> Self:
        if len(set(self.inputs.values())) < len(self.inputs):
            raise ValueError(
                f"each input needs a channel of its own, but they are {self.inputs}. "
                'For one ear, give the rig `ears = ["left"]` or `ears = ["right"]`'
            )
        return self


class DriverSettings(Schema):
    driver: str = Field("operator", description="command, serial, operator, or the name of an entry point.")
    timeout_s: float = Field(60, gt=0, description="How long a request may take.")
    port: str | None = None
    baud: int = Field(115_200, gt=0)
    line_end: str = Field("\n", min_length=1)
    error_reply: str = Field("ERR", min_length=1, description="A serial reply that starts so is a failure.")
    options: dict[str, Any] = Field({}, description="For a lab's own driver.")

    @property
    def port_key(self) -> str:
        r"""The same text for COM3, com3 and \\.\COM3."""
        return re.sub(r"(?i)^(\\\\\.\\)?com(?=\d)", "COM", self.port or "")

    def _needed(self, verb: str) -> tuple[str, ...]:
        """Return the placeholders that this request must use."""
        return PLACEHOLDERS[verb]

    def _check_requests(self, required: str) -> Self:
        requests = {verb: request for verb in PLACEHOLDERS if (request := getattr(self, verb, None))}
        if self.driver == "operator" and requests:
            raise ValueError(f'set `driver` to "command" or "serial" to use `{next(iter(requests))}`')
        if self.driver not in ("command", "serial"):
            return self
        if required not in requests:
            raise ValueError(f"the {self.driver} driver needs `{required}`")
        if self.driver == "serial" and not self.port:
            raise ValueError('the serial driver needs `port`, such as "COM3"')
        for verb, request in requests.items():
            if self.driver == "command" and isinstance(request, str):
                raise ValueError(f'`{verb}` must be an argument list, such as ["tool", "{verb}"]')
            if self.driver == "serial" and not isinstance(request, str):
                raise ValueError(f"`{verb}` must be one line of text for the serial driver")
            known = [f"{{{name}}}" for name in PLACEHOLDERS[verb]]
            if unknown := set(re.findall(r"\{\w+\}", str(request))) - set(known):
                raise ValueError(f"`{verb}` cannot use {min(unknown)}; it has {', '.join(known) or 'none'}")
            # A request that drops its value would report a setting that was never made.
            if missing := [name for name in self._needed(verb) if f"{{{name}}}" not in str(request)]:
                raise ValueError(f"`{verb}` must pass on {{{missing[0]}}}")
        return self


class AidControlSettings(DriverSettings):
    settle_s: float = Field(2, ge=0, description="The wait after a reset.")
    flash: Request | None = None
    fit: Request | None = None
    change_earmould: Request | None = None
    version: Request | None = None
    serial_numbers: Request | None = None
    program: Request | None = None
    volume: Request | None = None
    reset: Request | None = None
    mute: Request | None = None
    unmute: Request | None = None

    def _needed(self, verb: str) -> tuple[str, ...]:
        if verb == "fit":
            return ("ear",) if "{audiogram}" in str(self.fit) else ("fitting",)
        return () if verb == "flash" else super()._needed(verb)

    @model_validator(mode="after")
    def _requests_suit_the_driver(self) -> Self:
        if (self.mute is None) != (self.unmute is None):
            raise ValueError("give both `mute` and `unmute`, or neither")
        return self._check_requests("version")


class MoverSettings(DriverSettings):
    objects: tuple[Obstacle, ...] = Field(("hand",), description="What this rig can bring to an ear.")
    move: Request | None = None

    def _needed(self, verb: str) -> tuple[str, ...]:
        return ("ear", "object") if len(self.objects) > 1 else ("ear",)

    @model_validator(mode="after")
    def _requests_suit_the_driver(self) -> Self:
        return self._check_requests("move")


class RigSettings(Schema):
    simulated: bool = False
    ears: Ears = Field(EARS, description="The ears that it can record.")
    coupler: Coupler = Field("ear-simulator", description="Of a real rig's ears.")
    responses: dict[Literal["left", "right", "reference_microphone"], PathText] = Field(
        {}, description="For the test box: CSV files with the response of a coupler or microphone."
    )
    group: str | None = Field(None, description="Rigs of a group share baselines. By default a rig is alone.")
    room: str | None = Field(None, description="Rigs of one PC that share a room never play at once.")
    retries: int = Field(2, ge=0, le=10, description="Further attempts after a proven fault of the rig.")
    max_level_db_spl: float = Field(100, le=120, description="Nothing louder, over 125 ms, is played.")
    calibration: str | None = Field(None, description="Its file; by default calibration/NAME.json.")
    calibration_days: float = Field(30, gt=0, le=730)
    card: CardSettings | None = None
    aid_control: AidControlSettings = AidControlSettings()
    movement: MoverSettings | None = None
    acoustics: Acoustics = Acoustics()

    def can_do(self, action: Action, fitting: Fitting) -> bool:
        """Return True if the rig can do this in mid-take with nobody present, and undo it afterwards."""
        control = self.aid_control
        if self.simulated:
            return True
        if control.driver == "operator" or (action.program is not None and fitting.program is None):
            return False
        request = (
            control.reset if action.restart else control.volume if action.program is None else control.program
        )
        return bool(request) or control.driver not in ("command", "serial")

    @field_validator("card", mode="before")
    @classmethod
    def _no_input_for_a_missing_ear(cls, card: Any, rig: ValidationInfo) -> Any:
        missing = {ear: None for ear in EARS if ear not in rig.data.get("ears", EARS)}
        return dict(card) | missing if missing and isinstance(card, dict | CardSettings) else card

    @model_validator(mode="after")
    def _real_or_simulated(self) -> Self:
        if self.simulated and (
            self.card or self.movement or self.responses or self.aid_control != AidControlSettings()
        ):
            raise ValueError("a simulated rig has no `card`, `aid_control`, `movement` or `responses`")
        if not self.simulated and self.acoustics != Acoustics():
            raise ValueError("only a simulated rig has `acoustics`")
        control, mover = self.aid_control, self.movement
        if mover and mover.port and mover.port_key == control.port_key and mover.baud != control.baud:
            raise ValueError(f"`aid_control` and `movement` share {mover.port}, so give them the same `baud`")
        if not self.simulated and not self.card:
            raise ValueError("give a `card` (`hearing-aid rig list` prints one) or `simulated = true`")
        return self
