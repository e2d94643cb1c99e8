"""Sounds that a scenario can play without a file."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from hearing_aid.audio import Audio
from hearing_aid.audio.stimulus import pink_noise
from hearing_aid.files.schema import Schema
from hearing_aid.files.toml import lower_case

RATE_HZ = 24_000


class Generated(Schema):
    kind: Annotated[Literal["silence", "noise", "tone", "sweep"], BeforeValidator(lower_case)]
    hz: float | None = Field(None, ge=50, le=10_000, description="The tone, or where the sweep starts.")
    to_hz: float | None = Field(None, ge=50, le=10_000, description="Where the sweep ends.")
    pulses_hz: float | None = Field(None, ge=0.5, le=50, description="How often a second it is on and off.")
    step_db: float = Field(
        0, ge=0, le=60, description="The first second, and every other, is so much softer."
    )

    @model_validator(mode="after")
    def _has_its_frequencies(self) -> Self:
        needed = {"tone": ["hz"], "sweep": ["hz", "to_hz"]}.get(self.kind, [])
        if [key for key in ("hz", "to_hz") if getattr(self, key)] != needed:
            raise ValueError(
                f"{self.kind} takes {' and '.join(map('`{}`'.format, needed)) or 'no frequency'}"
            )
        return self

    def sound(self, duration_s: float, level_db_spl: float) -> Audio:
        """Return the sound in pascal. The noise is pink, and a sweep spends the same time in each octave."""
        sound = self._pulsed(self._steady(duration_s, level_db_spl), level_db_spl)
        soft = np.arange(sound.length) // RATE_HZ % 2 == 0
        return Audio(sound.samples[:, 0] * np.where(soft, 10 ** (-self.step_db / 20), 1), RATE_HZ)

    def _pulsed(self, steady: Audio, level_db_spl: float) -> Audio:
        if not self.pulses_hz or self.kind == "silence":
            return steady
        swing = np.sin(2 * np.pi * self.pulses_hz * np.arange(steady.length) / RATE_HZ)
        envelope = np.sin(np.pi / 2 * np.clip(3 * swing, 0, 1)) ** 2  # Its edges are soft, and do not click.
        return Audio(steady.samples[:, 0] * envelope, RATE_HZ).at_level(level_db_spl)

    def _steady(self, duration_s: float, level_db_spl: float) -> Audio:
        length = round(duration_s * RATE_HZ)
        if self.hz:
            hz = np.geomspace(self.hz, self.to_hz or self.hz, length)
            return Audio(np.sin(2 * np.pi * np.cumsum(hz) / RATE_HZ), RATE_HZ).at_level(level_db_spl)
        if self.kind == "noise":
            return pink_noise(duration_s, level_db_spl, RATE_HZ)
        return Audio(np.zeros(length), RATE_HZ)
