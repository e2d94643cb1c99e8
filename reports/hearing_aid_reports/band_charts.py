"""Gain and intelligibility per band: one set of takes against another."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from hearing_aid.audio.events import Ear
from hearing_aid.records.quantities import Readings
from hearing_aid_reports.charts import Chart, Series, Style, line_chart

Measured = Sequence[dict[Ear, Readings]]
Bands = Callable[[Readings], dict[int, float]]
EAR_STYLES: dict[Ear, Style] = {"left": "first", "right": "second"}
"""As on an audiogram: blue crosses for the left ear, red circles for the right."""


def _mean_curve(takes: Measured, ear: Ear, bands: Bands) -> list[tuple[float, float]]:
    values = defaultdict(list)
    for take in takes:
        for band_hz, value in bands(take[ear]).items() if ear in take else ():
            values[band_hz].append(value)
    return [(band_hz, fmean(values[band_hz])) for band_hz in sorted(values)]


def band_charts(
    takes: Measured, others: Measured, name: str = "", other_name: str = "baseline"
) -> list[Chart]:
    """The mean over takes, with that of `others` dashed."""

    def chart(title: str, y_label: str, bands: Bands, y_covers: Sequence[float] = ()) -> Chart | None:
        series = [
            Series(
                f"{label} {ear}".strip(),
                _mean_curve(group, ear, bands),
                style,
                "dashed" if dashed else "solid",
            )
            for group, label, dashed in ((takes, name, False), (others, other_name, True))
            for ear, style in EAR_STYLES.items()
        ]
        return line_chart(series, title=title, x_label="Hz", y_label=y_label, log_x=True, y_covers=y_covers)

    charts = (
        chart("Gain per band", "dB", lambda measures: getattr(measures, "band_gain_db", None) or {}),
        chart(
            "Intelligibility per band",
            "CSII",
            lambda measures: getattr(measures, "band_intelligibility", None) or {},
            (0, 1),
        ),
    )
    return [one for one in charts if one and takes]
