"""The numbers that gates compare, for each ear of one take."""

from collections.abc import Mapping, Sequence

import numpy as np

from hearing_aid.audio import REFERENCE_PA, Audio, rms
from hearing_aid.audio.events import EARS, FRAME_S, Ear, Event, frame_count, spans, to_mask
from hearing_aid.audio.spectra import BIN_HZ, moving_mean, power_spectrogram
from hearing_aid.intelligibility import csii
from hearing_aid.intelligibility.audiogram import Audiogram
from hearing_aid.records.run import EarAlignment, EarMeasures
from hearing_aid.records.take import Take

BANDS_HZ = (250, 500, 1000, 1500, 2000, 3000, 4000, 6000, 8000)
_EDGES_HZ = (180, 350, 700, 1220, 1730, 2450, 3460, 4900, 6900, 9000)
_BLOCK_FRAMES = 10  # long beside the aid's delay and the error of the alignment
_GUARD_FRAMES = 9  # an artefact builds up before its label starts, and rings on after it
_EXCITED_DB = -27
"""A band is excited in a block where it reaches this level, relative to the whole programme."""
_FEWEST_BLOCKS = 5
_SILENCE = 1e-20


def measure(
    take: Take,
    alignments: Mapping[Ear, EarAlignment],
    events: Sequence[Event],
    audiograms: tuple[Audiogram, Audiogram],
    *,
    speech: Audio | None = None,
    at_eardrum: bool = False,
) -> dict[Ear, EarMeasures]:
    """`events` are in the recording's time. `speech` is the programme's speech alone, if it has any.

    An ear simulator records `at_eardrum`, with the open ear's resonance; the simulator's ears have none.
    """
    start_s, end_s = take.programme_s
    programme = np.arange(frame_count(start_s), frame_count(end_s))
    played = _blocks(_band_power(take.stimulus)[0, programme])
    heard = _band_power(take.recording)
    frames = heard.shape[1]
    measures = {}
    for index, ear in enumerate(EARS):
        # A loud howl can wreck the alignment, and must not thereby move the programme out of the recording.
        lag_s = max(min(alignments[ear].lag_s, take.recording.duration_s - end_s), -start_s)
        stretch = 1 + 1e-6 * alignments[ear].drift_ppm
        during = np.rint(programme * stretch + lag_s / FRAME_S).astype(int).clip(0, frames - 1)
        howl, alpha = to_mask(events, frames, "howl", ear), to_mask(events, frames, "alpha", ear)
        clean = _blocks(moving_mean((howl | alpha).astype(float), _GUARD_FRAMES, 0)[during]) == 0
        scale_pa = take.full_scale_pa[index]
        sound = Audio(take.recording.samples[:, index] * scale_pa, take.recording.rate_hz)
        window = sound.read(*(round((at_s + lag_s) * sound.rate_hz) for at_s in take.programme_s))
        clarity = (
            csii(speech, sound, audiograms[index], lag_s=start_s + lag_s, at_eardrum=at_eardrum)
            if speech
            else None
        )
        measures[ear] = EarMeasures(
            howl_fraction=round(howl[during].mean(), 5),
            alpha_fraction=round(alpha[during].mean(), 5),
            longest_howl_s=round(np.diff(spans(howl)).max(initial=0) * FRAME_S, 3),
            band_gain_db=_band_gain_db(played, _blocks(heard[index, during]) * scale_pa**2, clean),
            level_db_spl=round(20 * np.log10(rms(window) / REFERENCE_PA + _SILENCE), 2),
            intelligibility=round(clarity.index, 4) if clarity else None,
            band_intelligibility={hz: round(v, 3) for hz, v in clarity.bands.items()} if clarity else {},
        )
    return measures


def _band_power(audio: Audio) -> np.ndarray:
    """Shaped (channels, frames, bands)."""
    edges = np.ceil(np.divide(_EDGES_HZ, BIN_HZ)).astype(int)
    return np.add.reduceat(power_spectrogram(audio, bins=edges[-1]), edges[:-1], axis=-1)


def _blocks(frames: np.ndarray) -> np.ndarray:
    count = len(frames) // _BLOCK_FRAMES
    return frames[: count * _BLOCK_FRAMES].reshape(count, _BLOCK_FRAMES, *frames.shape[1:]).mean(axis=1)


def _band_gain_db(played: np.ndarray, heard: np.ndarray, clean: np.ndarray) -> dict[int, float]:
    """The mean gain over the blocks that excite a band and hold no artefact.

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
