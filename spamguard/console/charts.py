"""The geometry of the overview's charts: columns, each a stack of the four actions. A template draws them.

Everything is in percent of the plot, from its top left. So a chart fills any width with no script,
and its labels keep their size on a phone.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from spamguard.evaluation.ticks import round_step, round_values
from spamguard.history.tallies import Counts, Step
from spamguard.verdict import FINAL_ACTIONS, Action

# Scores further than this from the threshold, such as the lists' 100 points, go into the outermost columns.
MAX_POINTS_BELOW, MAX_POINTS_ABOVE = 20, 25
MIN_POINTS_AROUND = 5

_MOST_LABELS = 7  # What a phone has room for.
_MOST_LEVELS = 4
_FILLED = 0.76  # Of a column's width. The rest is the gap.
_LEAST_HEIGHT = 0.6  # About a pixel, so that one rejection among thousands shows.
_LABEL_FORMS = {"hour": "%H:%M", "day": "%m-%d"}
_NAME_FORMS = {"hour": "%Y-%m-%d %H:%M", "day": "%Y-%m-%d"}


class Segment(NamedTuple):
    action: Action
    start: float
    length: float


class Column(NamedTuple):
    name: str
    counts: Counts
    left: float
    segments: list[Segment]


class Tick(NamedTuple):
    at: float
    label: str


class Chart(NamedTuple):
    columns: list[Column]
    column_width: float
    labels: list[Tick]  # Along the foot.
    levels: list[Tick]  # Up the side.
    threshold: float | None = None


def timeline(counts: Mapping[float, Counts], step: Step) -> Chart:
    moments = list(map(time.localtime, counts))
    every = math.ceil(len(moments) / _MOST_LABELS)
    labels = [
        Tick(100 * (place + 0.5) / len(moments), time.strftime(_LABEL_FORMS[step], moments[place]))
        for place in range((len(moments) - 1) % every, len(moments), every)  # The latest always has one.
    ]
    names = [time.strftime(_NAME_FORMS[step], moment) for moment in moments]
    return _stacked(names, list(counts.values()), labels)


def distribution(scores: Mapping[int, Counts], threshold: float) -> Chart:
    """A column for each whole point. `scores` has them rounded down."""
    line = math.floor(threshold)
    first = max(min([*scores, line - MIN_POINTS_AROUND]), line - MAX_POINTS_BELOW)
    last = min(max([*scores, line + MIN_POINTS_AROUND]), line + MAX_POINTS_ABOVE)
    gathered = defaultdict(list)
    for points, counts in scores.items():
        gathered[max(first, min(points, last))].append(counts)
    columns = [summed(gathered[points]) for points in range(first, last + 1)]
    names = [
        f"< {first + 1}",
        *(f"{points} … {points + 1}" for points in range(first + 1, last)),
        f"≥ {last}",
    ]

    def across(points: float) -> float:
        return 100 * (points - first) / len(columns)

    labels = [Tick(across(points), f"{points:g}") for points in round_values(first, last + 1, _MOST_LABELS)]
    return _stacked(names, columns, labels)._replace(threshold=across(threshold))


def summed(several: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*map(astuple, several), strict=True)))


def segments(counts: Counts, whole: float) -> list[Segment]:
    """End to end, the most lenient first, in percent of `whole`."""
    laid, start = [], 0.0
    for action, count in zip(FINAL_ACTIONS, astuple(counts), strict=True):
        if count:
            laid.append(Segment(action, start, length := max(100 * count / whole, _LEAST_HEIGHT)))
            start += length
    return laid


def _stacked(names: Sequence[str], stacks: Sequence[Counts], labels: list[Tick]) -> Chart:
    tallest = max(_MOST_LEVELS, *(counts.total for counts in stacks))
    step = int(round_step(tallest / _MOST_LEVELS))
    top = step * math.ceil(tallest / step)
    levels = [Tick(100 - 100 * count / top, _brief(count)) for count in range(0, top + 1, step)]
    width = 100 / len(stacks)
    columns = [
        Column(
            name,
            counts,
            width * (place + (1 - _FILLED) / 2),
            [one._replace(start=100 - one.start - one.length) for one in segments(counts, top)],
        )
        for place, (name, counts) in enumerate(zip(names, stacks, strict=True))
    ]
    return Chart(columns, width * _FILLED, labels, levels)


def _brief(count: int) -> str:
    if count >= 10**6:
        return f"{count / 10**6:g}M"
    return f"{count / 1000:g}k" if count >= 1000 else str(count)
