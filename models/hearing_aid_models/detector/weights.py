"""A model file: both networks in one safetensors file, with their shapes in its metadata."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing
from hearing_aid_models.detector.network import Network

ARCHITECTURE = "excess"
FORMAT_VERSION = "1"
MODES = ("guided", "blind")
"""With the reference, and without."""


def save_networks(path: Path, networks: dict[str, Network]) -> None:
    tensors = {
        name: value.half().contiguous() for name, value in nn.ModuleDict(networks).state_dict().items()
    }
    widths = json.dumps({mode: network.widths for mode, network in networks.items()})
    with replacing(path) as partial:
        save_file(
            tensors,
            partial,
            {"architecture": ARCHITECTURE, "format_version": FORMAT_VERSION, "widths": widths},
        )


def load_networks(path: Path) -> dict[str, Network]:
    try:
        file = safe_open(path, "pt")
    except SafetensorError as error:
        raise HearingAidError(f"{path}: not a safetensors file ({error})") from error
    with file:
        metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if (metadata.get("architecture"), metadata.get("format_version")) != (ARCHITECTURE, FORMAT_VERSION):
        raise HearingAidError(
            f"{path}: not a detector of format version {FORMAT_VERSION}. Name a file that "
            "`hearing-aid train` wrote, or upgrade pytest-hearing-aid if a newer one wrote it."
        )
    # A network that answers NaN would find nothing, and so pass every aid.
    if not all(torch.isfinite(tensor).all() for tensor in tensors.values()):
        raise HearingAidError(f"{path}: has non-finite weights. Train it again.")
    try:
        networks = {mode: Network(json.loads(metadata["widths"])[mode]).eval() for mode in MODES}
        nn.ModuleDict(networks).load_state_dict(tensors)
    except (KeyError, ValueError, RuntimeError) as error:
        raise HearingAidError(
            f"{path}: its weights do not fit its description. Copy or train it again."
        ) from error
    return networks
