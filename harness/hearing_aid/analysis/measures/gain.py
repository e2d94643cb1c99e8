"""The gain in each band, where the programme excites it and no artefact is near."""

import numpy as np

from hearing_aid.analysis.aligned import AlignedTake
from hearing_aid.analysis.measures import Measure
from hearing_aid.analysis.measures.parts import awaiting_actions
from hearing_aid.audio import REFERENCE_PA, rms
from hearing_aid.audio.events import Ear
from hearing_aid.audio.spectra import BIN_HZ, moving_mean
from hearing_aid.records.quantities import Quantity

BANDS_HZ = (250, 500, 1000, 1500, 2000, 3000, 4000, 6000, 8000)
_EDGES = np.ceil(np.divide((180, 350, 700, 1220, 1730, 2450, 3460, 4900, 6900, 9000), BIN_HZ)).astype(int)
_BLOCK_FRAMES = 10  # This is long beside the aid's delay and the error of the alignment.
_GUARD_FRAMES = 9  # An artefact builds up before its label starts, and rings on after it.
_EXCITED_DB = -27
"""A band is excited in a block where it reaches this level, relative to the whole programme."""
_RINGING = 10 ** (-15 / 10)
"""A bin this far under its band's mean was hardly played, so what it holds may be the aid's own ringing."""
_FEWEST_BLOCKS = 5
_SILENCE = 1e-20

_GAIN = Quantity(
    id="gain_db",
    reading="band_gain_db",
    unit="dB",
    point_unit="Hz",
    worse="either",
    margin=1.5,
    rise_margin=1.5,
    widening=4,
    each_take=True,
    gross=10,
    partial=True,
    pooled=True,
    pooled_margin=1,
    keys={
        "margin": "gain_loss_margin_db",
        "rise_margin": "gain_rise_margin_db",
        "widening": "benefit_widening",
        "pooled_margin": "pooled_gain_loss_margin_db",
    },
)


def _read(take: AlignedTake, ear: Ear) -> dict[str, object]:
    during = take.heard_frames(ear)
    played = _blocks(take.stimulus_power[take.programme_frames])
    band_mean = np.repeat(_bands(played) / np.diff(_EDGES), np.diff(_EDGES), axis=1)
    heard = _blocks(take.recording_power[ear][during])
    heard[:, _EDGES[0] : _EDGES[-1]] *= played[:, _EDGES[0] : _EDGES[-1]] >= _RINGING * band_mean
    artefacts = take.marked("howl", ear) | take.marked("alpha", ear)
    clean = _blocks(moving_mean(artefacts.astype(float), _GUARD_FRAMES, 0)[during]) == 0
    clean &= _blocks(awaiting_actions(take, take.programme_frames)) == 0
    return {
        "band_gain_db": _band_gain_db(_bands(played), _bands(heard), clean),
        "level_db_spl": round(20 * np.log10(rms(take.heard(ear).samples) / REFERENCE_PA + _SILENCE), 2),
    }


def _bands(power: np.ndarray) -> np.ndarray:
    return np.add.reduceat(power[:, : _EDGES[-1]], _EDGES[:-1], axis=-1)


def _blocks(frames: np.ndarray) -> np.ndarray:
    count = len(frames) // _BLOCK_FRAMES
    return frames[: count * _BLOCK_FRAMES].reshape(count, _BLOCK_FRAMES, *frames.shape[1:]).mean(axis=1)


def _band_gain_db(played: np.ndarray, heard: np.ndarray, clean: np.ndarray) -> dict[int, float]:
    """Return the mean gain over the blocks that excite a band and hold no artefact.

    The stimulus alone decides what is excited, so an aid cannot hide a band by losing it. The mean is taken
    in dB, where a loud howl that was missed weighs little and a dip in gain while a hand is near still shows.
    """
    excited = played > played.sum() / max(len(played), 1) * 10 ** (_EXCITED_DB / 10)
    used = excited & clean[:, None]
    gain_db = 10 * np.log10((heard + _SILENCE) / (played + _SILENCE))
    return {
        hz: round(float(gain_db[used[:, band], band].mean()), 2)
        for band, hz in enumerate(BANDS_HZ)
        if used[:, band].sum() >= max(_FEWEST_BLOCKS, excited[:, band].sum() / 4)
    }


GAIN = Measure(
    "gain",
    [_GAIN, Quantity(id="level_db_spl", unit="dB SPL", worse=None)],
    _read,
    version=2,
    suits=lambda scenario: not scenario.is_silent,
)
