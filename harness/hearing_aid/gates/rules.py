"""What is compared, and under which limits."""

from collections.abc import Callable, Sequence

from hearing_aid.analysis.measures import BANDS_HZ
from hearing_aid.audio.events import Ear, Kind
from hearing_aid.gates.compare import Pair, Rule, compare, nearest_to_failing
from hearing_aid.project.limits import Limits
from hearing_aid.records.run import EarMeasures, GateResult


def time_fractions(limits: Limits, programme_s: float) -> tuple[Rule, Rule]:
    """Margins are set in seconds: as a share of a long programme, they would hide a great deal."""

    def rule(kind: Kind, read: Callable[[EarMeasures], float], margin_s: float, ceiling: float) -> Rule:
        return Rule(
            kind,
            f"{kind} time",
            "%",
            read,
            100 * margin_s / programme_s,
            limits.artefact_widening,
            absolute=ceiling,
            relative_margin=limits.artefact_rise_percent / 100,
        )

    return (
        rule("howl", lambda ear: 100 * ear.howl_fraction, limits.howl_margin_s, limits.howl_ceiling_percent),
        rule(
            "alpha", lambda ear: 100 * ear.alpha_fraction, limits.alpha_margin_s, limits.alpha_ceiling_percent
        ),
    )


def longest_howl(limits: Limits) -> Rule:
    return Rule(
        "howl",
        "longest howl",
        "s",
        lambda measures: measures.longest_howl_s,
        limits.longest_howl_margin_s,
        limits.artefact_widening,
        absolute=limits.longest_howl_ceiling_s,
        each_take=True,
    )


def intelligibility(limits: Limits) -> Rule:
    return Rule(
        "intelligibility",
        "intelligibility",
        "",
        lambda measures: measures.intelligibility,
        limits.intelligibility_margin,
        limits.benefit_widening,
        bound="at least",
    )


def compare_gain(
    pairs: Sequence[Pair], ear: Ear, risk: float, limits: Limits, loss_margin_db: float
) -> GateResult | None:
    """The band that has lost or gained the most, against its limit."""

    def band(hz: int, rise: bool) -> Rule:
        return Rule(
            "gain",
            f"gain at {hz} Hz",
            "dB",
            lambda measures: measures.band_gain_db.get(hz),
            limits.gain_rise_margin_db if rise else loss_margin_db,
            limits.benefit_widening,
            bound="at most" if rise else "at least",
            each_take=True,
        )

    rules = [band(hz, rise) for hz in BANDS_HZ for rise in (False, True)]
    worst = nearest_to_failing(compare(rule, pairs, ear, risk / len(rules)) for rule in rules)
    # The fitting sets the gain, so neither more nor less of it is better.
    return worst and worst.model_copy(update={"improved": False})
