"""The studies of Lauridsen's chapter 4, and whether his findings hold on other recordings."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hearing_aid.files import write_text
from hearing_aid.labelled import Recording, metrics
from hearing_aid.records.study import METRICS, Finding, Result, Section, Spread, Study
from hearing_aid_models.lauridsen.cross_validation import FOLDS, CrossValidation, Design, Matrix, Trial
from hearing_aid_models.lauridsen.examples import ReferenceUse, fully_labelled

WIDTHS = (32, 64, 128, 256, 512, 1024)
CONTEXTS = (5, 10, 15)
USES: tuple[ReferenceUse, ...] = ("channel", "none", "difference", "correlation")
CLEAR_MCC = 0.01
"""A difference is clear if its mean is this large and all folds but one at most share its sign."""

Grid = dict[tuple[str, str], dict[str, dict[str, Design]]]
"""Designs by (section, axis), series and point."""
Trials = dict[Design, list[Trial]]


def run_study(
    recordings: Sequence[Recording],
    out: Path,
    frames: int,
    *,
    widths: Sequence[int] = WIDTHS,
    seed: int = 0,
    device: str = "cpu",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Study:
    """Run on about `frames` frames and write out/study.json. A rerun takes up from out/checkpoints."""
    recordings, widths = fully_labelled(recordings), sorted(set(widths))
    validation = CrossValidation(recordings, frames, seed, device)
    uses = USES if validation.has_references else USES[1:2]
    best = Design(15, "none", (widths[-1],))
    grid = _grid(widths, uses, best)
    designs = {design for series in grid.values() for points in series.values() for design in points.values()}
    trials = validation.run(list(designs), best, out / "checkpoints", progress)
    over_time = [trial.over_time for trial in trials[best] if trial.over_time]
    whole = {who: [fold.confusion[who] for fold in over_time] for who in over_time[0].confusion}
    study = Study(
        scale=(
            f"{len(recordings)} recordings of {len({recording.source for recording in recordings})} sources, "
            f"{sum(recording.duration_s for recording in recordings) / 3600:.2f} h; "
            f"{np.sum([trial.test for trial in trials[best]]):,} frames sampled evenly; "
            f"{len(designs)} networks in each of {FOLDS} folds; seed {seed}."
            + ("" if validation.has_references else " Not all have a reference, so none was used.")
        ),
        findings=(*_comparisons(trials, widths, uses, best), *_observations(trials[best], whole)),
        sections=(
            *(_section(*heading, series, trials) for heading, series in grid.items()),
            Section(
                title="4.7 On whole recordings",
                axis="",
                results=tuple(_result(who, "", whole[who]) for who in whole),
            ),
        ),
        losses={
            name: trials[Design(10, uses[0], hidden)][0].losses
            for name, hidden in {"No hidden layer": (), f"{widths[-1]} hidden units": best.hidden}.items()
        },
        timeline_of=over_time[0].timeline_of,
        timeline=over_time[0].timeline,
    )
    write_text(out / "study.json", study.model_dump_json() + "\n")
    return study


def _grid(widths: Sequence[int], uses: Sequence[ReferenceUse], best: Design) -> Grid:
    def across(context: int, use: ReferenceUse, *first: int) -> dict[str, Design]:
        return {str(width): Design(context, use, (*first, width)) for width in widths}

    return {
        ("4.2 One hidden layer", "hidden units"): {
            "10 frames": {"0": Design(10, uses[0], ())} | across(10, uses[0])
        },
        ("4.3 Context", "hidden units"): {
            f"{context} frames": across(context, uses[0]) for context in CONTEXTS
        },
        ("4.4 Use of the reference", "hidden units"): {use: across(15, use) for use in uses},
        ("4.5 Two hidden layers", "units in the second layer"): {
            f"first layer of {first}": across(15, "none", first) for first in (widths[-1], widths[0])
        },
        ("4.6 Undersampling", ""): {
            "all frames": {"": best},
            "a tenth of the empty frames": {"": best._replace(undersampled=True)},
        },
    }


def _section(title: str, axis: str, series: dict[str, dict[str, Design]], trials: Trials) -> Section:
    results = [
        _result(name, point, [trial.test for trial in trials[design]])
        for name, points in series.items()
        for point, design in points.items()
    ]
    return Section(title=title, axis=axis, results=tuple(results))


def _result(series: str, point: str, matrices: Sequence[Matrix]) -> Result:
    scores = [metrics.frame_scores(np.array(matrix)) for matrix in matrices]
    table = [(one.mcc, one.accuracy, one.macro.precision, one.macro.recall, one.macro.f1) for one in scores]
    columns = np.array([[value or 0.0 for value in row] for row in table]).T
    return Result(
        series=series,
        point=point,
        scores={
            name: Spread(mean=c.mean(), low=c.min(), high=c.max())
            for name, c in zip(METRICS, columns, strict=True)
        },
        confusion=np.sum(matrices, axis=0).tolist(),
    )


def _mccs(matrices: Sequence[Matrix]) -> np.ndarray:
    """A network that gives one answer throughout scores 0."""
    return np.array([metrics.mcc(matrix) or 0.0 for matrix in matrices])


def compare(claim: str, what: str, before: np.ndarray, after: np.ndarray, expected: Sequence[int]) -> Finding:
    """From MCCs paired by fold. `expected` bears the claim out: 1 a clear gain, -1 a loss, 0 neither."""
    change = after - before
    sign = int(np.sign(change.mean()))
    clear = abs(change.mean()) >= CLEAR_MCC and np.sum(np.sign(change) == sign) >= len(change) - 1
    evidence = (
        f"MCC {before.mean():.3f} to {after.mean():.3f} {what}; "
        f"higher in {np.sum(change > 0)} of {len(change)} folds"
    )
    return Finding(claim=claim, holds=(sign if clear else 0) in expected, evidence=evidence)


def _comparisons(
    trials: Trials, widths: Sequence[int], uses: Sequence[ReferenceUse], best: Design
) -> list[Finding]:
    def mcc(*designs: Design) -> np.ndarray:
        return np.mean([_mccs([trial.test for trial in trials[design]]) for design in designs], axis=0)

    def any_width(context: int, use: ReferenceUse, *first: int) -> np.ndarray:
        return mcc(*(Design(context, use, (*first, width)) for width in widths))

    linear, narrow, wide = (mcc(Design(10, uses[0], hidden)) for hidden in ((), (widths[0],), best.hidden))
    few, many = any_width(CONTEXTS[0], uses[0]), any_width(CONTEXTS[-1], uses[0])
    gain, no_gain = [1], [-1, 0]
    return [
        compare("A hidden layer helps", f"from none to {widths[0]} units", linear, narrow, gain),
        compare("A wider layer helps", f"from {widths[0]} to {widths[-1]} units", narrow, wide, gain),
        compare("More context helps", "from 5 to 15 frames", few, many, gain),
        *(
            compare(
                f"The reference ({use}) does not help",
                "with it",
                any_width(15, "none"),
                any_width(15, use),
                no_gain,
            )
            for use in uses
            if use != "none"
        ),
        *(
            compare(
                f"A second layer after {first} units does not help",
                "with it",
                mcc(Design(15, "none", (first,))),
                any_width(15, "none", first),
                no_gain,
            )
            for first in dict.fromkeys((widths[-1], widths[0]))
        ),
        compare(
            "Undersampling does not help",
            "with it",
            mcc(best),
            mcc(best._replace(undersampled=True)),
            no_gain,
        ),
    ]


def _observations(best: Sequence[Trial], matrices: dict[str, list[Matrix]]) -> list[Finding]:
    """The findings about the best network alone."""
    whole = {who: _mccs(folds) for who, folds in matrices.items()}
    pooled = metrics.frame_scores(np.sum([trial.test for trial in best], axis=0))
    f1 = {name: rates.f1 for name, rates in pooled.per_class.items() if rates.f1 is not None}
    kept = np.mean([trial.variance_kept for trial in best])
    return [
        compare("The median filter helps", "with it", whole["network"], whole["network, median filter"], [1]),
        compare(
            "The network only draws level with a hand-made detector",
            "from NINOS to the network",
            whole["NINOS"],
            whole["network"],
            [-1, 0],
        ),
        Finding(
            claim="Howl is the hardest class",
            holds=f1.get("howl") == min(f1.values()),
            evidence="F1: " + ", ".join(f"{name} {value:.2f}" for name, value in f1.items()),
        ),
        Finding(
            claim="A tenth of the components hold 90% of the variance",
            holds=round(kept, 2) >= 0.9,
            evidence=f"they hold {kept:.1%}",
        ),
    ]
