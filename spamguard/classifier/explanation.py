"""A model's points, shared out among the words and headers that earned them."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from spamguard.classifier.features import TEXT
from spamguard.classifier.model import Model
from spamguard.classifier.passages import allowance
from spamguard.message.record import Message

_ALLOWANCE = "allowance for judging it by its worst passage"


class Contribution(Struct, frozen=True):
    view: str
    label: str
    points: float

    @property
    def is_worded_by_us(self) -> bool:
        """Other labels are quoted from the message."""
        return self.view in ("layout", "habits") or self.label == _ALLOWANCE


def contributions(model: Model, message: Message) -> list[Contribution]:
    """From the most spam-like to the least. With the model's starting points, they add up to its score."""
    ((judged, _),) = model.readings([message])
    found = _shares(model, judged)
    if judged is not message:
        points = -allowance(model.about.ham) * model.about.scale.points_per_margin
        found.append(Contribution(TEXT.name, _ALLOWANCE, points))
    return sorted(found, key=lambda item: (-item.points, item.view, item.label))


def _shares(model: Model, message: Message) -> list[Contribution]:
    features = model.features
    buckets = features.placed([view.hashes([message], features.segmenter) for view in features.views])
    _, position, repeats = np.unique(buckets, return_inverse=True, return_counts=True)
    points: dict[tuple[str, str], float] = defaultdict(float)
    labels = [view.labels(message, features.segmenter) for view in features.views]
    worth = np.zeros(len(buckets))
    (summed,), (dividing,) = model.fractions(features.of([message]))
    opinions = zip(model.opinions, model.tables, summed.T, dividing.T, strict=True)
    for (_, share), table, weights, divisors in opinions:
        by_view = share * (weights != 0) / divisors  # A view that may only speak against it can be silent.
        worth += table[buckets, 0] * by_view.repeat(list(map(len, labels)))
    # A feature counts once however often it occurs, so its occurrences share its weight.
    shares = iter((model.about.scale.points_per_margin * worth / repeats[position]).tolist())
    for view, labelled in zip(features.views, labels, strict=True):
        for label in labelled:
            points[view.name, label] += next(shares)
    return [Contribution(view, label, total) for (view, label), total in points.items()]
