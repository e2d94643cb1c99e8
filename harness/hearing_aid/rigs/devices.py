"""Finding a card by host API and name. Numbers go stale, and the default device is never the rig."""

import itertools
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from hearing_aid.project.rigs import CardSettings
from hearing_aid.rigs.faults import RigError

DIRECT_APIS = ("ALSA", "Core Audio", "JACK", "WASAPI", "ASIO")
"""Host APIs that pass the sound on unaltered, the best last."""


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
        if _short(card.host_api) == _short(device.host_api)
        and re.fullmatch(pattern, device.name.strip(), re.IGNORECASE)
    ]
    if not matches:
        raise RigError(
            "card-missing",
            f"The card '{name}' of {card.host_api} is absent or busy. "
            f"Devices with {side}: {_listed(offered)}.",
            proven=True,
        )
    if len(matches) > 1:
        raise RigError("card-ambiguous", f"'{name}' matches several devices: {_listed(matches)}.")
    if (has := getattr(matches[0], side)) < channels:
        raise RigError(
            "card-unsuitable", f"'{matches[0].name}' has {has} {side}, and the rig needs {channels}."
        )
    return matches[0]


def _short(host_api: str) -> str:
    return host_api.casefold().removeprefix("windows ").removesuffix(" audio connection kit")


def _listed(devices: list[Device]) -> str:
    return ", ".join(f"'{device.name}' ({device.host_api})" for device in devices) or "none"


def suggest_card(devices: list[Device]) -> CardSettings:
    """Return the likeliest card: one with two inputs or more, on the most direct host API."""

    def directness(device: Device) -> int:
        return max((rank for rank, api in enumerate(DIRECT_APIS, 1) if api in device.host_api), default=0)

    def same_card(source: Device, sink: Device) -> float:
        """Score how alike the names are, as in Windows' "Line (USB Audio)" and "Speakers (USB Audio)"."""
        return SequenceMatcher(None, source.name, sink.name).ratio()

    pairs = [
        (source, sink)
        for source, sink in itertools.product(devices, repeat=2)
        if source.inputs and sink.outputs and source.host_api == sink.host_api
    ]
    if not pairs:
        raise RigError("card-missing", "Found no sound card with an input and an output.")
    source, sink = max(
        pairs, key=lambda pair: (pair[0].inputs > 1, directness(pair[0]), same_card(*pair), pair[0].inputs)
    )
    return CardSettings(
        host_api=source.host_api,
        name=lasting_name(source.name),
        output_name=None if sink.name == source.name else lasting_name(sink.name),
        rate_hz=min(max(source.rate_hz, 44_100), 192_000),
        loudspeaker=1,
        left=1,
        right=2 if source.inputs > 1 else None,
    )


def lasting_name(name: str) -> str:
    """Return the name without the numbers that ALSA and Windows change when a card is plugged in again."""
    return re.sub(r"(?<=\(hw:)\d+|(?<=\()\d+- ", "*", name.strip())
