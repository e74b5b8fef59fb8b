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
_LEAST_DECADE = 0.15
_ODD_EXAMPLES = 6  # Beyond the budget, so many held-out good messages may pass the line.
_SPAM_GIVEN_UP = 0.023  # For safety, where the classes lie far apart,
_MOST_OF_GAP = 0.6  # up to this share of the way from zero to plain spam.
_MOST_OF_PLAIN = 0.8  # Nor may the two together reach the site's plain spam, if the starter does not know it.
_FEW_EXAMPLES = 120  # Good ones. Their ratio to the site's is the least share of that way.
_PLAIN = 0.25  # Plain spam is that which only this share falls short of.
_LINE_WITHOUT_STARTER = 0.22
_BORDERLINE = -0.1  # Good mail over this margin is of a kind that could be taken for spam.
_ENOUGH_BORDERLINE = 10  # Messages, to halve the caution for unknown mail,
_LEAST_CAUTION = 0.2  # of which this share always stays.
_CAUTION_WITH_REPORTS = 0.4  # Decades, if all the spam were reported.


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    margins: Floats  # With the starter's share, and the facts about the sender.
    own_margins: Floats  # By the site's model alone.
    is_spam: Labels

    @classmethod
    def of(cls, data: Dataset, model: Model, rows: Rows) -> "HeldOut":
        margins = np.array([margin for some in in_runs(rows) for margin in model.margins(data.found(some))])
        share = data.starter_share
        margins += share * data.by_facts[rows]
        return cls(rows, margins, (margins - share * data.by_starter[rows]) / (1 - share), data.is_spam[rows])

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
        ham = np.sort(self.ham)
        above = int((ham > max(np.median(self.spam), 0)).sum())
        # Where there are several, allow for chance too: one that is left in would set the line.
        wrong = min(2 * above + 2 * math.isqrt(2 * max(above - 1, 0)), int(_MOST_WRONG_LABELS * len(ham)))
        return ham[: len(ham) - wrong]

    def plain_spam(self) -> float:
        """The margin that three quarters of the spam reach."""
        return float(np.quantile(self.spam, _PLAIN))

    def misranked(self) -> float:
        """1 - AUC: the share of pairs of good mail and spam in the wrong order."""
        from sklearn.metrics import roc_auc_score

        return 1 - float(roc_auc_score(self.is_spam, self.margins))

    def suspects(self) -> Rows:
        """Examples that look like typical members of the other class, the most doubtful first."""
        plain_ham, margins = np.quantile(self.ham, 0.75), self.margins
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
    held_out: HeldOut, fitted_ham: int, settings: ClassifierSettings, model: Model, doubt_labels: bool = True
) -> Scale:
    """The strictest of several lines. `model` is the final one, with `fitted_ham` good examples."""
    ham = held_out.believable_ham() if doubt_labels else held_out.ham
    median, rare = np.quantile(ham, [0.5, 0.99], method="higher").tolist()
    least = _line_for_unknown_mail(ham, model)
    in_gap = least + (1 - model.about.starter_share) * _line_in_gap(held_out, fitted_ham)
    caution = max(least, min(in_gap, _MOST_OF_PLAIN * held_out.plain_spam()))
    # Good mail that drifts has a longer tail than the examples show.
    decade = max(_DECADE_IN_SPREADS * (rare - median), caution, _LEAST_DECADE)
    line = max(
        _line_for_budget(ham, settings.ham_budget),
        caution + decade * math.log10(_USUAL_BUDGET / settings.ham_budget),
        _line_for_loss(ham, held_out.spam, settings.false_positive_cost),
    )
    return Scale(line, decade)


def allowing_for_reports(scale: Scale, reported_share: float) -> Scale:
    """Raise the line, given the share of the fitted spam that came from reports.

    That spam is recent, while good mail is seldom reported, so whatever is merely new looks a little
    like spam. The held-out examples are too old to show this.
    """
    return Scale(scale.line + _CAUTION_WITH_REPORTS * reported_share * scale.decade, scale.decade)


def _line_for_budget(ham: Floats, budget: float) -> float:
    """Past all good mail but the budget's and a few more, so that no odd example sets it.

    The models that gave these margins had fewer examples than the final one, which has learned that mail.
    """
    allowed = min(int(budget * len(ham)) + _ODD_EXAMPLES, len(ham) // 4)
    return math.nextafter(float(np.sort(ham)[-1 - allowed]), math.inf)


def _line_for_unknown_mail(ham: Floats, model: Model) -> float:
    """Where the site's model has no opinion, the starter's line holds.

    A site whose good mail never comes near spam has not shown how its model takes a newsletter. One that
    has much borderline good mail has, so there its own evidence takes over.
    """
    starter = model.starter
    line = model.about.starter_share * starter.about.scale.line if starter else _LINE_WITHOUT_STARTER
    borderline = int((ham > _BORDERLINE).sum())
    return line * max(_LEAST_CAUTION, _ENOUGH_BORDERLINE / (_ENOUGH_BORDERLINE + borderline))


def _line_in_gap(held_out: HeldOut, fitted_ham: int) -> float:
    """Held-out mail shows nothing of the good mail that is still to come, so the line rises as far as
    costs next to no spam. The fewer examples there are, the more of that mail will be new.
    """
    spam = held_out.own_margins[held_out.is_spam]
    faintest, plain = np.quantile(spam, [_SPAM_GIVEN_UP, _PLAIN]).tolist()
    for_few = min(_FEW_EXAMPLES / fitted_ham, _MOST_OF_GAP) * plain
    return float(max(0.0, min(faintest, _MOST_OF_GAP * plain), for_few))


def _line_for_loss(ham: Floats, spam: Floats, false_positive_cost: float) -> float:
    """Where the odds of spam equal the cost. The classes count alike, whatever their sizes."""
    from sklearn.linear_model import LogisticRegression

    margins = np.concatenate([ham, spam])
    unit = float(margins.std()) or 1.0
    odds = LogisticRegression(class_weight="balanced")
    # Heavy examples make the penalty light. The parameter for that has another name from scikit-learn 1.10.
    weights = np.full(len(margins), 100.0)
    odds.fit(margins[:, None] / unit, np.arange(len(margins)) >= len(ham), sample_weight=weights)
    slope, intercept = float(odds.coef_[0, 0]) / unit, float(odds.intercept_[0])
    # Where higher margins do not mean spam, no line among them pays.
    return min(
        (math.log(false_positive_cost) - intercept) / slope if slope > 0 else math.inf,
        float(margins.max()) + unit,
    )
