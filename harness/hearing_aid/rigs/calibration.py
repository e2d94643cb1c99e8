"""What turns a card's digital levels into pascal, and the audio driver that applies it."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import scipy.fft
from pydantic import AwareDatetime, PositiveFloat, model_validator

from hearing_aid.audio import Audio
from hearing_aid.audio.events import EARS, Ear
from hearing_aid.audio.levels import BANDS_HZ
from hearing_aid.errors import HearingAidError
from hearing_aid.files.schema import Schema
from hearing_aid.project.rigs import CardSettings, Coupler, RigSettings
from hearing_aid.records.folder import read_record, safe_name
from hearing_aid.records.run import Channel
from hearing_aid.records.take import Take, Witnesses
from hearing_aid.records.test_box import Box
from hearing_aid.rigs.card import Card
from hearing_aid.rigs.devices import lasting_name
from hearing_aid.rigs.faults import RigError
from hearing_aid.rigs.protocols import WaitUntil

SPARE_LATENCY_S = 0.1
"""Latency differs from stream to stream."""


class Calibration(Schema):
    format_version: Literal[2] = 2
    made: AwareDatetime
    expires: AwareDatetime
    card: CardSettings
    full_scale_pa: dict[str, PositiveFloat]
    """What a sample of 1.0 stands for, by input. For the loopback, that is pressure at the head."""
    output_pa: PositiveFloat
    """The pressure at the head for an output sample of 1.0."""
    equaliser_db: tuple[float, ...]
    """Per band, what makes the loudspeaker flat."""
    unaided_db: dict[Ear, tuple[float, ...]]
    """Per ear and band, the gain from the head with the aids off."""
    latency_s: float
    noise_db_spl: dict[Ear, float] = {}
    """What each ear records in silence with the aids off, from 200 to 5000 Hz."""

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        """Version 1 always had two ears, and listed them left first."""
        if isinstance(stored, dict) and stored.get("format_version") == 1:
            unaided_db = stored.get("unaided_db")
            by_ear = dict(zip(EARS, unaided_db, strict=True)) if isinstance(unaided_db, list) else unaided_db
            return stored | {"format_version": 2, "unaided_db": by_ear}
        return stored

    @model_validator(mode="after")
    def _covers_every_input(self) -> Self:
        if lacking := (self.card.inputs.keys() - self.full_scale_pa) | {*self.card.ears} - {*self.unaided_db}:
            raise ValueError(f"it has no figures for the input `{min(lacking)}`")
        return self


def calibration_path(name: str, settings: RigSettings, root: Path) -> Path:
    return root / (settings.calibration or f"calibration/{safe_name(name)}.json")


def read_calibration(path: Path, card: CardSettings) -> Calibration:
    try:
        calibration = read_record(Calibration, path)
    except FileNotFoundError:
        raise RigError("uncalibrated", f"The rig has no calibration: there is no {path}.") from None
    except HearingAidError as error:
        raise RigError("uncalibrated", str(error)) from error
    then, now = _wiring(calibration.card), _wiring(card)
    unused = {*EARS} - {*card.ears}
    if changed := [key for key in now if now[key] != then[key] and key not in unused]:
        raise RigError("uncalibrated", f"The card's {', '.join(changed)} changed since {path} was made.")
    return calibration


def _wiring(card: CardSettings) -> dict[str, object]:
    """Return what a calibration depends on. A card that only got another port's number is the same card."""
    names = {key: lasting_name(getattr(card, key) or "").replace("*", "") for key in ("name", "output_name")}
    return card.model_dump(exclude={"timeout_s", "environment"}) | names


def refuse_if_expired(calibration: Calibration) -> None:
    if datetime.now(UTC) > calibration.expires:
        raise RigError("calibration-expired", f"The calibration expired on {calibration.expires:%Y-%m-%d}.")


def equalised(sound: Audio, equaliser_db: Collection[float]) -> np.ndarray:
    """Return the mono samples, filtered with no delay."""
    if not any(equaliser_db):
        return sound.samples[:, 0]
    size = scipy.fft.next_fast_len(sound.length, real=True)
    hz = scipy.fft.rfftfreq(size, 1 / sound.rate_hz)
    gain = 10 ** (np.interp(np.log(hz + 1), np.log(BANDS_HZ), list(equaliser_db)) / 20)
    spectrum = scipy.fft.rfft(sound.samples[:, 0], size) * gain.astype(np.float32)
    return scipy.fft.irfft(spectrum, size)[: sound.length]


class CalibratedCard:
    def __init__(
        self,
        card: Card,
        calibration: Calibration,
        coupler: Coupler,
        responses_db: dict[str, dict[float, float]],
    ) -> None:
        self.card = card
        self._coupler = coupler
        self.calibration = calibration
        scale_pa = calibration.full_scale_pa.get("reference_microphone")
        known = {"responses_db": responses_db, "noise_db_spl": calibration.noise_db_spl}
        self._box = Box.model_validate(known | {"microphone_full_scale_pa": scale_pa}) if scale_pa else None

    def play(self, stimulus: Audio, seed: int, alongside: Collection[Callable[[WaitUntil], None]]) -> Take:
        known, rate_hz = self.calibration, self.card.settings.rate_hz
        tail = round((known.latency_s + SPARE_LATENCY_S) * rate_hz)
        digital = Audio(
            np.pad(stimulus.resampled(rate_hz).samples[:, 0], (0, tail)) / known.output_pa, rate_hz
        )
        loudspeaker = equalised(digital, known.equaliser_db)
        if (peak := np.abs(loudspeaker).max()) > 1:
            raise RigError(
                "too-loud",
                f"The stimulus is {20 * np.log10(peak):.1f} dB over the card's full scale. "
                "A higher amplifier gain and a new calibration would make room for it.",
            )
        capture = self.card.exchange(loudspeaker, np.clip(digital.samples[:, 0], -1, 1), alongside)

        ears = self.card.settings.ears

        def witness(role: str) -> Audio | None:
            samples = capture.inputs.get(role)
            return None if samples is None else Audio(samples * known.full_scale_pa[role], rate_hz)

        return Take(
            recording=Audio(np.stack([capture.inputs[ear] for ear in ears], axis=1), rate_hz),
            channels={
                ear: Channel(full_scale_pa=known.full_scale_pa[ear], coupler=self._coupler) for ear in ears
            },
            stimulus=stimulus,
            programme_s=(0, stimulus.duration_s),
            witnesses=Witnesses(
                known.unaided_db,
                witness("reference_microphone"),
                witness("loopback"),
                capture.flagged,
            ),
            box=self._box,
        )

    def close(self) -> None:
        self.card.close()
