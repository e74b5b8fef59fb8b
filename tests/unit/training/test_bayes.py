"""The one scorer gives the log-odds that scikit-learn's naive Bayes does."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

from spamguard.classifier.features import Features
from spamguard.classifier.model import Model
from spamguard.classifier.words import Segmenter
from spamguard.message.parse import parse
from spamguard.training import bayes
from spamguard.training.dataset import Dataset, ExampleGroup
from tests.support.training.samples import corpus, letters, trained_on

TEXTBOOKS = pytest.mark.parametrize(
    ("kind", "textbook"), [("bernoulli", BernoulliNB), ("multinomial", MultinomialNB)]
)


def log_odds(textbook, analyzer, ham, spam, later):
    vectorizer = CountVectorizer(analyzer=analyzer, binary=True)
    labels = [False] * len(ham) + [True] * len(spam)
    fitted = textbook(alpha=1.0).fit(vectorizer.fit_transform(ham + spam), labels)
    return np.diff(fitted.predict_joint_log_proba(vectorizer.transform(later))).ravel()


@TEXTBOOKS
def test_a_saved_model_agrees_with_scikit_learn_on_plain_words(kind, textbook, tmp_path):
    ham, spam = letters(30, False), letters(12, True)
    later = [*letters(5, False, 50), *letters(5, True, 50), b"\nunheard words", b"\ncasino casino", b""]
    trained_on(ham, spam, kind).model.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")

    def words(message):
        return f"{message.subject} {message.text}".split()

    ham, spam, later = (list(map(parse, mail)) for mail in (ham, spam, later))
    margins = [margin for _, margin in model.readings(later)]
    assert margins == pytest.approx(log_odds(textbook, words, ham, spam, later), abs=1e-3)


@TEXTBOOKS
def test_the_scorer_agrees_with_scikit_learn_on_english_and_chinese(kind, textbook):
    ham, spam = ([parse(raw) for raw in mail] for mail in corpus())
    fitted_ham, fitted_spam, later = ham[:40], spam[:25], ham[40:] + spam[25:]
    features = Features(bayes.VIEW_NAMES, Segmenter())
    grouped = [(mail, ExampleGroup.HAM) for mail in fitted_ham] + [
        (mail, ExampleGroup.SPAM) for mail in fitted_spam
    ]
    model = bayes.fit(kind, Dataset.of(features, grouped), np.arange(len(grouped)), None)

    # By bucket, since among thousands of words a few share one.
    def buckets(mail):
        return features.of([mail]).buckets.tolist()

    expected = log_odds(textbook, buckets, fitted_ham, fitted_spam, later)
    assert [margin for _, margin in model.readings(later)] == pytest.approx(expected, abs=0.01)
