"""Limits for the figures of bench procedures."""

from collections.abc import Iterable

from hearing_aid.gates.compare import Rule
from hearing_aid.procedures import figures
from hearing_aid.project.limits import Limits
from hearing_aid.records.run import TakeRecord


def figure_rules(takes: Iterable[TakeRecord], limits: Limits) -> list[Rule]:
    """One for each figure that these takes hold."""
    # Gate, unit, margin, and ceiling; or floor, for the figures of stable gain.
    stable_gain = ("stable gain", "dB", limits.stable_gain_margin_db)
    table: dict[str, tuple[str, str, float, float | None]] = {
        figures.MAXIMUM_STABLE_GAIN: (*stable_gain, limits.stable_gain_floor_db),
        figures.ADDED_STABLE_GAIN: (*stable_gain, limits.added_gain_floor_db),
        figures.STABLE_GAIN_WITHOUT_CANCELLER: (*stable_gain, None),
        figures.RECOVERY_TIME: ("recovery", "s", limits.recovery_margin_s, limits.recovery_ceiling_s),
        figures.ENTRAINMENT: (
            "entrainment",
            "dB",
            limits.entrainment_margin_db,
            limits.entrainment_ceiling_db,
        ),
        figures.VOLUME_ERROR: ("volume", "dB", limits.volume_margin_db, limits.volume_ceiling_db),
        figures.SII_LOST: ("volume", "", limits.sii_lost_margin, limits.sii_lost_ceiling),
        figures.CORRECTION_LEFT: (
            "learning",
            "%",
            limits.correction_margin_percent,
            limits.correction_ceiling_percent,
        ),
    }

    def rule(name: str) -> Rule:
        gate, unit, margin, absolute = table[name.partition(" (")[0]]
        return Rule(
            gate,
            name,
            unit,
            lambda ear: ear.figures.get(name),
            margin,
            limits.bench_widening,
            "at least" if gate == "stable gain" else "at most",
            absolute,
        )

    names = (name for take in takes for ear in take.measures.values() for name in ear.figures)
    return [rule(name) for name in dict.fromkeys(names)]
