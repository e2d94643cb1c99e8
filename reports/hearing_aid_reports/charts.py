"""Lays out line charts, which the `chart` macro draws as inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from hearing_aid_reports.pages import number

HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 190, 48, 14, 10, 36
Tick = tuple[float, str]
Style = Literal["first", "second", "third", "fourth"]


@dataclass(frozen=True)
class Series:
    """Each style has a colour and a marker of its own. A `y` of None breaks the line."""

    label: str
    points: Sequence[tuple[float, float | None]]
    style: Style = "first"
    dashed: bool = False

    @property
    def path(self) -> str:
        steps, joined = [], False
        for x, y in self.points:
            if y is not None:
                steps.append(f"{'L' if joined else 'M'}{x:g} {y:g}{'' if joined else 'h0'}")
            joined = y is not None
        return "".join(steps)


@dataclass(frozen=True)
class Chart:
    """All positions are in pixels."""

    title: str
    x_label: str
    y_label: str
    width: int
    series: list[Series]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Tick]
    height = HEIGHT
    left, right, top, bottom = LEFT, RIGHT, TOP, HEIGHT - BOTTOM


def round_ticks(low: float, high: float, about: int = 4) -> list[float]:
    """Round values that enclose the range."""
    high = high if high - low > 1e-9 else low + 1
    power = 10 ** math.floor(math.log10((high - low) / about))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * about >= high - low)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _octave_ticks(low: float, high: float) -> list[float]:
    octaves = range(round(math.log2(low / 1000)), round(math.log2(high / 1000)) + 1)
    return [1000 * 2.0**octave for octave in octaves]


def line_chart(
    series: Sequence[Series],
    *,
    title: str,
    x_label: str,
    y_label: str,
    log_x: bool = False,
    y_covers: Sequence[float] = (),
    x_ticks: Sequence[Tick] = (),
    marks: Sequence[Tick] = (),
    width: int = 440,
) -> Chart | None:
    """None where there is nothing to draw. `marks` are labelled vertical lines."""
    series = [one for one in series if any(y is not None for _, y in one.points)]
    if not series:
        return None
    xs = [x for one in series for x, _ in one.points]
    ys = [y for one in series for _, y in one.points if y is not None] + list(y_covers)
    if not x_ticks:
        x_ticks = [(x, number(x)) for x in (_octave_ticks if log_x else round_ticks)(min(xs), max(xs))]
    y_values = round_ticks(min(ys), max(ys))
    warp = math.log if log_x else float
    first, last = warp(min(*xs, x_ticks[0][0])), warp(max(*xs, x_ticks[-1][0]))

    def across(x: float) -> float:
        share = (warp(x) - first) / (last - first) if last > first else 0.5
        return round(LEFT + share * (width - LEFT - RIGHT), 1)

    def down(y: float) -> float:
        return round(TOP + (y_values[-1] - y) / (y_values[-1] - y_values[0]) * (HEIGHT - TOP - BOTTOM), 1)

    return Chart(
        title,
        x_label,
        y_label,
        width,
        [
            replace(one, points=[(across(x), None if y is None else down(y)) for x, y in one.points])
            for one in series
        ],
        [(across(x), label) for x, label in x_ticks],
        [(down(y), number(y)) for y in y_values],
        [(across(x), label) for x, label in marks],
    )
