"""The page of tables and plots for a rerun of Lauridsen's studies."""

import itertools
from pathlib import Path

from hearing_aid.audio.events import FRAME_S
from hearing_aid.labelled.metrics import CLASSES
from hearing_aid.records.study import METRICS, Section, Study
from hearing_aid_reports.charts import STYLES, Chart, Series, line_chart
from hearing_aid_reports.pages import write_page


def write_study_page(path: Path, study: Study) -> Path:
    return write_page(
        path,
        "study.html",
        study=study,
        metrics=METRICS,
        sections=[(s, [_plot(s, metric) for metric in METRICS if s.axis]) for s in study.sections],
        losses=[_loss_plot(title, losses) for title, losses in study.losses.items()],
        timeline={who: _stretches(classes) for who, classes in study.timeline.items()},
        timeline_s=len(study.timeline["labels"]) * FRAME_S,
    )


def _plot(section: Section, metric: str) -> Chart | None:
    places = {point: place for place, point in enumerate(dict.fromkeys(r.point for r in section.results))}
    grouped = itertools.groupby(section.results, key=lambda result: result.series)
    series = [
        Series(name, [(places[result.point], result.scores[metric].mean) for result in results], style)
        for (name, results), style in zip(grouped, STYLES, strict=False)
    ]
    if len(series) == 1:
        for label, end in (("best fold", "high"), ("worst fold", "low")):
            points = [(places[r.point], getattr(r.scores[metric], end)) for r in section.results]
            series.append(Series(label, points, STYLES[len(series)], "dashed"))
    ticks = [(place, point) for point, place in places.items()]
    return line_chart(series, title=f"Mean {metric}", x_label=section.axis, y_label=metric, x_ticks=ticks)


def _loss_plot(title: str, losses: list[tuple[float, float]]) -> Chart | None:
    series = [
        Series(name, list(enumerate(values, 1)), style)
        for name, values, style in zip(
            ("training", "validation"), zip(*losses, strict=True), STYLES, strict=False
        )
    ]
    return line_chart(series, title=title, x_label="epoch", y_label="weighted loss")


def _stretches(classes: list[int]) -> list[tuple[str, int]]:
    """Return the class and the length in frames of each stretch."""
    return [(CLASSES[index], len(list(run))) for index, run in itertools.groupby(classes)]
