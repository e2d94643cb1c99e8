"""What a channel shows by itself. A rig's take and any other recording both need these checks."""

from functools import cached_property

import numpy as np

from hearing_aid.audio import Sound
from hearing_aid.audio.events import FRAME_S
from hearing_aid.audio.levels import db

BLOCK_FRAMES = 16
BLOCK_S = BLOCK_FRAMES * FRAME_S
SILENT_POWER = 1e-16
_BLOCK_MEAN = np.full(BLOCK_FRAMES, 1 / BLOCK_FRAMES, dtype=np.float32)
_BAND_MEAN = np.full(8, 1 / 8, dtype=np.float32)


def same_ear(sound: Sound, within_db: float = np.inf) -> bool:
    """Return True if the sound has two channels that hold one ear throughout, at either polarity.

    Two ears differ in path and noise. Differencing takes out hum and offset, which they share.
    """
    sounding = False
    for start in range(0, sound.length if sound.channels == 2 else 0, sound.rate_hz):
        left, right = np.diff(sound.read(start, start + sound.rate_hz).T.astype(float), axis=1)
        if left.any() or right.any():
            powers = left @ left, right @ right
            if (left @ right) ** 2 <= (1 - 1e-4) * np.prod(powers) or np.ptp(
                np.log10(powers)
            ) > within_db / 10:
                return False
            sounding = True
    return sounding


class Activity:
    """Whether a channel holds sound, or only what a dead input gives: zeros, hiss and hum."""

    def __init__(self, power: np.ndarray) -> None:
        """`power` is a spectrogram, shaped (frames, bins)."""
        count = len(power) // BLOCK_FRAMES
        in_time = _BLOCK_MEAN @ power[: count * BLOCK_FRAMES].reshape(count, BLOCK_FRAMES, -1)
        self.blocks = in_time[:, 3:123].reshape(count, -1, 8) @ _BAND_MEAN
        """Mean power in blocks of 0.1 s and bands of 600 Hz, above any hum."""
        self.silent = bool(self.blocks.max() < SILENT_POWER)

    @property
    def lively(self) -> bool:
        """Whether the channel holds more than steady noise."""
        return not self.silent and bool((np.abs(self._strays_db) > 6).any(axis=1).sum() >= 3)

    @property
    def varied(self) -> bool:
        """Whether its spectrum changes shape, which that of clicks or of a wandering noise floor does not."""
        return bool((np.ptp(self._strays_db, axis=1) > 10).mean() > 0.25)

    @property
    def wavers(self) -> bool:
        """Whether its level changes more than that of steady noise, as street noise or rain does."""
        # Chance moves half of the blocks by 0.4 dB. The median ignores clicks, but needs 2 s.
        spread_db = np.median(np.abs(self._strays_db), axis=0)
        return len(self._strays_db) >= 2 / BLOCK_S and bool((spread_db > 0.65).sum() >= 4)

    @cached_property
    def _strays_db(self) -> np.ndarray:
        """How far each band is from its usual level. Padding is left out, with the blocks at its edges."""
        sounding = self.blocks[self.blocks.max(axis=1) >= self.blocks.max() * 1e-10]
        sounding = sounding[1:-1] if len(sounding) > 2 else sounding
        usual = np.median(sounding, axis=0)
        floor = usual.max() * 1e-6 + np.float32(1e-20)
        return db((sounding + floor) / (usual + floor))
