"""The history's counts as charts, stacked by what became of the mail."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import astuple

from spamguard.charts import MAX_LABELS, Chart, Segment, Tick, round_ticks, segments, stacked
from spamguard.history.tallies import Counts, Step

# Scores further than this from the threshold, such as the lists' 100 points, go into the outermost columns.
MAX_POINTS_BELOW, MAX_POINTS_ABOVE = 20, 25
MIN_POINTS_AROUND = 5

_LABEL_FORMS = {"hour": "%H:%M", "day": "%m-%d"}
_NAME_FORMS = {"hour": "%Y-%m-%d %H:%M", "day": "%Y-%m-%d"}


def timeline(counts: Mapping[float, Counts], step: Step) -> Chart:
    moments = list(map(time.localtime, counts))
    every = math.ceil(len(moments) / MAX_LABELS)
    labels = [
        Tick(100 * (place + 0.5) / len(moments), time.strftime(_LABEL_FORMS[step], moments[place]))
        for place in range((len(moments) - 1) % every, len(moments), every)  # The latest always has one.
    ]
    names = [time.strftime(_NAME_FORMS[step], moment) for moment in moments]
    return stacked(names, [one.parts for one in counts.values()], labels)


def distribution(scores: Mapping[int, Counts], threshold: float) -> Chart:
    """A column for each whole point. `scores` has them rounded down."""
    line = math.floor(threshold)
    first = max(min([*scores, line - MIN_POINTS_AROUND]), line - MAX_POINTS_BELOW)
    last = min(max([*scores, line + MIN_POINTS_AROUND]), line + MAX_POINTS_ABOVE)
    gathered = defaultdict(list)
    for points, counts in scores.items():
        gathered[max(first, min(points, last))].append(counts)
    columns = [summed(gathered[points]).parts for points in range(first, last + 1)]
    names = [
        f"< {first + 1}",
        *(f"{points} … {points + 1}" for points in range(first + 1, last)),
        f"≥ {last}",
    ]
    chart = stacked(names, columns, round_ticks(first, last + 1))
    return chart._replace(threshold=100 * (threshold - first) / len(columns))


def summed(several: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*map(astuple, several), strict=True)))


def bar(counts: Counts, whole: float) -> list[Segment]:
    return segments(counts.parts, whole)
