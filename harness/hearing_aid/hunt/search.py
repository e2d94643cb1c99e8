"""The hunt itself: explore, close in on the worst cases, shrink one, and prove it."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from hearing_aid.analysis.detection import Detector
from hearing_aid.errors import HearingAidError
from hearing_aid.files import text_sha256, write_text
from hearing_aid.hunt.candidates import Candidate, Space, near
from hearing_aid.hunt.proof import prove, write_scenario
from hearing_aid.hunt.trials import Trials, open_trials
from hearing_aid.records.run import ItemRecord
from hearing_aid.records.seeds import take_seed
from hearing_aid.runs.plan import Plan
from hearing_aid.simulator import earmoulds

SEARCH_SHARE = 0.8
"""Of the budget. The rest is for shrinking and proving."""
_PROMISING = 0.6
"""A case with this score is worth a look at its neighbours."""
_CLOSE_IN_EVERY = 5
_FEWEST_TRIALS = 5


@dataclass(frozen=True)
class Finding:
    candidate: Candidate
    scenario_file: Path
    item: ItemRecord
    """The new build's verdict against a baseline of the old."""
    run_folder: Path


@dataclass(frozen=True)
class Outcome:
    finding: Finding | None
    compared: int
    left_out: int
    """Cases that were too loud for the rig, or in which the old build would not pass."""
    unproven: int
    """Cases that were over a limit in quick trials, and did not hold or found no time to be proven."""


@dataclass(frozen=True, order=True)
class _Lead:
    score: float
    point: np.ndarray = field(compare=False)


def hunt(
    old: Plan,
    new: Plan,
    detector: Detector,
    out: Path,
    budget_s: float,
    clock: Callable[[], float] = time.monotonic,
) -> Outcome:
    """Hunt with the new plan's seed. A proof that has begun is finished, though the budget runs out."""
    _refuse_unless_comparable(old, new)
    start_s, space = clock(), _space(new)
    seeds = (take_seed(number, "hunt", new.seed) for number in count(new.seed << 20))
    with open_trials(old, new, detector) as trials:
        leads, left_out = _search(trials, space, seeds, lambda: clock() - start_s < SEARCH_SHARE * budget_s)
        if len(leads) < _FEWEST_TRIALS:
            raise HearingAidError(
                f"Only {len(leads)} cases could be compared, and in {left_out} more {old.aid.name} would not "
                "pass. Give the hunt more time, or mend what pytest reports for that aid."
            )
        over = [lead for lead in sorted(leads, reverse=True) if lead.score > 1]
        for lead in over:
            found = space.candidate(lead.point)
            # A case that is only just over the limit would make a flaky scenario.
            shrunk = _shrunk(trials, found, seeds, enough=min(max(lead.score / 2, 1.5), 4))
            for candidate in dict.fromkeys([shrunk, found]):
                if finding := _proven(candidate, (old, new), detector, seeds, out):
                    return Outcome(finding, len(leads), left_out, 0)
            if clock() - start_s > budget_s:
                break
    return Outcome(None, len(leads), left_out, len(over))


def _search(
    trials: Trials, space: Space, seeds: Iterator[int], has_time: Callable[[], bool]
) -> tuple[list[_Lead], int]:
    """Return each case that could be compared, and the number of those that could not."""
    points, rng = space.points(next(seeds)), np.random.default_rng(next(seeds))
    leads: list[_Lead] = []
    tried = 0
    while has_time():
        tried += 1
        worst = max(leads, default=None)
        close_in = worst and worst.score > _PROMISING and tried % _CLOSE_IN_EVERY == 0
        point = near(worst.point, rng) if worst and close_in else next(points)
        score = _lasting_score(trials, space.candidate(point), seeds, enough=1)
        if score is not None:
            leads.append(_Lead(score, point))
    return leads, tried - len(leads)


def _lasting_score(trials: Trials, candidate: Candidate, seeds: Iterator[int], enough: float) -> float | None:
    """Return the lowest score of up to three seeds. Howl is chaotic, so one high score may be chance."""
    lowest = np.inf
    for _ in range(3):
        if (score := trials.score(candidate, next(seeds))) is None:
            return None
        if (lowest := min(lowest, score)) <= enough:
            break
    return lowest


def _shrunk(trials: Trials, candidate: Candidate, seeds: Iterator[int], enough: float) -> Candidate:
    for simpler in candidate.simpler():
        if (_lasting_score(trials, simpler, seeds, enough) or 0) > enough:
            return _shrunk(trials, simpler, seeds, enough)
    return candidate


def _proven(
    candidate: Candidate, plans: tuple[Plan, Plan], detector: Detector, seeds: Iterator[int], out: Path
) -> Finding | None:
    names = (f"hunt-{text_sha256(candidate, plans[1].seed, number)[:6]}" for number in count())
    taken = {scenario.name for scenario in plans[1].scenarios}
    name = next(one for one in names if one not in taken and not any(out.glob(f"{one}*")))
    with tempfile.TemporaryDirectory(prefix="hunt-", ignore_cleanup_errors=True) as folder:
        write_scenario(candidate, path := Path(folder, f"{name}.toml"))
        if not (item := prove(path, candidate.fitting, plans, detector, seeds, out / name)):
            return None
    write_scenario(candidate, out / path.name)
    write_text(out / name / ".gitignore", "*\n")
    return Finding(candidate, out / path.name, item, out / name)


def _space(plan: Plan) -> Space:
    recordings = {one.audio: one for one in plan.scenarios if one.audio and not one.procedure}
    measured = plan.project.rig(plan.rigs[0]).acoustics.earmoulds
    moulds = [name for name in (*earmoulds.NAMES, *measured) if name != "sealed"]
    wearers = [(name, ear) for name, fitting in plan.aid.fittings.items() for ear in plan.ears(fitting)]
    return Space([*recordings.values()], moulds, wearers)


def _refuse_unless_comparable(old: Plan, new: Plan) -> None:
    config, names = new.project.path, f"{new.aid.name} and {old.aid.name}"
    if not new.simulated:
        raise HearingAidError(f"{config}: a hunt needs a simulated rig. Add one, or name it with --rig.")
    if old.aid.name == new.aid.name:
        raise HearingAidError(
            f"{config}: a hunt needs the old build too. Give it a table of its own with "
            f'`baseline = "{new.aid.baseline}"`, and name that aid with --against.'
        )
    if old.aid.baseline != new.aid.baseline:
        raise HearingAidError(f"{config}: {names} must share a baseline. Give one `baseline` to both.")
    if old.aid.fittings != new.aid.fittings:
        raise HearingAidError(f"{config}: {names} have other fittings. Give both the same.")
    old.refuse_if_unplayable()
    new.refuse_if_unplayable()
