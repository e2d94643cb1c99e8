"""A model file: both networks in one safetensors file, with their shapes in its metadata."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import nn

from hearing_aid.errors import HearingAidError
from hearing_aid.files import replacing
from hearing_aid_models.detector.network import Network
from hearing_aid_models.loading import read_metadata

ARCHITECTURE = "excess"
FORMAT_VERSION = "5"
MODES = ("guided", "blind")
"""With the reference, and without."""


def save_networks(path: Path, networks: dict[str, Network]) -> None:
    tensors = {
        name: value.half().contiguous() for name, value in nn.ModuleDict(networks).state_dict().items()
    }
    metadata = {"architecture": ARCHITECTURE, "format_version": FORMAT_VERSION}
    for key in ("widths", "hop_blocks"):
        metadata[key] = json.dumps({mode: getattr(network, key) for mode, network in networks.items()})
    with replacing(path) as partial:
        partial.write_bytes(save(tensors, metadata))


def load_networks(path: Path) -> dict[str, Network]:
    metadata = read_metadata(path)
    version = metadata.get("format_version", "")
    if metadata.get("architecture") != ARCHITECTURE or version not in (*_MIGRATIONS, FORMAT_VERSION):
        raise HearingAidError(
            f"{path}: not a detector of format version 1 to {FORMAT_VERSION}. Name a file that "
            "`hearing-aid train` wrote, or upgrade pytest-hearing-aid if a newer one wrote it."
        )
    tensors = load_file(path)
    # A network that answers NaN would find nothing, and so pass every aid.
    if not all(torch.isfinite(tensor).all() for tensor in tensors.values()):
        raise HearingAidError(f"{path}: has non-finite weights. Train it again.")
    try:
        widths = json.loads(metadata["widths"])
        hops = json.loads(metadata["hop_blocks"]) if int(version) >= 4 else dict.fromkeys(MODES, 1)
        networks = {mode: Network(widths[mode], hop_blocks=hops[mode]).eval() for mode in MODES}
        both = nn.ModuleDict(networks)
        for older in range(int(version), int(FORMAT_VERSION)):
            tensors = _MIGRATIONS[str(older)](tensors, both)
        both.load_state_dict(tensors)
    except (KeyError, TypeError, ValueError, RuntimeError, StopIteration) as error:
        raise HearingAidError(
            f"{path}: its weights do not fit its description. Copy or train it again."
        ) from error
    return networks


def _from_version_1(tensors: dict[str, torch.Tensor], networks: nn.Module) -> dict[str, torch.Tensor]:
    """Version 1 had no rhythm, and its temporal kernels stood upright."""
    return (
        tensors
        | {name: one.mT for name, one in tensors.items() if ".temporal." in name and one.ndim == 4}
        | {name: 0 * one for name, one in networks.state_dict().items() if ".rhythm." in name}
    )


def _from_version_2(tensors: dict[str, torch.Tensor], networks: nn.Module) -> dict[str, torch.Tensor]:
    """Version 2 had no peaks and no late layers. They join with weights of zero, so the logits stay.

    The layers that read the peaks keep their random weights, from which fine-tuning can start.
    """
    tensors = {name.replace(".linear", ""): one for name, one in tensors.items() if "sureness" not in name}
    for name, new in networks.state_dict().items():
        if "_peak" in name:
            tensors[name] = new
        elif ".late." in name:
            tensors[name] = 0 * new
    return tensors


def _from_version_3(tensors: dict[str, torch.Tensor], networks: nn.Module) -> dict[str, torch.Tensor]:
    """Version 3 had no trust, which joins with weights of zero. It also had fewer cues than version 4."""
    return tensors | {name: 0 * one for name, one in networks.state_dict().items() if ".trust." in name}


def _from_version_4(tensors: dict[str, torch.Tensor], networks: nn.Module) -> dict[str, torch.Tensor]:
    """Version 4 had fewer cues. The new ones join last and with weights of zero, so the logits stay."""
    return tensors | {
        name: nn.functional.pad(tensors[name], (0, 0, 0, 0, 0, new.shape[1] - tensors[name].shape[1]))
        for name, new in networks.state_dict().items()
        if name.endswith((".temporal.0.convolution.weight", ".each_peak.convolution.weight"))
    }


_MIGRATIONS = {"1": _from_version_1, "2": _from_version_2, "3": _from_version_3, "4": _from_version_4}
