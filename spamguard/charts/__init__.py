"""Charts for the console and for `evaluate --html`: laid out here, and drawn by chart.html and chart.css.

Everything is in percent of the plot, from its top left. So a chart fills any width with no script,
and its labels keep their size on a phone.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

FOLDER = Path(__file__).parent
MAX_LABELS = 7  # What a phone has room for.
LINE_STEPS = 400  # Each way. A line has one point to a step, so that it does not grow with the mail.

_MAX_LEVELS = 4
_FILLED = 0.76  # Of a column's width. The rest is the gap.
_LEAST_LENGTH = 0.6  # About a pixel, so that one rejection among thousands shows.
_ROUND_STEPS = (1, 2, 5, 10)


class Tick(NamedTuple):
    at: float
    label: str


class Segment(NamedTuple):
    kind: str  # Its class in the stylesheet.
    start: float
    length: float


class Column(NamedTuple):
    name: str
    counts: Mapping[str, int]
    left: float
    segments: list[Segment]


class Chart(NamedTuple):
    labels: list[Tick]  # Along the foot.
    levels: list[Tick]  # Down the side.
    columns: Sequence[Column] = ()
    column_width: float = 0
    lines: Mapping[str, str] = {}  # SVG points, by class.
    threshold: float | None = None  # An upright line.
    dot: tuple[float, float] | None = None


class LogScale(NamedTuple):
    """From one power of ten to another. Zero, which has no logarithm, is put one step before the first."""

    first: int
    last: int
    is_upright: bool = False

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        zero = self.first - 1
        powers: NDArray[np.float64] = np.log10(np.maximum(values, 10.0**zero))
        along = 100 * (powers - zero) / (self.last - zero)
        return 100 - along if self.is_upright else along

    def ticks(self, unit: int = 1) -> list[Tick]:
        values = [0.0, *(10.0**power for power in range(self.first, self.last + 1))]
        return [Tick(float(self.place(value)), _brief(value * unit)) for value in values]


def round_ticks(low: float, high: float) -> list[Tick]:
    """For a linear axis along the foot."""
    step = _round_step((high - low) / MAX_LABELS)
    values = [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [Tick(100 * (value - low) / (high - low), f"{value:g}") for value in values]


def line(across: NDArray[np.float64], down: NDArray[np.float64]) -> str:
    points = (np.column_stack([across, down]) * LINE_STEPS / 100).round() * 100 / LINE_STEPS
    has_moved = np.append(True, np.diff(points, axis=0).any(axis=1))
    return " ".join(f"{x:g},{y:g}" for x, y in points[has_moved].tolist())


def stacked(names: Sequence[str], stacks: Sequence[Mapping[str, int]], labels: list[Tick]) -> Chart:
    tallest = max(_MAX_LEVELS, *(sum(counts.values()) for counts in stacks))
    step = int(_round_step(tallest / _MAX_LEVELS))
    top = step * math.ceil(tallest / step)
    levels = [Tick(100 - 100 * count / top, _brief(count)) for count in range(0, top + 1, step)]
    width = 100 / len(stacks)
    columns = []
    for place, (name, counts) in enumerate(zip(names, stacks, strict=True)):
        upright = [one._replace(start=100 - one.start - one.length) for one in segments(counts, top)]
        columns.append(Column(name, counts, width * (place + (1 - _FILLED) / 2), upright))
    return Chart(labels, levels, columns, width * _FILLED)


def segments(counts: Mapping[str, int], whole: float) -> list[Segment]:
    """End to end, in percent of `whole`."""
    laid, start = [], 0.0
    for kind, count in counts.items():
        if count:
            laid.append(Segment(kind, start, length := max(100 * count / whole, _LEAST_LENGTH)))
            start += length
    return laid


def _round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is no less than `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in _ROUND_STEPS if power * factor >= least)


def _brief(number: float) -> str:
    if number >= 10**6:
        return f"{number / 10**6:g}M"
    return f"{number / 1000:g}k" if number >= 1000 else f"{number:g}"
