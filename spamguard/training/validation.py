"""Judging each example by a model that never saw it, and finding those that look mislabelled."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass
from itertools import pairwise

import numpy as np

from spamguard.classifier.model import Model
from spamguard.training.dataset import Dataset, Floats, Labels, Rows, in_runs

Fit = Callable[[Rows], Model]

# Each stretch of time between two of these is scored by a model of all that came before it.
CUTS = (0.4, 0.6, 0.8, 1.0)
_MOST_WRONG_LABELS = 0.05  # Past this share, the model is more likely at fault than the labels.


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    margins: Floats  # As in service: held back for strangers.
    full_margins: Floats
    is_spam: Labels

    @classmethod
    def of(cls, data: Dataset, model: Model, rows: Rows) -> "HeldOut":
        full = np.array([margin for some in in_runs(rows) for margin in model.margins(data.found(some))])
        doubts = [model.doubt(margin, data.addressees[row]) for margin, row in zip(full, rows, strict=True)]
        return cls(rows, full - doubts, full, data.is_spam[rows])

    def __add__(self, other: "HeldOut") -> "HeldOut":
        return HeldOut(*map(np.append, astuple(self), astuple(other)))

    @property
    def spam(self) -> Floats:
        return self.margins[self.is_spam]

    @property
    def ham(self) -> Floats:
        return self.margins[~self.is_spam]

    def believable_ham(self) -> Floats:
        """Without the spam that was filed as good mail, which would push the line far up.

        Half of such spam scores above the median spam, so it is about twice the good mail found there.
        """
        full = self.full_margins[~self.is_spam]
        above = int((full > max(np.median(self.full_margins[self.is_spam]), 0)).sum())
        # Where there are several, allow for chance too: one that is left in would set the line.
        wrong = min(2 * above + 2 * math.isqrt(2 * max(above - 1, 0)), int(_MOST_WRONG_LABELS * len(full)))
        return self.ham[np.argsort(full)[: len(full) - wrong]]

    def plain_spam(self) -> float:
        """The margin that three quarters of the spam reach."""
        return float(np.quantile(self.full_margins[self.is_spam], 0.25))

    def misranked(self) -> float:
        """1 - AUC: the share of pairs of good mail and spam in the wrong order."""
        from sklearn.metrics import roc_auc_score

        return 1 - float(roc_auc_score(self.is_spam, self.margins))

    def suspects(self) -> Rows:
        """Examples that look like typical members of the other class, the most doubtful first."""
        plain_ham, margins = np.quantile(self.ham, 0.75), self.full_margins
        past_typical = np.where(self.is_spam, plain_ham - margins, margins - self.plain_spam())
        on_wrong_side = self.is_spam != (self.margins > 0)
        order = np.argsort(-past_typical, kind="stable")
        return self.rows[order].compress(((past_typical > 0) & on_wrong_side)[order])


def score_later_mail(data: Dataset, fit: Fit, cuts: tuple[float, ...] = CUTS) -> HeldOut:
    first, *rest = (
        HeldOut.of(data, fit(data.between(0, start)), data.between(start, end))
        for start, end in pairwise(cuts)
    )
    return sum(rest, first)


def score_earliest_mail(data: Dataset, fit: Fit) -> HeldOut:
    """By hindsight, so good for finding wrong labels but not for estimating anything."""
    return HeldOut.of(data, fit(data.between(CUTS[0], 1)), data.between(0, CUTS[0]))
