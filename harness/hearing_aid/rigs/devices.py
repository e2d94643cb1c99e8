"""Finding a card by host API and name. Numbers go stale, and the default device is never the rig."""

import re
from dataclasses import dataclass
from typing import Literal

from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.settings import CardSettings


@dataclass(frozen=True)
class Device:
    index: int
    host_api: str
    name: str
    inputs: int
    outputs: int
    rate_hz: int


def find_device(
    devices: list[Device], card: CardSettings, side: Literal["inputs", "outputs"], channels: int
) -> Device:
    name = (card.output_name if side == "outputs" else None) or card.name
    pattern = ".*".join(map(re.escape, name.split("*")))
    offered = [device for device in devices if getattr(device, side)]
    matches = [
        device
        for device in offered
        if card.host_api.casefold() in (api := device.host_api.casefold(), api.split()[0], api.split()[-1])
        and re.fullmatch(pattern, device.name.strip(), re.IGNORECASE)
    ]
    if not matches:
        raise RigError(
            "card-missing",
            f"The card '{name}' of {card.host_api} is absent or busy. Devices with {side}: {_listed(offered)}.",
            proven=True,
        )
    if len(matches) > 1:
        raise RigError("card-ambiguous", f"'{name}' matches several devices: {_listed(matches)}.")
    if (has := getattr(matches[0], side)) < channels:
        raise RigError("card-unsuitable", f"'{name}' has {has} {side}, and the rig needs {channels}.")
    return matches[0]


def _listed(devices: list[Device]) -> str:
    return ", ".join(f"'{device.name}' ({device.host_api})" for device in devices) or "none"
