"""The geometry of the report's plots. The page's template draws them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spamguard.evaluation.measures import Scores, reaching
from spamguard.evaluation.ticks import round_values

WIDTH, HEIGHT = 290, 200  # Inside the axes. With its labels a plot fits a phone unscaled.

_BINS = 50
_OUTLIERS = 0.005  # At each end, this share of the scores may be put in the last bin.
_MOST_TICKS = 7


class Axis(NamedTuple):
    title: str
    ticks: list[tuple[float, str]]  # How far along, from 0 to 1, and the label.


class Plot(NamedTuple):
    x: Axis
    y: Axis
    lines: dict[str, str]  # SVG points, by name.
    mark: tuple[float, float]  # Where the threshold is.


def roc(ham: Scores, spam: Scores, threshold: float) -> Plot:
    """Both kinds of mistake on log scales: on linear ones every usable filter hugs the corner."""
    cuts = np.append(np.union1d(ham, spam), np.inf)
    flagged, missed = len(ham) - ham.searchsorted(cuts), spam.searchsorted(cuts)
    across, up = _LogScale.for_shares(len(ham)), _LogScale.for_shares(len(spam))
    line = _points(across.place(flagged / len(ham)), up.place(missed / len(spam)))
    x = across.place(reaching(ham, threshold) / len(ham))
    y = up.place(1 - reaching(spam, threshold) / len(spam))
    return Plot(
        Axis("Good mail flagged (%)", across.ticks(100)),
        Axis("Spam missed (%)", up.ticks(100)),
        {"curve": line},
        (float(x), float(y)),
    )


def distribution(scores: dict[str, Scores], threshold: float) -> Plot:
    """A histogram of each class, with counts on a log scale so that a lone mistake shows."""
    low, high = np.quantile(np.concatenate(list(scores.values())), [_OUTLIERS, 1 - _OUTLIERS])
    low, high = min(low, threshold - 1), max(high, threshold + 1)
    # The threshold is an edge, so that no bin holds both flagged and accepted mail.
    width = (high - low) / _BINS
    edges = threshold + width * np.arange((low - threshold) // width, (high - threshold) // width + 2)
    low, high = edges[0], edges[-1]
    counts = {name: np.histogram(one.clip(low, high), edges)[0] for name, one in scores.items() if len(one)}
    up = _LogScale(0, math.ceil(math.log10(max(2, *(count.max() for count in counts.values())))))
    across = np.repeat((edges - low) / (high - low), 2)
    lines = {
        name: _points(across, up.place(np.pad(np.repeat(count, 2), 1))) for name, count in counts.items()
    }
    ticks = [((value - low) / (high - low), f"{value:g}") for value in round_values(low, high, _MOST_TICKS)]
    return Plot(
        Axis("Points", ticks), Axis("Messages", up.ticks(1)), lines, ((threshold - low) / (high - low), 0)
    )


class _LogScale(NamedTuple):
    """From one power of ten to another. Zero, which has no logarithm, is put one step before the first."""

    first: int
    last: int

    @classmethod
    def for_shares(cls, total: int) -> "_LogScale":
        return cls(-math.ceil(math.log10(total)), 0)

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        zero = self.first - 1
        powers: NDArray[np.float64] = np.log10(np.maximum(values, 10.0**zero))
        return (powers - zero) / (self.last - zero)

    def ticks(self, unit: int) -> list[tuple[float, str]]:
        values = [0.0, *(10.0**power for power in range(self.first, self.last + 1))]
        return [(float(self.place(value)), f"{value * unit:g}") for value in values]


def _points(across: NDArray[np.float64], up: NDArray[np.float64]) -> str:
    """One point to a pixel, so that the page does not grow with the mail."""
    pixels = np.column_stack([across * WIDTH, (1 - up) * HEIGHT]).round().astype(int)
    moved = np.append(True, np.diff(pixels, axis=0).any(axis=1))
    return " ".join(f"{x},{y}" for x, y in pixels[moved].tolist())
