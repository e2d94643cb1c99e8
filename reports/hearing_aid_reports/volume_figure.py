"""The figure of Zhou et al.: each learner's error over the repetitions of their experiment."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from hearing_aid_reports.charts import Series, line_chart, write_png


def write_volume_figure(path: Path, mse_db2: Mapping[str, Sequence[float]]) -> None:
    powers = {name: [math.log10(max(error, 1e-3)) for error in errors] for name, errors in mse_db2.items()}
    every = [power for each in powers.values() for power in each]
    chart = line_chart(
        [
            Series(f"{name} (mean {fmean(mse_db2[name]):.2f})", list(enumerate(each, 1)))
            for name, each in powers.items()
        ],
        title="Learning the volume of a simulated wearer",
        x_label="repetition",
        y_label="mean square error, in dB squared",
        y_ticks=[(at, f"{10**at:g}") for at in range(math.floor(min(every)), math.floor(max(every)) + 2)],
        size=(480, 240),
    )
    assert chart
    write_png(path, chart)
