"""The steps of `rig calibrate`: a calibrator on each microphone, then the loudspeaker, then the aids off."""

from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np

from hearing_aid.alignment import align
from hearing_aid.audio import Audio, pascal, rms
from hearing_aid.audio.events import EARS, Ear
from hearing_aid.audio.levels import BANDS_HZ, CLIPPED, band_power, db, db_spl, frames_of
from hearing_aid.audio.stimulus import pink_noise, ramped
from hearing_aid.errors import HearingAidError
from hearing_aid.project.rigs import RigSettings
from hearing_aid.records.test_box import NOISE_BAND_HZ
from hearing_aid.rigs.calibration import Calibration, equalised
from hearing_aid.rigs.card import Card

MICROPHONE = "reference_microphone"
NOISE_S = 1.0
LONGEST_LATENCY_S = 0.8
SEARCH_DBFS = (-60, -50, -40)
"""Until the loudspeaker has been heard, nothing louder is played."""
LOUDEST_DBFS = -20
MEASURING_DB_SPL = 70
EQUALISER_DB = 10
MOST_UNAIDED_DB = 12
OPEN_EAR_BANDS = BANDS_HZ <= 800
"""Below the resonances of pinna and canal, an open ear hears what arrives at the head."""


def calibrate(
    settings: RigSettings,
    calibrator_db_spl: float,
    have_done: Callable[[str], None],
    tell: Callable[[str], None],
) -> Calibration:
    """Lead the user through a calibration.

    `have_done` returns when the user has done a task, and `tell` shows a result.
    """
    if not settings.card:
        raise HearingAidError("A simulated rig needs no calibration.")
    with closing(Card(settings.card)) as card:
        card.exchange(np.zeros(1))  # Find a card that cannot be opened before the user starts to work.
        full_scale_pa = {}
        for role in (role for role in settings.card.inputs if role != "loopback"):
            have_done(f"Put the {calibrator_db_spl:g} dB calibrator on the {_named(role)} and switch it on")
            full_scale_pa[role] = _sensitivity_pa(card, role, calibrator_db_spl)
            tell(f"The {_named(role)} clips at {db_spl(full_scale_pa[role] ** 2):.0f} dB SPL.")
        speaker = _Loudspeaker(card, full_scale_pa, min(MEASURING_DB_SPL, settings.max_level_db_spl))
        ears, open_db = settings.card.ears, {}
        aids_off = f"put {'both aids in the ears' if ears[1:] else 'the aid in the ear'}, switched off"
        if MICROPHONE in full_scale_pa:
            have_done(
                f"Take the calibrator off, set the reference microphone beside the head, and {aids_off}"
            )
            speaker.measure()
        else:
            which = "both ears" if ears[1:] else "the ear"
            have_done(f"Take the calibrator off, and leave {which} open, with no aid")
            speaker.measure()
            open_db = speaker.gains_db()
            have_done(f"Now {aids_off}")
        peak_db_spl, latency_ms = db_spl(speaker.output_pa**2), speaker.latency_s * 1000
        tell(f"The loudspeaker gives peaks of up to {peak_db_spl:.0f} dB SPL, after {latency_ms:.0f} ms.")
        gains_db = speaker.gains_db()
        noise_db_spl = _noise_db_spl(card, full_scale_pa)
    _check_aids_off(ears, gains_db, open_db)
    if "loopback" in gains_db:
        full_scale_pa["loopback"] = 10 ** (-np.median(gains_db["loopback"]) / 20)
    made = datetime.now(UTC)
    return Calibration(
        made=made,
        expires=made + timedelta(days=settings.calibration_days),
        card=settings.card,
        full_scale_pa=full_scale_pa,
        output_pa=speaker.output_pa,
        equaliser_db=speaker.equaliser_db.round(2).tolist(),
        unaided_db={ear: gains_db[ear].round(2).tolist() for ear in ears},
        latency_s=speaker.latency_s,
        noise_db_spl=noise_db_spl,
    )


def _check_aids_off(
    ears: Sequence[Ear], gains_db: dict[str, np.ndarray], open_db: dict[str, np.ndarray]
) -> None:
    """Refuse a skipped step, which would make every scenario too loud or every aid look dead."""
    for ear in ears:
        if np.median(gains_db[ear]) > MOST_UNAIDED_DB:
            raise HearingAidError(f"The {ear} ear amplifies. Switch its aid off, and calibrate again.")
        if open_db and np.abs(gains_db[ear] - open_db[ear]).max() < 1:
            raise HearingAidError(
                f"The {ear} ear sounds the same with the aid as without. "
                "Calibrate again, and leave it open until you are asked for the aids."
            )


def _noise_db_spl(card: Card, full_scale_pa: dict[str, float]) -> dict[Ear, float]:
    """Return what each ear records in silence. The test box must know that this noise is not the aid's."""
    rate_hz, levels = card.settings.rate_hz, {}
    inputs = card.exchange(np.zeros(rate_hz * 3 // 2)).inputs
    for ear in card.settings.ears:
        # A second of sound has one bin to the hertz.
        spectrum = np.fft.rfft(inputs[ear][-rate_hz:] * np.hanning(rate_hz))[slice(*NOISE_BAND_HZ)]
        power = np.sum(np.abs(spectrum) ** 2) * 16 / 3 * (full_scale_pa[ear] / rate_hz) ** 2
        levels[ear] = round(float(db_spl(power)), 1)
    return levels


def _named(role: str) -> str:
    return f"{role} ear" if role in EARS else role.replace("_", " ")


def _sensitivity_pa(card: Card, role: str, level_db_spl: float) -> float:
    rate_hz = card.settings.rate_hz
    inputs = {
        name: samples[-rate_hz // 2 :] for name, samples in card.exchange(np.zeros(rate_hz)).inputs.items()
    }
    tones = {name: _tone_rms(samples) for name, samples in inputs.items()}
    where = f"the {_named(role)} (input {card.settings.inputs[role]})"
    if np.abs(inputs[role]).max() >= CLIPPED:
        raise HearingAidError(f"The calibrator clips {where}. Lower its gain: aids reach 130 dB SPL.")
    if not tones[role] > 0.95 * np.std(inputs[role]):
        elsewhere = [name for name in inputs if tones[name] > 0.95 * np.std(inputs[name])]
        if elsewhere and (name := max(elsewhere, key=tones.__getitem__)):
            raise HearingAidError(
                f"The calibrator is heard on input {card.settings.inputs[name]}, not on {where}. "
                "Swap the cables, or the channels in the card's table."
            )
        raise HearingAidError(
            f"No steady tone on {where}. Check the calibrator, the microphone's power and cable, and "
            "that the input is not muted. On Windows, allow microphone access and turn off enhancements."
        )
    for name, tone in tones.items():
        if name != role and tone > 0.5 * tones[role] and tone > 0.95 * np.std(inputs[name]):
            raise HearingAidError(
                f"The calibrator on {where} is as loud on input {card.settings.inputs[name]}. "
                "Check the channels, and turn off mono mixing and audio enhancements."
            )
    return pascal(level_db_spl) / tones[role]


def _tone_rms(samples: np.ndarray) -> float:
    """Return the RMS of the strongest tone in half a second. It starts at 200 Hz, to leave out mains hum."""
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))[100:]) ** 2
    peak = int(power.argmax())
    return float(np.sqrt(power[max(peak - 5, 0) : peak + 6].sum() * 16 / 3) / len(samples))


class _Loudspeaker:
    """Learns the loudspeaker's level, response and latency from noise."""

    def __init__(self, card: Card, full_scale_pa: dict[str, float], level_db_spl: float) -> None:
        self._card, self._full_scale_pa, self._level_db_spl = card, full_scale_pa, level_db_spl
        self._by_microphone = MICROPHONE in full_scale_pa
        self._listeners = [MICROPHONE] if self._by_microphone else list(card.settings.ears)
        self.output_pa = 1.0
        self.equaliser_db = np.zeros(len(BANDS_HZ))
        self.latency_s = 0.0

    def measure(self) -> None:
        for level_dbfs in SEARCH_DBFS:
            played, heard = self._play(10 ** (level_dbfs / 20))
            (alignment,) = align(heard[self._listeners[0]], played)
            if alignment.found:
                break
        else:
            raise HearingAidError(
                f"The {_named(self._listeners[0])} does not hear the loudspeaker. Check its power, its cable "
                f"to output {self._card.settings.loudspeaker} and the amplifier's gain."
            )
        self.latency_s = max(alignment.lag_s, 0)
        if self.latency_s > LONGEST_LATENCY_S:
            raise HearingAidError(f"The latency is {self.latency_s:.1f} s. Choose a smaller `buffer_ms`.")
        # At this low level, noise counts as sound. That errs on the safe side for the next step.
        self._adjust_level(self._gains_db(played, heard))
        gains_db = self.gains_db()
        self._adjust_level(gains_db)
        if self._by_microphone:
            response_db = gains_db[MICROPHONE] - np.median(gains_db[MICROPHONE])
            self.equaliser_db = np.clip(-response_db, -EQUALISER_DB, EQUALISER_DB)
            self._adjust_level(self.gains_db())

    def _adjust_level(self, gains_db: dict[str, np.ndarray]) -> None:
        bands = slice(None) if self._by_microphone else OPEN_EAR_BANDS
        self.output_pa *= 10 ** (np.median([gains_db[role][bands] for role in self._listeners]) / 20)

    def gains_db(self) -> dict[str, np.ndarray]:
        """Per input and band, the gain from the head."""
        digital_rms = min(pascal(self._level_db_spl) / self.output_pa, 10 ** (LOUDEST_DBFS / 20))
        played, heard = self._play(digital_rms)
        if "loopback" in heard and not align(heard["loopback"], played)[0].found:
            card = self._card.settings
            raise HearingAidError(
                f"Wire output {card.loopback_output} to input {card.loopback}, the loopback."
            )
        return self._gains_db(played, heard)

    def _play(self, digital_rms: float) -> tuple[Audio, dict[str, Audio]]:
        rate_hz = self._card.settings.rate_hz
        noise = ramped(pink_noise(NOISE_S, 0, rate_hz)).samples[:, 0]
        tail_s = self.latency_s + 0.2 if self.latency_s else LONGEST_LATENCY_S
        played = Audio(np.pad(noise * (digital_rms / rms(noise)), (0, round(tail_s * rate_hz))), rate_hz)
        loudspeaker = np.clip(equalised(played, self.equaliser_db), -1, 1)
        inputs = self._card.exchange(loudspeaker, played.samples[:, 0]).inputs
        for role, samples in inputs.items():
            if not np.abs(samples).max() < CLIPPED:
                raise HearingAidError(
                    f"The {_named(role)} clips. Switch the aids off, or lower the input's gain."
                )
        scales = {role: self._full_scale_pa.get(role, 1) for role in inputs}
        return played, {role: Audio(inputs[role] * scales[role], rate_hz) for role in inputs}

    def _gains_db(self, played: Audio, heard: dict[str, Audio]) -> dict[str, np.ndarray]:
        sent = band_power(played)[0, frames_of((0.1, NOISE_S - 0.1))].mean(axis=0) * self.output_pa**2
        during = frames_of((self.latency_s + 0.1, self.latency_s + NOISE_S - 0.1))
        return {role: db(band_power(sound)[0, during].mean(axis=0) / sent) for role, sound in heard.items()}
