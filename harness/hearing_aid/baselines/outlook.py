"""What will go red if these takes become the baseline, though the firmware stays as it is."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, stdev

from scipy.special import stdtr

from hearing_aid.gates.compare import Check, checks
from hearing_aid.records.quantities import Quantity
from hearing_aid.records.run import TakeRecord

NOTABLE_RISK = 0.02


def ceiling_risks(quantities: Iterable[Quantity], takes: Sequence[TakeRecord], repeats: int) -> Iterator[str]:
    """Yield a sentence for each ceiling or floor that a run of so many repeats may well break."""
    for quantity in quantities:
        each = [check for ear in takes[0].channels for check in checks(quantity, takes, ear)]
        risks = [(_risk(check, takes, repeats), check) for check in each]
        risk, check = max(risks, key=lambda entry: entry[0], default=(0, None))
        if check and risk >= NOTABLE_RISK:
            key = quantity.limit_keys["ceiling" if check.worse > 0 else "floor"]
            yield (
                f"about {risk:.0%} of runs will fail on {key} ({check.absolute:g}), since the {check.ear} "
                f"ear's {quantity.name_at(check.point)} reaches {check.values([check.worst(takes)])[0]:.3g}"
                f"{' ' + quantity.unit if quantity.unit else ''}"
            )


def _risk(check: Check, takes: Sequence[TakeRecord], repeats: int) -> float:
    """Return the chance that one of the repeats breaks the ceiling or floor, by Student's t."""
    values = check.values(takes)
    if check.absolute is None:
        return 0
    room = check.worse * (check.absolute - fmean(values))
    spread = stdev(values) * (1 + 1 / len(values)) ** 0.5 if len(values) > 1 else 0
    within = float(stdtr(len(values) - 1, room / spread)) if spread else float(room >= 0)
    return 1 - within**repeats
