"""Detectors by name or path."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from hearing_aid.analysis.detection import Detector
from hearing_aid.errors import HearingAidError
from hearing_aid.files import file_sha256

WEIGHTS = Path(__file__).with_name("weights")
SHIPPED = {
    "default": WEIGHTS / "default.safetensors",
    "lauridsen": WEIGHTS / "lauridsen.safetensors",
    "ninos": WEIGHTS / "ninos.json",
}


def model_path(name_or_path: str | Path) -> Path:
    path = SHIPPED.get(str(name_or_path).lower(), Path(name_or_path))
    if not path.is_file():
        raise HearingAidError(
            f"no model {name_or_path}. Name one of {', '.join(SHIPPED)}, or a trained model's file."
        )
    return path


def load_detector(name_or_path: str | Path = "default") -> Detector:
    # After freeing so large a block, glibc keeps smaller ones rather than fault them in for every stretch.
    # That saves a sixth of the time of `annotate`: see docs/figures/speed.md.
    np.empty(30_000_000, dtype=np.uint8)
    # Each kind is imported only when it is asked for, since torch takes a second.
    path = model_path(name_or_path)
    if path.suffix.lower() == ".json":
        from hearing_aid_models.ninos import load_ninos

        return load_ninos(path)
    if read_metadata(path).get("architecture") == "lauridsen":
        from hearing_aid_models.lauridsen.detector import load_lauridsen

        return load_lauridsen(path)
    from hearing_aid_models.detector.detector import NetworkDetector
    from hearing_aid_models.detector.weights import load_networks

    return NetworkDetector(path.stem, file_sha256(path), load_networks(path))


def read_metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "np") as file:
            return file.metadata() or {}
    except SafetensorError as error:
        raise HearingAidError(
            f"{path}: not a safetensors file ({error}). Name a file that `hearing-aid train` wrote; "
            "pickled models are never loaded."
        ) from error
