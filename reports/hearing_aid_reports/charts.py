"""Lays out line charts. The `chart` macro draws them in a page, and `write_png` in a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

from PIL import Image, ImageDraw, ImageFont

from hearing_aid.files import replacing
from hearing_aid_reports.pages import number

LEFT, RIGHT, TOP, BOTTOM = 48, 14, 10, 36
Tick = tuple[float, str]
Style = Literal["first", "second", "third", "fourth"]
STYLES: tuple[Style, ...] = get_args(Style)
Line = Literal["solid", "dashed", "limit"]
_PNG_COLOURS = ("#aab4c2", "#1b2430", "#1d5bb8", "#e08a00", "#8a5bc4", "#0b7d6c")


@dataclass(frozen=True)
class Series:
    """Each style has a colour and a marker of its own. A `y` of None breaks the line."""

    label: str
    points: Sequence[tuple[float, float | None]]
    style: Style = "first"
    line: Line = "solid"

    @property
    def path(self) -> str:
        steps, joined = [], False
        for x, y in self.points:
            if y is not None:
                steps.append(f"L{x:g} {y:g}" if joined else f"M{x:g} {y:g}h0")
            joined = y is not None
        return "".join(steps)


@dataclass(frozen=True)
class Chart:
    """All positions are in pixels."""

    title: str
    x_label: str
    y_label: str
    width: int
    height: int
    series: list[Series]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Tick]
    key: str = ""
    """It says what the numbers on the x axis stand for, where they are names."""
    left, right, top = LEFT, RIGHT, TOP

    @property
    def bottom(self) -> int:
        return self.height - BOTTOM


def round_ticks(low: float, high: float, about: int = 4) -> list[float]:
    """Return round values that enclose the range."""
    high = high if high - low > 1e-9 * max(abs(low), 1) else low + max(1, abs(low) / 100)
    power = 10 ** math.floor(math.log10((high - low) / about))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * about >= high - low)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _octave_ticks(low: float, high: float) -> list[float]:
    octaves = range(round(math.log2(low / 1000)), round(math.log2(high / 1000)) + 1)
    return [1000 * 2.0**octave for octave in octaves]


def _labelled(values: Sequence[float]) -> list[Tick]:
    return [(value, number(value, digits=5)) for value in values]


def line_chart(
    series: Sequence[Series],
    *,
    title: str,
    x_label: str,
    y_label: str,
    log_x: bool = False,
    y_covers: Sequence[float] = (),
    x_ticks: Sequence[Tick] = (),
    y_ticks: Sequence[Tick] = (),
    marks: Sequence[Tick] = (),
    size: tuple[int, int] = (440, 190),
) -> Chart | None:
    """Return None if there is nothing to draw. `marks` are labelled vertical lines."""
    series = [one for one in series if any(y is not None for _, y in one.points)]
    if not series:
        return None
    xs = [x for one in series for x, _ in one.points] + [x for x, _ in marks]
    ys = [y for one in series for _, y in one.points if y is not None] + list(y_covers)
    x_ticks = x_ticks or _labelled((_octave_ticks if log_x else round_ticks)(min(xs), max(xs)))
    y_ticks = y_ticks or _labelled(round_ticks(min(ys), max(ys)))
    warp = math.log if log_x else float
    first, last = warp(min(*xs, x_ticks[0][0])), warp(max(*xs, x_ticks[-1][0]))
    (width, height), lowest, highest = size, y_ticks[0][0], y_ticks[-1][0]

    def across(x: float) -> float:
        share = (warp(x) - first) / (last - first) if last > first else 0.5
        return round(LEFT + share * (width - LEFT - RIGHT), 1)

    def down(y: float) -> float:
        return round(TOP + (highest - y) / (highest - lowest) * (height - TOP - BOTTOM), 1)

    placed = [
        replace(one, points=[(across(x), None if y is None else down(y)) for x, y in one.points])
        for one in series
    ]
    x_ticks, marks = ([(across(x), label) for x, label in ticks] for ticks in (x_ticks, marks))
    y_ticks = [(down(y), label) for y, label in y_ticks]
    return Chart(title, x_label, y_label, width, height, placed, x_ticks, y_ticks, marks)


def write_png(path: Path, chart: Chart) -> None:
    """Draw at four times the size and shrink by half, which smooths the lines."""
    scale, above, row = 4, 20, 14
    size = chart.width * scale, (above + chart.height + row * (len(chart.series) + 1)) * scale
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(10 * scale)

    def text(x: float, y: float, words: str, anchor: str) -> None:
        draw.text((x * scale, (above + y) * scale), words, "#1b2430", font, anchor)

    def line(points: Sequence[tuple[float, float | None]], colour: str, width: int = 4) -> None:
        draw.line([(x * scale, (above + y) * scale) for x, y in points if y is not None], colour, width)

    text(chart.left, -row / 2, f"{chart.title}: {chart.y_label}", "lm")
    text(chart.width / 2, chart.height - row / 2, chart.x_label, "mm")
    for y, label in chart.y_ticks:
        line([(chart.left, y), (chart.width - chart.right, y)], "#d9dee6")
        text(chart.left - 6, y, label, "rm")
    for x, label in chart.x_ticks:
        text(x, chart.bottom + 10, label, "mm")
    for index, (series, colour) in enumerate(zip(chart.series, _PNG_COLOURS, strict=True)):
        # The first line is broad, so that it still shows under an equal one.
        width, y = 4 if index else 16, chart.height + row * (index + 0.5)
        line(series.points, colour, width)
        line([(chart.left, y), (chart.left + 20, y)], colour, width)
        text(chart.left + 26, y, series.label, "lm")
    with replacing(path) as partial:
        image.reduce(2).save(partial, "PNG")
