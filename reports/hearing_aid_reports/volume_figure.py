"""The figure of Zhou et al.: each learner's error over the repetitions of their experiment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from hearing_aid.files import replacing

# The first line is broad, so that it still shows under a learner that does no better.
_STYLES = (
    ("0.75", "-", 4),
    ("k", ":", 1.2),
    ("C0", "-", 1.2),
    ("C1", "--", 1.2),
    ("C4", ":", 1.2),
    ("C2", "-.", 1.2),
)


def write_volume_figure(path: Path, mse_db2: Mapping[str, Sequence[float]]) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for (name, errors), (colour, dashes, width) in zip(mse_db2.items(), _STYLES, strict=True):
        label = f"{name} (mean {fmean(errors):.2f})"
        axes.semilogy(range(1, len(errors) + 1), errors, color=colour, ls=dashes, lw=width, label=label)
    axes.set(
        xlabel="Repetition",
        ylabel="Mean square error (dB²)",
        title="Learning the volume of a simulated wearer",
    )
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    with replacing(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
