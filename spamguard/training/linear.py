"""Linear models, fitted to each view apart and then blended.

One model over all features would lean on whichever view separates the examples most easily, and fail
when that view drifts. Fitted apart, each must do the whole job, and their mistakes seldom coincide.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from spamguard.classifier.about import About, ViewTerms
from spamguard.classifier.model import Model
from spamguard.training.columns import Columns
from spamguard.training.dataset import Dataset, Floats, Group, Labels, Rows
from spamguard.training.selection import Selection
from spamguard.training.tally import Tally
from spamguard.training.vectors import Vectors
from spamguard.training.weighting import masses, reference_strength, unseen_mass

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLEND = {"words": 0.26, "text": 0.28, "layout": 0.17, "sender": 0.12, "header": 0.085, "habits": 0.085}
VIEW_NAMES = tuple(BLEND)

_COST = 4.0  # Of a margin error, against the size of the weights.
# How many features a learner is given at once; liblinear takes 28 bytes for each. That is all those of
# some 7,000 messages, or a sixth of those of a far larger set.
_ROOM, _ROOM_IN_LARGE_SETS = 8_000_000, 6
_TRIAL_SHARE = 0.3

# None has an intercept: with no evidence, a view says nothing.
Learner = Callable[["csr_array", Labels, Floats], Floats]


def _svm(vectors: "csr_array", is_spam: Labels, importance: Floats) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=_COST, fit_intercept=False, dual=True, tol=0.05, max_iter=200, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.ravel(svm.fit(vectors, is_spam, importance).coef_)


def _least_squares(vectors: "csr_array", is_spam: Labels, importance: Floats) -> Floats:
    from sklearn.linear_model import RidgeClassifier

    ridge = RidgeClassifier(alpha=1 / (2 * _COST), fit_intercept=False, solver="lsqr", tol=0.01, copy_X=False)
    return np.ravel(ridge.fit(vectors, is_spam, importance).coef_)


def _rocchio(vectors: "csr_array", is_spam: Labels, importance: Floats) -> Floats:
    """The direction of the spam's centroid less the good mail's, scaled so that margins average one."""
    centroids = [vectors.T @ (importance * members).astype(np.float32) for members in (is_spam, ~is_spam)]
    spam, ham = (centroid / (np.linalg.norm(centroid) or 1) for centroid in centroids)
    return np.asarray((spam - ham) / (np.abs(vectors @ (spam - ham)).mean() or 1))


LEARNERS: dict[str, Learner] = {"svm": _svm, "least-squares": _least_squares, "rocchio": _rocchio}


def fit(kinds: Sequence[str], data: Dataset, rows: Rows, selection: Selection | None) -> dict[str, Model]:
    """A model of each kind. They share the counting and the vectors."""
    with_reference = np.append(rows, data.members(Group.REFERENCE))
    tally = Tally.of(data, with_reference)
    usable = selection.choose(tally) if selection else tally.seen()
    base_mass = unseen_mass(tally)
    unseen = np.array([0, 0 if selection else base_mass], np.float32)
    tables = {kind: np.tile(unseen, (len(usable), 1)) for kind in kinds}
    for view, share in enumerate(BLEND.values()):
        span = data.span(view)
        buckets = np.flatnonzero(usable[span])
        if len(buckets):
            mass = masses(tally.only(span.start + buckets))
            vectors = Vectors(Columns(data, view, buckets), rows, mass, base_mass, reference_strength(tally))
            for kind, weights in _learn(kinds, vectors, with_reference, _importance(tally)).items():
                tables[kind][span][buckets] = np.column_stack([share * vectors.bucket_weights(weights), mass])
    met = Counter(addressee for row in rows for addressee in data.addressees[row])
    about = partial(
        About,
        views=tuple(ViewTerms(name, base_mass) for name in VIEW_NAMES),
        segmenter=data.features.segmenter,
        bias=0.0,
        addressees=frozenset(addressee for addressee, count in met.items() if count > 1),
    )
    return {kind: Model(about(kind=kind), table) for kind, table in tables.items()}


def _learn(kinds: Sequence[str], vectors: Vectors, rows: Rows, importance: Floats) -> dict[str, Floats]:
    """From all the rows if there is room, and otherwise from those that matter most."""
    data = vectors.columns.data

    def learn_from(some: Rows, *kinds: str) -> dict[str, Floats]:
        costs = importance[data.groups[some]] * vectors.margins_needed(some) ** 2
        matrix = vectors.of(some)
        return {kind: LEARNERS[kind](matrix, data.is_spam[some], costs) for kind in kinds}

    lengths = vectors.columns.lengths(rows)
    room = max(_ROOM, int(lengths.sum()) // _ROOM_IN_LARGE_SETS)
    if lengths.sum() <= room:
        return learn_from(rows, *kinds)
    others = [kind for kind in kinds if kind != "svm"]
    weights = learn_from(_thinned(data, rows, room / lengths.sum()), *others) if others else {}
    if "svm" not in kinds:
        return weights
    # Only examples inside the margin shape an SVM, and a fit to a sample finds those.
    sample = _thinned(data, rows, _TRIAL_SHARE * room / lengths.sum())
    margins = vectors.margins(rows, learn_from(sample, "svm")["svm"]) * np.where(data.is_spam[rows], 1, -1)
    hardest = np.argsort(margins, kind="stable")
    fitting = (margins[hardest] < 1) & (lengths[hardest].cumsum() <= (1 - _TRIAL_SHARE) * room)
    return weights | learn_from(np.union1d(sample, rows[hardest[fitting]]), "svm")


def _thinned(data: Dataset, rows: Rows, share: float) -> Rows:
    """Evenly through each group's history."""
    members = [rows[data.groups[rows] == group] for group in Group]
    return np.concatenate([some[np.arange(0, len(some), 1 / share).astype(np.intp)] for some in members])


def _importance(tally: Tally) -> Floats:
    """For each group, what a mistake on one example costs. Either class counts as much, however few."""
    spam, ham = tally.sizes[Group.SPAM], tally.sizes[Group.HAM] + tally.sizes[Group.OLDER_HAM]
    importance = np.full(len(Group), (ham + spam) / (2 * ham))
    importance[Group.SPAM] = (ham + spam) / (2 * spam)
    importance[Group.REFERENCE] = 1.0
    return importance
