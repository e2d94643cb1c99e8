"""The tones of a data sheet, and the figures that follow from them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np

from hearing_aid.project.test_box import TONES_HZ
from hearing_aid.test_box.dynamics import attack_and_release
from hearing_aid.test_box.purity import Figure, distortion_percent, input_noise_db_spl
from hearing_aid.test_box.quantities import HFA_HZ, curve, reading
from hearing_aid.test_box.signals import Signals
from hearing_aid.test_box.tones import Step, Tone, placed, read_tone

HEADROOM_DB = 77
"""At the reference test setting, the HFA gain is this far under the HFA OSPL90."""
_SETTING_TOLERANCE_DB = 1.5
_RANGE_DB = 20
_SUPPRESSION_DB = 0.5
_MOST_UNSTEADY = 5
_AGAIN_HZ = (2500, 1600, 1000, 800, 560, 400, 280, 200)
"""These follow each sweep. An aid that adapts to tones gives them another gain the second time."""
_AGAIN_DB = 0.3


def _tones(part: str, frequencies_hz: Sequence[int], level_db_spl: int, lead_s: float) -> list[Step]:
    """The first tone is longer, so that a compressor can follow the new level."""
    return [Step(part, hz, level_db_spl, 0.2 + lead_s * (hz == frequencies_hz[0])) for hz in frequencies_hz]


def _input_output(*levels_db_spl: int) -> list[Step]:
    return [Step("input-output", 2000, level_db_spl, 0.3) for level_db_spl in levels_db_spl]


# Within a take the level only rises, since a compressor follows a rise sooner than a fall.
FULL_ON = [
    *_tones("50", TONES_HZ, 50, 2.6),
    *_tones("again", _AGAIN_HZ, 50, 0),
    *_tones("60", HFA_HZ, 60, 0.3),
    *_tones("90", TONES_HZ, 90, 0.5),
]
PROBE = _tones("60", HFA_HZ, 60, 1.0)
REFERENCE = [
    Step("silence", 0, 0, 2.5, 1.2),
    *_tones("50", HFA_HZ, 50, 0.3),
    *_input_output(50),
    Step("input-output", 2000, 55, 0.7),
    Step("step", 2000, 90, 1.3),
    Step("step", 2000, 55, 3.6),
    *_tones("60", TONES_HZ, 60, 0.3),
    *_tones("again", _AGAIN_HZ, 60, 0),
    *_input_output(60, 65),
    Step("distortion", 1600, 65, 0.8, 0.55),
    Step("distortion", 500, 70, 0.8, 0.55),
    Step("distortion", 800, 70, 0.8, 0.55),
    *_input_output(70, 75, 80, 85, 90),
]


class Played:
    """One ear's take of stepped tones."""

    def __init__(self, steps: Sequence[Step], signals: Signals) -> None:
        self.signals, self.placed = signals, placed(steps)
        audible = (one for one in self.placed if 0 < one.step.hz < signals.highest_hz)
        self.tones = {one: read_tone(signals, one) for one in audible}

    def part(self, name: str) -> list[Tone]:
        return [tone for tone in self.tones.values() if tone.step.part == name]

    def hfa_gain_db(self, part: str) -> float | None:
        tones = self._hfa(part)
        return fmean(tone.gain_db for tone in tones) if tones else None

    def hfa_output_db_spl(self, part: str) -> float | None:
        tones = self._hfa(part)
        return fmean(tone.total_db_spl for tone in tones) if tones else None

    def adapts(self, sweep: str) -> bool:
        """Return True if many tones of the sweep do not hold still, or two get another gain later."""
        first = {tone.step.hz: tone for tone in self.part(sweep)}
        changed = sum(
            abs(tone.gain_db - first[tone.step.hz].gain_db) > _AGAIN_DB + tone.chance_db / 2
            for tone in self.part("again")
        )
        return changed > 1 or sum(not tone.is_steady for tone in first.values()) > _MOST_UNSTEADY

    def _hfa(self, part: str) -> list[Tone]:
        tones = [tone for tone in self.part(part) if tone.step.hz in HFA_HZ]
        return tones if all(tone.is_sound for tone in tones) else []


def excess_gain_db(full_on: Played, now: Played) -> float | None:
    """Return how far the gain is over that of the reference test setting, if the tones show it."""
    most_db_spl, gain_db = full_on.hfa_output_db_spl("90"), now.hfa_gain_db("60")
    return None if most_db_spl is None or gain_db is None else gain_db - (most_db_spl - HEADROOM_DB)


def fights_tones(full_on: Played, noise_gain_db: float) -> bool:
    """Return True if the aid adapts to tones, or they get less gain than louder noise does.

    A compressor gives the soft tones more gain than the noise, and an expander spares the louder tones.
    """
    tones = ([tone for tone in full_on.part(part) if tone.step.hz in HFA_HZ] for part in ("50", "60"))
    lost_db = noise_gain_db - max(fmean(tone.gain_db for tone in part) for part in tones)
    return lost_db > _SUPPRESSION_DB or full_on.adapts("50")


def figures(full_on: Played, reference: Played, is_full_on: bool) -> dict[str, Any]:
    """Return one ear's readings. `is_full_on` says whether the reference take had the full-on volume."""
    tones = [*full_on.tones.values(), *reference.tones.values()]
    shift_hz, excess_db = _shift_hz(reference.part("60")), excess_gain_db(full_on, reference) or 0
    times = _times(reference)
    unsteady = Counter(tone.step.hz for tone in tones if not tone.is_steady)
    unsteady += Counter({2000: not all(times.values())})
    is_missed = excess_db > _SETTING_TOLERANCE_DB or (excess_db < -_SETTING_TOLERANCE_DB and not is_full_on)
    found: dict[str, Any] = {
        "hfa_ospl90_db_spl": full_on.hfa_output_db_spl("90"),
        "hfa_full_on_gain_db": full_on.hfa_gain_db("50"),
        "reference_test_gain_db": reference.hfa_gain_db("60"),
        "reference_gain_excess_db": round(excess_db, 1) if is_missed else None,
        "unsteady_tones": unsteady.total(),
        "unsteady_at_hz": dict(sorted(unsteady.items())),
        **_curves(full_on, reference),
    }
    more = {"ospl90_max_db_spl": _loudest(full_on.part("90"))}
    for id, one in (more | times | _range(reference) | _purity(reference, shift_hz)).items():
        found |= reading(id, *one) if one else {}
    return found


def _curves(full_on: Played, reference: Played) -> dict[str, dict[int, float]]:
    def steady(take: Played, part: str) -> Iterable[tuple[Tone, bool]]:
        return ((tone, not tone.is_clear) for tone in take.part(part) if tone.is_steady)

    loud, soft, normal = steady(full_on, "90"), steady(full_on, "50"), steady(reference, "60")
    rising = steady(reference, "input-output")
    return (
        curve("ospl90_db_spl", {one.step.hz: (one.total_db_spl, bound) for one, bound in loud})
        | curve("full_on_gain_db", {one.step.hz: (one.gain_db, bound) for one, bound in soft})
        | curve("response_db_spl", {one.step.hz: (60 + one.gain_db, bound) for one, bound in normal})
        | curve("input_output_db_spl", {one.step.level_db_spl: (one.total_db_spl, no) for one, no in rising})
    )


def _loudest(tones: Sequence[Tone]) -> Figure | None:
    """An unsteady tone may be the loudest by a little, as on a flat curve, without spoiling the figure."""
    most_db_spl = max(tone.total_db_spl for tone in tones)
    is_known = any(tone.is_sound and tone.total_db_spl > most_db_spl - 0.3 for tone in tones)
    return Figure(most_db_spl) if is_known else None


def _shift_hz(tones: Iterable[Tone]) -> float:
    """Return the third largest shift, so that one or two odd tones do not count."""
    shifts_hz = sorted((tone.shift_hz for tone in tones if tone.is_sound), key=abs)[:-2]
    return shifts_hz[-1] if shifts_hz else 0


def _times(reference: Played) -> dict[str, Figure | None]:
    first = next(index for index, one in enumerate(reference.placed) if one.step.part == "step")
    times = attack_and_release(reference.signals.output, *reference.placed[first - 1 : first + 2])
    return dict(zip(("attack_ms", "release_ms"), times, strict=True))


def _range(reference: Played) -> dict[str, Figure | None]:
    if (gain_db := reference.hfa_gain_db("60")) is None:
        return {}
    tones, line_db = reference.part("60"), gain_db - _RANGE_DB
    return {"range_from_hz": _crossing(tones, line_db), "range_to_hz": _crossing(tones[::-1], line_db)}


def _crossing(tones: Sequence[Tone], line_db: float) -> Figure | None:
    """Return where the curve first rises over the line. If it starts over it, the range goes on beyond."""
    if tones[0].gain_db >= line_db:
        return Figure(tones[0].step.hz, is_bound=True) if tones[0].is_clear else None
    under, over = next((under, over) for under, over in pairwise(tones) if over.gain_db >= line_db)
    if not over.is_clear:
        return None
    hz = np.exp(np.interp(line_db, [under.gain_db, over.gain_db], np.log([under.step.hz, over.step.hz])))
    return Figure(round(float(hz)))


def _purity(reference: Played, shift_hz: float) -> dict[str, Figure | None]:
    soft_db, normal_db = reference.hfa_gain_db("50"), reference.hfa_gain_db("60")
    if soft_db is None or normal_db is None:
        return {}
    response, signals = reference.part("60"), reference.signals

    def gain(hz: np.ndarray) -> np.ndarray:
        """Return the gain in power for soft sound."""
        shape_db = np.interp(hz, [tone.step.hz for tone in response], [tone.gain_db for tone in response])
        return 10 ** ((shape_db + soft_db - normal_db) / 10)

    return {
        "equivalent_input_noise_db_spl": input_noise_db_spl(signals, reference.placed[0], soft_db, gain),
        **{
            f"thd_{one.step.hz}_percent": distortion_percent(signals, one, tone, shift_hz, gain)
            for one, tone in reference.tones.items()
            if one.step.part == "distortion" and tone.is_sound
        },
    }
