"""Textbook naive Bayes on the words alone, exported to the scorer's weights."""

from typing import TYPE_CHECKING

import numpy as np

from spamguard.classifier.model import About, Model, ViewTerms
from spamguard.errors import UserError
from spamguard.training.dataset import Columns, Dataset, FeatureCounts, Floats, Labels, Rows
from spamguard.training.selection import Selection

if TYPE_CHECKING:
    from scipy.sparse import csr_array

VIEW_NAMES = ("words",)
_LAPLACE = 1.0


def _bernoulli(words: "csr_array", is_spam: Labels) -> tuple[Floats, Floats]:
    """For each class, what each word adds to its log-likelihood, and that of a message with no words."""
    from sklearn.naive_bayes import BernoulliNB

    bayes = BernoulliNB(alpha=_LAPLACE).fit(words, is_spam)
    absent = np.log1p(-np.exp(bayes.feature_log_prob_))
    return bayes.feature_log_prob_ - absent, bayes.class_log_prior_ + absent.sum(axis=1)


def _multinomial(words: "csr_array", is_spam: Labels) -> tuple[Floats, Floats]:
    """Each word counts once in a message, which suits spam better than counting its repeats."""
    from sklearn.naive_bayes import MultinomialNB

    bayes = MultinomialNB(alpha=_LAPLACE).fit(words, is_spam)
    return bayes.feature_log_prob_, bayes.class_log_prior_


LEARNERS = {"bernoulli": _bernoulli, "multinomial": _multinomial}


def fit(kind: str, data: Dataset, rows: Rows, selection: Selection | None) -> Model:
    counted = FeatureCounts.of(data, rows)
    vocabulary = np.flatnonzero(selection.choose(counted) if selection else counted.seen())
    if not len(vocabulary):
        raise UserError("The examples hold no words: name mailboxes with ordinary mail in them")
    words = Columns(data, 0, vocabulary).matrix(rows).astype(np.float32)
    (ham_weights, spam_weights), (ham_bias, spam_bias) = LEARNERS[kind](words, data.is_spam[rows])
    table = np.zeros((data.features.edges[-1], 2), np.float32)
    table[vocabulary, 0] = spam_weights - ham_weights
    views = tuple(ViewTerms(name, base_mass=1.0) for name in VIEW_NAMES)
    bias = float(spam_bias - ham_bias)
    return Model(About(kind=kind, views=views, segmenter=data.features.segmenter, bias=bias), table)
