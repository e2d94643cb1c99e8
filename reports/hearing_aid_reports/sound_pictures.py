"""Draws where a take departs from its baseline: the baseline, the take and the difference, side by side."""

import io
from base64 import b64encode
from dataclasses import dataclass

import numpy as np
from PIL import Image

from hearing_aid.records.sound import SoundPicture
from hearing_aid_reports.media import LEVEL_SHADES, RANGE_DB, palette

_DIFFERENCE_SHADES = ((29, 91, 184), (255, 255, 255), (179, 32, 42))
_NOT_COMPARED = (190, 190, 190)


@dataclass(frozen=True)
class Panels:
    """The three images have a column for each step in time, and a row for each band."""

    images: dict[str, str]
    """Each is the address of a PNG that lies in the page."""
    span_s: tuple[float, float]
    scale_hz: list[float]
    """These are the frequencies at the top, in the middle and at the bottom."""
    loudest_db_spl: float
    largest_db: float


def panels(picture: SoundPicture) -> Panels:
    baseline, take, excess = picture.baseline.db, picture.take.db, picture.excess_db
    loudest_db = float(np.nan_to_num([baseline, take]).max())
    largest_db = max(float(np.abs(np.nan_to_num(excess)).max()), 1)
    images = {
        "Baseline": _png(1 + (baseline - loudest_db) / RANGE_DB, LEVEL_SHADES),
        "Take": _png(1 + (take - loudest_db) / RANGE_DB, LEVEL_SHADES),
        "Difference": _png(0.5 + excess / largest_db / 2, _DIFFERENCE_SHADES),
    }
    edges_hz = picture.edges_hz
    scale_hz = np.interp([len(edges_hz) - 1, (len(edges_hz) - 1) / 2, 0], range(len(edges_hz)), edges_hz)
    end_s = picture.start_s + len(take) * picture.step_s
    return Panels(images, (picture.start_s, end_s), scale_hz.tolist(), loudest_db, largest_db)


def _png(shares: np.ndarray, shades: tuple[tuple[int, int, int], ...]) -> str:
    """`shares` runs from 0 to 1, and is shaped (times, bands)."""
    colours = palette(shades)[np.rint(255 * np.nan_to_num(shares).clip(0, 1)).astype(int)]
    colours[np.isnan(shares)] = _NOT_COMPARED
    encoded = io.BytesIO()
    Image.fromarray(colours.swapaxes(0, 1)[::-1]).save(encoded, "PNG")
    return f"data:image/png;base64,{b64encode(encoded.getbuffer()).decode()}"
