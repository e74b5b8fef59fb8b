"""Judging each example by a model that never saw it, and placing the line at 5 points by the results."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass
from itertools import pairwise

import numpy as np

from spamguard.classifier.model import Model, Scale
from spamguard.settings.classifier import ClassifierSettings
from spamguard.training.dataset import Dataset, Floats, Labels, Rows, in_runs

Fit = Callable[[Rows], Model]

# Each stretch of time between two of these is scored by a model of all that came before it.
CUTS = (0.4, 0.6, 0.8, 1.0)
_MOST_WRONG_LABELS = 0.05  # Past this share, the model is more likely at fault than the labels.

_USUAL_BUDGET = 0.001
# A tenfold fall in a bell curve's tail, as a share of the way from its median to its 99th percentile.
_DECADE_IN_SPREADS = 0.3
# Few examples make much worse models when some are held out, so their tail is carried on less far.
_EXTRAPOLATION = 2 / 3
_SLACK = 2  # Messages.
_LEAST_MARGIN = 0.105  # Mail unlike any example scores around zero, however well the examples separate.
_CAUTION, _CAUTION_WITH_FEW = 0.14, 3.0
_CAUTION_WITH_REPORTS = 0.8  # Decades, if all the spam were reported.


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


def calibrate(
    held_out: HeldOut, fitted_ham: int, settings: ClassifierSettings, doubt_labels: bool = True
) -> Scale:
    """The strictest of three lines. `fitted_ham` is how many good examples the final model has."""
    ham = held_out.believable_ham() if doubt_labels else held_out.ham
    median, rare = np.quantile(ham, [0.5, 0.99], method="higher").tolist()
    seen_decade = _DECADE_IN_SPREADS * (rare - median)
    drift = _line_for_drift(held_out.plain_spam(), fitted_ham)
    decade = max(seen_decade, drift)  # Good mail that drifts has a longer tail than the examples show.
    line = max(
        _line_for_budget(ham, settings.ham_budget, seen_decade),
        drift + decade * math.log10(_USUAL_BUDGET / settings.ham_budget),
        _line_for_loss(ham, held_out.spam, settings.false_positive_cost),
    )
    return Scale(line, decade)


def allowing_for_reports(scale: Scale, reported_share: float) -> Scale:
    """Raise the line, given the share of the fitted spam that came from reports.

    That spam is recent, while good mail is seldom reported, so whatever is merely new looks a little
    like spam. The held-out examples are too old to show this.
    """
    return Scale(scale.line + _CAUTION_WITH_REPORTS * reported_share * scale.decade, scale.decade)


def _line_for_budget(ham: Floats, budget: float, decade: float) -> float:
    """Past the highest good mail, by as far as there is too little of it to show so rare an event.

    With enough, a message or two beyond the budget may pass: the models that gave these margins had
    fewer examples than the final one, and the very highest are often wrong labels.
    """
    expected = budget * len(ham)
    allowed = int(expected + min(expected, _SLACK))
    decades_unseen = max(0.0, -math.log10(budget * (len(ham) + 1)))
    return (
        math.nextafter(float(np.sort(ham)[-1 - allowed]), math.inf) + _EXTRAPOLATION * decade * decades_unseen
    )


def _line_for_drift(plain_spam: float, fitted_ham: int) -> float:
    """Held-out mail shows nothing of the good mail that is still to come, and the fewer examples there
    are, the more of it will be new. So the line keeps part of the way from zero to plain spam.
    """
    share = _CAUTION + _CAUTION_WITH_FEW / math.sqrt(fitted_ham)
    return max(_LEAST_MARGIN, share * plain_spam)


def _line_for_loss(ham: Floats, spam: Floats, false_positive_cost: float) -> float:
    """Where the odds of spam equal the cost. The classes count alike, whatever their sizes."""
    from sklearn.linear_model import LogisticRegression

    margins = np.concatenate([ham, spam])
    unit = float(margins.std()) or 1.0
    odds = LogisticRegression(C=100, class_weight="balanced")
    odds.fit(margins[:, None] / unit, np.arange(len(margins)) >= len(ham))
    slope, intercept = float(odds.coef_[0, 0]) / unit, float(odds.intercept_[0])
    # Where higher margins do not mean spam, no line among them pays.
    return min(
        (math.log(false_positive_cost) - intercept) / slope if slope > 0 else math.inf,
        float(margins.max()) + unit,
    )
