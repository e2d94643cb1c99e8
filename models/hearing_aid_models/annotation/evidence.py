"""Whether a recording can be judged. A dead ear has no howl either, and must not come out as clean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hearing_aid.alignment import find_lags
from hearing_aid.audio import Audio
from hearing_aid.detection import Detector
from hearing_aid.events import EARS, FRAME_S, frame_count, spans, to_mask
from hearing_aid_models.detector.prediction import TINY
from hearing_aid_models.detector.stretches import Stretch, other_ears

_BLOCK_FRAMES = 16
_SILENT_POWER = 1e-16
_DROPOUT_S = 3.0


@dataclass(frozen=True)
class Evidence:
    """What one stretch shows of one ear."""

    start_s: float
    reference_power: float
    alive: bool
    """It holds the reference or a howl; with no reference, more than steady noise."""
    lively: bool
    silent: bool
    dropout_at_s: float | None


def gather(stretch: Stretch, detector: Detector) -> list[Evidence]:
    """One entry per ear."""
    start_s = (stretch.first_frame + stretch.own.start) * FRAME_S
    evidence = []
    for ear, heard in enumerate(stretch.heard):
        blocks = _blocks(heard)
        silent, lively, dropout_at_s = bool(blocks.max() < _SILENT_POWER), _is_lively(blocks), None
        if stretch.played is None:
            reference_power, alive = 1.0, lively or _ears_agree(stretch)
        else:
            played = stretch.played[ear]
            reference_power = float(played[::8].mean())
            alive = stretch.lags[ear][1] >= 0.5 or _same_drone(heard, played)
            if alive and (frame := _dropout(heard, played, blocks)) is not None:
                dropout_at_s = (stretch.first_frame + frame) * FRAME_S
        alive = not silent and (alive or _mostly_howl(stretch, ear, detector))
        evidence.append(
            Evidence(start_s, reference_power, alive, lively and not silent, silent, dropout_at_s)
        )
    return evidence


def objection(evidence: Sequence[Sequence[Evidence]], has_reference: bool) -> str | None:
    """Why the recording cannot be judged, from each stretch's evidence, or None if it can."""
    ears = list(zip(*evidence, strict=True))
    names = [f"the {ear} ear" for ear in EARS] if len(ears) > 1 else ["the recording"]
    check = "Check the aid's battery, the cables and the recorder's inputs"
    for name, stretches in zip(names, ears, strict=True):
        if all(one.silent for one in stretches):
            return f"{name} has only silence. {check}."
        if not any(one.alive or one.lively for one in stretches):
            hint = "" if has_reference else ". If the programme was itself a steady sound, give its reference"
            return f"{name} has only noise. {check}{hint}."
    for name, stretches in zip(names, ears, strict=True) if has_reference else ():
        loudest = max(one.reference_power for one in stretches)
        playing = [one for one in stretches if one.reference_power >= loudest / 100]
        lost = [one for one in playing if not one.alive]
        for one in playing:
            at_s = one.dropout_at_s if one.alive or one.lively else one.start_s
            if at_s is not None:
                return f"{name} falls silent at about {at_s:.0f} s, while the reference plays. {check}."
        if len(lost) > len(playing) / 4:
            return (
                f"the reference does not belong: it is not found in {name} from {lost[0].start_s:.0f} s, "
                "within 5 s either way. Give the file that was played, or use --no-reference."
            )
    return None


def _blocks(power: np.ndarray) -> np.ndarray:
    """Mean power in blocks of 0.1 s and bands of 600 Hz, above any hum."""
    count = len(power) // _BLOCK_FRAMES
    in_time = power[: count * _BLOCK_FRAMES].reshape(count, _BLOCK_FRAMES, -1).mean(axis=1)
    return in_time[:, 3:123].reshape(count, -1, 8).mean(axis=2)


def _is_lively(blocks: np.ndarray) -> bool:
    """Whether some band strays from its usual level, by more than noise does and for longer than a click."""
    sounding = blocks[blocks.max(axis=1) >= blocks.max() * 1e-10][1:-1] + TINY
    if len(sounding) < 3:
        return False
    usual = np.median(sounding, axis=0)
    carrying = usual > usual.max() * 1e-6
    strays = (sounding > 4 * np.maximum(usual, usual.max() * 1e-6)) | (carrying & (sounding < usual / 4))
    return bool(strays.any(axis=1).sum() >= 3)


def _ears_agree(stretch: Stretch) -> bool:
    """A steady programme, such as an engine, is in both ears; each ear's own noise is not."""
    if not other_ears(stretch.heard).any():
        return False
    return find_lags(stretch.heard[:1], stretch.heard[1], -4, 4)[0][1] >= 0.5


def _same_drone(heard: np.ndarray, played: np.ndarray) -> bool:
    """Whether the same steady tones are in both. They have no changes to align by."""
    ours, theirs = (_steady_peaks_db(power) for power in (heard, played))
    return bool(theirs.max() > 10 and ours @ theirs > 0.75 * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _steady_peaks_db(power: np.ndarray) -> np.ndarray:
    spectrum = np.median(power[::8], axis=0)
    level_db = 10 * np.log10(spectrum + spectrum.max() * 1e-3 + TINY)
    around = sliding_window_view(np.pad(level_db, 6, "reflect"), 13)
    return np.maximum(level_db - np.median(around, axis=1) - 2, 0)


def _dropout(heard: np.ndarray, played: np.ndarray, blocks: np.ndarray) -> int | None:
    """Where the ear first goes very quiet for seconds and does not follow the reference, as a frame."""
    level, reference = blocks.sum(axis=1), _blocks(played).sum(axis=1)
    loud = reference > np.quantile(reference, 0.9) / 30
    for start, stop in spans(level < level.max() / 300) * _BLOCK_FRAMES:
        if (
            loud[start // _BLOCK_FRAMES : stop // _BLOCK_FRAMES].sum() * _BLOCK_FRAMES * FRAME_S
            > _DROPOUT_S / 2
        ):
            follows = find_lags(heard[None, start:stop], played[start:stop], -1, 1)[0][1] >= 0.35
            if not follows and (stop - start) * FRAME_S > _DROPOUT_S:
                return int(start)
    return None


def _mostly_howl(stretch: Stretch, ear: int, detector: Detector) -> bool:
    """A howl can drown the programme. That is a failed aid, not a bad recording."""
    rate_hz = stretch.recording.rate_hz
    start, stop = (
        round((stretch.first_frame + n) * FRAME_S * rate_hz) for n in (stretch.own.start, stretch.own.stop)
    )
    alone = Audio(stretch.recording.read(start, stop)[:, ear], rate_hz)
    return bool(to_mask(detector.detect(alone, None), frame_count(alone.duration_s), "howl").mean() > 0.5)
