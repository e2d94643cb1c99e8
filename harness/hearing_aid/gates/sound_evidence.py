"""Says when, in which band and how a take departs from the baseline, and cuts out a picture of it."""

from collections.abc import Mapping, Sequence

import numpy as np

from hearing_aid.analysis.measures.sound import AROUND_S, VIEWS
from hearing_aid.audio.events import FRAME_S, Ear
from hearing_aid.audio.spectra import BIN_HZ
from hearing_aid.gates.sound import EXTREMES, MEAN, Range
from hearing_aid.records.run import GateResult, TakeRecord
from hearing_aid.records.sound import EarLevels, EarRange, Grid, SoundPicture

_TELLING_DB = {"click_db": 5, "gap_db": 5, MEAN: -100}
"""Of several failures, a brief one describes the fault best, and the mean worst."""
_SHORT_S = 0.07
_PICTURE_STEPS = 400
_PICTURE_CELLS = 3000


def explained(
    gates: Sequence[GateResult], takes: Sequence[TakeRecord], stored: Mapping[Ear, EarRange]
) -> list[GateResult]:
    """Return the gates, with a description and a picture on each ear's plainest failure of `sound`."""
    gates = list(gates)
    for ear, one in stored.items():
        failed = [
            gate
            for gate in gates
            if gate.quantity in (*EXTREMES, MEAN) and gate.ear == ear and (gate.excess or 0) > 0
        ]
        if failed:
            gate = max(failed, key=lambda gate: (gate.value or 0) + _TELLING_DB.get(gate.quantity, 0))
            gates[gates.index(gate)] = _explained(gate, ear, takes, Range.unpacked(one))
    return gates


def _explained(gate: GateResult, ear: Ear, takes: Sequence[TakeRecord], allowed: Range) -> GateResult:
    take = max(takes, key=lambda take: getattr(take.measures[ear], gate.quantity) or 0)
    assert take.sound
    levels = take.sound.ears[ear]
    name, sign = EXTREMES.get(gate.quantity, ("bands", 0))
    excesses, view = allowed.excess(levels), VIEWS[name]
    excess = np.nan_to_num(excesses[name])
    step, band = np.unravel_index((sign * excess if sign else np.abs(excess)).argmax(), excess.shape)
    worst_db = float(excess[step, band])
    plain = excess * np.sign(worst_db) >= max(abs(worst_db) / 2, abs(worst_db) - 10)
    steps, bands = _run_around(plain[:, band], int(step)), _run_around(plain[step], int(band))
    step_s = view.step_frames(take.programme_s[1] - take.programme_s[0]) * FRAME_S
    start_s = take.programme_s[0] - AROUND_S + take.alignment[ear].lag_s
    edges_hz = (np.array(view.edges) - 0.5) * BIN_HZ
    word = (
        _word(worst_db, len(steps) * step_s, excess, _is_tonal(levels, excesses))
        if sign
        else "a change all through"
    )
    told = (
        f" It is like {word}: {abs(worst_db):.0f} dB too {'loud' if worst_db > 0 else 'soft'} from "
        f"{edges_hz[bands.start]:.0f} to {edges_hz[bands.stop]:.0f} Hz, for {len(steps) * step_s:.2f} s."
    )
    width = min(_PICTURE_STEPS, _PICTURE_CELLS // excess.shape[1])
    first = max(min(int(step) - width // 2, len(excess) - width), 0)
    shown = slice(first, first + width)
    picture = SoundPicture(
        start_s=round(start_s + first * step_s, 4),
        step_s=step_s,
        edges_hz=tuple(edges_hz.round().tolist()),
        baseline=Grid.of(allowed.usual[name][shown]),
        take=Grid.of(levels.views[name].db[shown]),
        above=Grid.of(np.maximum(excesses[name][shown], 0)),
        below=Grid.of(np.maximum(-excesses[name][shown], 0)),
    )
    return gate.model_copy(
        update={
            "message": gate.message + told,
            "picture": picture,
            "worst_at_s": round(max(start_s + steps.start * step_s, 0), 3),
            "evidence": take.recording and take.recording.path,
        }
    )


def _run_around(marked: np.ndarray, at: int) -> range:
    gaps = np.flatnonzero(~marked)
    return range(gaps[gaps < at].max(initial=-1) + 1, gaps[gaps > at].min(initial=len(marked)))


def _is_tonal(levels: EarLevels, excesses: Mapping[str, np.ndarray]) -> bool:
    """Return True if, where most is added, nearly all of it lies in a few bins."""
    excess = np.nan_to_num(excesses["tones"])
    at = excess.max(axis=1).argmax()
    added = np.sort(np.where(excess[at] > excess[at].max() / 2, 10 ** (levels.views["tones"].db[at] / 10), 0))
    return bool(excess.max() > 5 and added[-4:].sum() > 0.9 * added.sum())


def _word(worst_db: float, length_s: float, excess: np.ndarray, is_tonal: bool) -> str:
    if worst_db < 0:
        return "a gap" if length_s < _SHORT_S or worst_db < -15 else "a loss of sound"
    plain = excess > worst_db / 4
    if length_s < _SHORT_S and plain.any(axis=1).mean() < 0.04:
        return "a click"
    if is_tonal:
        return "a tone"
    return "hiss" if plain.any(axis=1).mean() > 0.85 and plain.any(axis=0).mean() > 0.5 else "distortion"
