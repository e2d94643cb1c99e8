"""A scenario's takes in a few numbers, for a person who decides on a baseline."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from hearing_aid.records.baselines import Baseline, Change
from hearing_aid.records.run import TakeRecord

COLUMNS = ("takes", "howl %", "longest s", "alpha %", "gain dB", "CSII")


def summary(takes: Sequence[TakeRecord]) -> list[str]:
    """One cell for each of COLUMNS: means over takes and ears, but the longest howl of all."""
    ears = [measures for take in takes for measures in take.measures.values()]
    gains_db = [gain_db for ear in ears for gain_db in ear.band_gain_db.values()]
    indices = [ear.intelligibility for ear in ears if ear.intelligibility is not None]
    return [
        str(len(takes)),
        f"{100 * fmean(ear.howl_fraction for ear in ears):.1f}",
        f"{max(ear.longest_howl_s for ear in ears):.2f}",
        f"{100 * fmean(ear.alpha_fraction for ear in ears):.1f}",
        f"{fmean(gains_db):.1f}" if gains_db else "-",
        f"{fmean(indices):.2f}" if indices else "-",
    ]


def difference(before: Sequence[TakeRecord], after: Sequence[TakeRecord]) -> list[str]:
    if not before:
        return summary(after)
    return [
        old if old == new else f"{old} > {new}"
        for old, new in zip(summary(before), summary(after), strict=True)
    ]


def history(baselines: Sequence[Baseline]) -> list[str]:
    """A line for each change, oldest first."""
    touched: defaultdict[Change, list[str]] = defaultdict(list)
    for baseline in baselines:
        for change in baseline.history:
            touched[change].append(baseline.scenario)
    return [
        f"{change.at:%Y-%m-%d %H:%M} UTC  {change.action} by {change.by}: {change.reason} (firmware "
        f"{change.firmware}; {'all scenarios' if len(names) == len(baselines) > 1 else ', '.join(names)})"
        for change, names in sorted(touched.items(), key=lambda entry: entry[0].at)
    ]
