"""Takes in a few numbers, for a person who reads a run or decides on a baseline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from hearing_aid.audio.events import EARS
from hearing_aid.records.baselines import Baseline, Change
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import TakeRecord


def heading(quantity: Quantity) -> str:
    return f"{quantity.name} {quantity.unit}".strip()


def figures(quantity: Quantity, takes: Sequence[TakeRecord], *, worst_too: bool = False) -> str:
    """Return each ear's mean over the takes and over a curve's points, as in "1.2 / 0.8"."""
    ears = [
        [value for take in takes for value in quantity.values(take.measures.get(ear, {})).values()]
        for ear in EARS
    ]
    text = " / ".join(_short(fmean(values)) for values in ears if values)
    if text and worst_too and (quantity.ceiling is not None or quantity.floor is not None):
        worst = (min if quantity.ceiling is None else max)(value for values in ears for value in values)
        return f"{text} (worst {_short(worst)})"
    return text


def changes(
    quantities: Iterable[Quantity], before: Sequence[TakeRecord], after: Sequence[TakeRecord]
) -> list[tuple[str, str, str]]:
    """Return the name and the figures before and after, for each judged quantity that the takes have."""
    rows = [
        (heading(one), figures(one, before, worst_too=True), figures(one, after, worst_too=True))
        for one in quantities
        if one.worse
    ]
    return [("takes", str(len(before) or ""), str(len(after))), *(row for row in rows if any(row[1:]))]


def _short(value: float) -> str:
    return f"{value:.2f}" if abs(value) < 1 else f"{value:.1f}"


def history(baselines: Sequence[Baseline]) -> list[str]:
    """Return a line for each change, oldest first."""
    touched: defaultdict[Change, list[str]] = defaultdict(list)
    for baseline in baselines:
        for change in baseline.history:
            touched[change].append(baseline.scenario)
    return [
        f"{change.at:%Y-%m-%d %H:%M} UTC  {change.action} by {change.by}: {change.reason} (firmware "
        f"{change.firmware}; {'all scenarios' if len(names) == len(baselines) > 1 else ', '.join(names)})"
        for change, names in sorted(touched.items(), key=lambda entry: entry[0].at)
    ]
