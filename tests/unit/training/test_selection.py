"""Chi-square and information gain, against scipy and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.feature_selection import chi2, mutual_info_classif

from spamguard.classifier.features import Features
from spamguard.classifier.words import Segmenter
from spamguard.message.parse import parse
from spamguard.training.dataset import Dataset, ExampleGroup, FeatureCounts
from spamguard.training.selection import MEASURES, Selection, chi_square, information_gain

IS_SPAM = np.arange(90) < 30
_chance = np.random.default_rng(0)
PRESENT = _chance.random((90, 25)) < _chance.uniform(0.05, 0.95, (2, 25))[IS_SPAM.astype(int)]
PRESENT[:, 0] = IS_SPAM
COUNTS = PRESENT[~IS_SPAM].sum(axis=0), 60, PRESENT[IS_SPAM].sum(axis=0), 30

FEATURES = Features(["words"], Segmenter())


def test_chi_square_agrees_with_scipy():
    tables = [np.histogram2d(column.astype(int), IS_SPAM.astype(int), bins=2)[0] for column in PRESENT.T]
    expected = [chi2_contingency(table, correction=False).statistic for table in tables]
    assert chi_square(*COUNTS) == pytest.approx(expected)


def test_chi_square_agrees_with_scikit_learn():
    # scikit-learn sums only the cells where a feature is present.
    assert chi_square(*COUNTS) == pytest.approx(chi2(PRESENT, IS_SPAM)[0] + chi2(~PRESENT, IS_SPAM)[0])


def test_information_gain_agrees_with_scikit_learn():
    expected = mutual_info_classif(PRESENT, IS_SPAM, discrete_features=True)
    assert information_gain(*COUNTS) == pytest.approx(expected)


@pytest.mark.parametrize("measure", MEASURES.values())
def test_a_feature_of_every_example_or_of_none_is_worthless(measure):
    assert measure(np.array([7, 0]), 7, np.array([3, 0]), 3) == pytest.approx([0, 0])


@pytest.mark.parametrize("measure", MEASURES.values())
def test_large_counts_do_not_overflow(measure):
    in_ham, in_spam = np.array([10], np.int32), np.array([2_000_000], np.int32)
    small = measure(in_ham / 10, 200_000, in_spam / 10, 300_000)
    scale = 10 if measure is chi_square else 1
    assert measure(in_ham, 2_000_000, in_spam, 3_000_000) == pytest.approx(scale * small)


def bucket(word):
    return FEATURES.of([parse(f"\n{word}".encode())]).buckets.item()


@pytest.fixture(scope="module")
def counted():
    ham = ["hello agenda agenda", "hello agenda", "hello agenda rare", "hello agenda"]
    spam = ["hello casino", "hello casino casino", "hello casino", "hello"]
    grouped = [
        (parse(f"\n{text}".encode()), group)
        for group, texts in ((ExampleGroup.HAM, ham), (ExampleGroup.SPAM, spam))
        for text in texts
    ]
    return FeatureCounts.of(Dataset.of(FEATURES, grouped), np.arange(len(grouped)))


def test_the_tally_counts_examples_and_not_occurrences(counted):
    among = counted.only(np.array([bucket(word) for word in ("hello", "agenda", "casino")]))
    assert among.of_groups(ExampleGroup.HAM)[0].tolist() == [4, 4, 0]
    assert among.of_groups(ExampleGroup.SPAM)[0].tolist() == [4, 0, 3]


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("count", [1, 2, 3, 1000])
def test_the_most_telling_features_are_chosen_and_never_an_unseen_one(counted, measure, count):
    best = ["agenda", "casino", "rare", "hello"][:count]
    assert set(np.flatnonzero(Selection(measure, count).choose(counted))) == set(map(bucket, best))
