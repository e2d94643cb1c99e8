"""What a baseline learns by trying its takes against each other."""

from collections.abc import Iterable, Sequence

from hearing_aid.gates.recurrence import with_habits
from hearing_aid.gates.sound import ranges_of, scored_among_themselves
from hearing_aid.records.baselines import Baseline
from hearing_aid.records.quantities import MeasureRecord


def studied(baselines: Sequence[Baseline], measures: Iterable[MeasureRecord]) -> list[Baseline]:
    """Return the baselines of one firmware with their range of sound and their habits.

    Takes that are new or rescored must hold their levels. Other baselines keep the range that they have.
    """
    quantities = [quantity for measure in measures for quantity in measure.quantities]
    return with_habits([_with_range(baseline) for baseline in baselines], quantities)


def _with_range(baseline: Baseline) -> Baseline:
    if not (ranges := ranges_of(baseline.takes)):
        return baseline
    takes = scored_among_themselves(baseline.takes)
    return baseline.model_copy(
        update={
            "sound": {ear: one.packed() for ear, one in ranges.items()},
            "takes": tuple(take.model_copy(update={"sound": None, "levels": None}) for take in takes),
        }
    )
