"""Linear models, fitted to each view apart and then blended.

One model over all features would lean on whichever view separates the examples most easily, and fail
when that view drifts. Fitted apart, each must do the whole job, and their mistakes seldom coincide.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spamguard.classifier.model import MASS_POWER, About, Model, ViewTerms
from spamguard.training.dataset import (
    Columns,
    Dataset,
    ExampleGroup,
    FeatureCounts,
    Floats,
    Labels,
    Rows,
    in_runs,
)
from spamguard.training.selection import Selection

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLEND = {"words": 0.26, "text": 0.28, "layout": 0.17, "sender": 0.12, "header": 0.085, "habits": 0.085}
VIEW_NAMES = tuple(BLEND)

_COST = 4.0  # Of a margin error, against the size of the weights.
# How many features a learner is given at once; liblinear takes 28 bytes for each. That is all those of
# some 7,000 messages, or a sixth of those of a far larger set.
_ROOM, _ROOM_IN_LARGE_SETS = 8_000_000, 6
_TRIAL_SHARE = 0.3  # Of that room, for the sample by which an SVM's hardest examples are found.

# None has an intercept: with no evidence, a view says nothing.
Learner = Callable[["csr_array", Labels, Floats], Floats]

_RARITY_POWER = 1.25
_MOST_STRENGTH, _FULL_STRENGTH_AT = 0.35, 600  # Examples of each class.
_MIN_RECENT_HAM = 10  # Fewer say too little about what is common now.
_SAMPLE = 2000  # Examples, to find a typical one among.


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
    with_reference = np.append(rows, np.flatnonzero(data.is_reference))
    counted = FeatureCounts.of(data, with_reference)
    usable = selection.choose(counted) if selection else counted.seen()
    base_mass = unseen_mass(counted)
    unseen = np.array([0, 0 if selection else base_mass], np.float32)
    tables = {kind: np.tile(unseen, (len(usable), 1)) for kind in kinds}
    for view, share in enumerate(BLEND.values()):
        span = data.span(view)
        buckets = np.flatnonzero(usable[span])
        if len(buckets):
            mass = masses(counted.only(span.start + buckets))
            vectors = Vectors(
                Columns(data, view, buckets), rows, mass, base_mass, reference_strength(counted)
            )
            for kind, weights in _learn(kinds, vectors, with_reference, _importance(counted)).items():
                tables[kind][span][buckets] = np.column_stack([share * vectors.bucket_weights(weights), mass])
    about = partial(
        About,
        views=tuple(ViewTerms(name, base_mass) for name in VIEW_NAMES),
        segmenter=data.features.segmenter,
        bias=0.0,
        starter=data.starter.about.version if data.starter else "",
        starter_share=data.starter_share,
    )
    return {kind: Model(about(kind=kind), table, data.starter) for kind, table in tables.items()}


def _learn(kinds: Sequence[str], vectors: "Vectors", rows: Rows, importance: Floats) -> dict[str, Floats]:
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
    members = [rows[data.groups[rows] == group] for group in ExampleGroup]
    return np.concatenate([some[np.arange(0, len(some), 1 / share).astype(np.intp)] for some in members])


def _importance(counted: FeatureCounts) -> Floats:
    """For each group, what a mistake on one example costs. Either class counts as much, however few."""
    spam = counted.sizes[ExampleGroup.SPAM]
    ham = counted.sizes[ExampleGroup.HAM] + counted.sizes[ExampleGroup.OLDER_HAM]
    importance = np.full(len(ExampleGroup), (ham + spam) / (2 * ham))
    importance[ExampleGroup.SPAM] = (ham + spam) / (2 * spam)
    importance[ExampleGroup.REFERENCE :] = 1.0
    return importance


def reference_strength(counted: FeatureCounts) -> float:
    """Under 1, so that a site's own spam prevails. It would drown a small site, so there it is less."""
    ham = counted.sizes[ExampleGroup.HAM] + counted.sizes[ExampleGroup.OLDER_HAM]
    return min(_MOST_STRENGTH, min(ham, counted.sizes[ExampleGroup.SPAM]) / _FULL_STRENGTH_AT)


def masses(counted: FeatureCounts) -> Floats:
    """The square of each feature's weight: high if it is rare, and if naive Bayes finds it one-sided."""
    in_spam, spam = counted.of_groups(ExampleGroup.SPAM)
    in_ham, ham = counted.of_groups(ExampleGroup.HAM, ExampleGroup.OLDER_HAM)
    in_reference, reference = counted.of_groups(ExampleGroup.REFERENCE)
    say = reference_strength(counted) ** 2
    ham_share = (in_ham + say * in_reference) / (ham + say * reference)
    in_written_spam, written_spam = counted.of_groups(ExampleGroup.REFERENCE_SPAM)
    spam_share = (in_spam + say * in_written_spam) / (spam + say * written_spam)
    in_recent, recent = counted.of_groups(ExampleGroup.HAM)
    if _MIN_RECENT_HAM <= recent < ham / 2:
        # This year's dates or a gateway's new banner are in all the spam, but in recent good mail too.
        ham_share = np.maximum(ham_share, np.minimum(in_recent / recent, spam_share))
    examples = ham + spam
    occurrences = np.minimum(in_spam + in_ham + say * (in_reference + in_written_spam), examples)
    rarity = np.log((examples + 1) / (occurrences + 1)) + 0.1
    smoothing = 2 / examples
    one_sidedness = np.abs(np.log((spam_share + smoothing) / (ham_share + smoothing)))
    return np.asarray(rarity ** (2 * _RARITY_POWER) * one_sidedness)


def unseen_mass(counted: FeatureCounts) -> float:
    """A feature that training never saw weighs as much as one that it saw once."""
    once = np.zeros((len(ExampleGroup), 2), np.int32)
    once[ExampleGroup.SPAM, 0] = once[ExampleGroup.OLDER_HAM, 1] = 1
    return float(masses(FeatureCounts(once, counted.sizes)).mean())


@dataclass
class Vectors:
    columns: Columns
    fitted: Rows  # The site's examples that the model is made from.
    mass: Floats  # For each column.
    base_mass: float
    reference_margin: float  # The fraction of the usual margin that reference mail need reach.

    def of(self, rows: Rows) -> "csr_array":
        from scipy.sparse import vstack

        return vstack(list(self._in_runs(rows)), format="csr")

    def margins_needed(self, rows: Rows) -> Floats:
        """More than one where the starter is wrong, so that the site's own mail overrules it."""
        data = self.columns.data
        wrong_by = np.maximum(0, np.where(data.is_spam[rows], -1, 1) * data.by_starter[rows])
        needed = 1 + wrong_by * data.starter_share / (1 - data.starter_share)
        return np.where(data.is_reference[rows], self.reference_margin, needed)

    def margins(self, rows: Rows, weights: Floats) -> Floats:
        short_weights = weights.astype(np.float32)
        return np.concatenate([vectors @ short_weights for vectors in self._in_runs(rows)])

    def bucket_weights(self, weights: Floats) -> Floats:
        """What the scorer needs, from a learner's weights for these vectors."""
        return np.asarray(self.gain * weights * np.sqrt(self.mass))

    @cached_property
    def gain(self) -> float:
        """Makes a typical vector of length one, so that one cost suits every view and every site."""
        sample = self.fitted[:: 1 + len(self.fitted) // _SAMPLE]
        totals = np.concatenate([self._masses(some).sum(axis=1) for some in in_runs(sample)])
        return float(np.median(totals + self.base_mass) ** (MASS_POWER - 0.5))

    def _in_runs(self, rows: Rows) -> Iterator["csr_array"]:
        """Scaled as the scorer scales them, times the gain.

        Learners ask for a margin of one, so an example that needs less is lengthened.
        """
        for some in in_runs(rows):
            vectors = self._masses(some)
            divisors = (vectors.sum(axis=1) + self.base_mass) ** MASS_POWER
            scale = self.gain / divisors / self.margins_needed(some)
            np.sqrt(vectors.data, out=vectors.data)
            vectors.data *= np.repeat(scale.astype(np.float32), np.diff(vectors.indptr))
            yield vectors

    def _masses(self, rows: Rows) -> "csr_array":
        matrix = self.columns.matrix(rows)
        matrix.data = self._short_mass.take(matrix.indices)
        return matrix

    @cached_property
    def _short_mass(self) -> NDArray[np.float32]:
        return self.mass.astype(np.float32)
