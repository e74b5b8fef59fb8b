"""The measures, against scikit-learn, SciPy and their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from spamguard.charts import LINE_STEPS
from spamguard.evaluation import page
from spamguard.evaluation.measures import measure, misranked, missed_at, rate

# Whole numbers, so that many tie with each other and with the threshold.
scores = st.lists(st.integers(-8, 12), min_size=1, max_size=150).map(lambda some: np.sort(some).astype(float))


def normal(seed, ham, spam, apart):
    random = np.random.default_rng(seed)
    return np.sort(random.normal(0, 1, ham)), np.sort(random.normal(apart, 1, spam))


def by_scikit_learn(ham, spam, threshold):
    labels, both = np.repeat([False, True], [len(ham), len(spam)]), np.concatenate([ham, spam])
    (_, flagged), (missed, _) = metrics.confusion_matrix(labels, both >= threshold, normalize="true")
    lost, caught, _ = metrics.roc_curve(labels, both, drop_intermediate=False)
    shares = {
        "ham_flagged%": flagged,
        "spam_missed%": missed,
        "recall%": metrics.recall_score(labels, both >= threshold),
        "1-AUC%": 1 - metrics.roc_auc_score(labels, both),
        "missed%@0.1": 1 - caught[lost <= 0.001].max(),
        "missed%@1": 1 - caught[lost <= 0.01].max(),
    }
    if both.max() >= threshold:
        shares["precision%"] = metrics.precision_score(labels, both >= threshold)
    return {name: 100 * share for name, share in shares.items()}


def check(ham, spam, threshold):
    found = measure(ham, spam, threshold)
    values = {name: one.value for name, one in found.items()}
    assert values == pytest.approx(by_scikit_learn(ham, spam, threshold), abs=1e-9)
    assert all(0 <= one.low <= one.value <= one.high <= 100 and one.low < one.high for one in found.values())


@given(scores, scores)
def test_small_samples_with_ties(ham, spam):
    check(ham, spam, 5)


@pytest.mark.parametrize("ham", [999, 1000, 4321])
def test_samples_large_enough_to_lose_a_thousandth(ham):
    check(*normal(1, ham, 700, 4), 2.5)


def test_one_class_gives_only_its_own_rates():
    some, none = np.array([1.0, 6.0]), np.array([])
    assert set(measure(some, none, 5)) == {"ham_flagged%"}
    assert set(measure(none, some, 5)) == {"spam_missed%", "recall%"}


@pytest.mark.parametrize(("count", "total"), [(0, 1), (0, 3000), (3, 1000), (50, 50)])
def test_rates_have_the_exact_interval(count, total):
    exact, found = stats.binomtest(count, total).proportion_ci(), rate(count, total)
    assert (found.low, found.high) == pytest.approx((100 * exact.low, 100 * exact.high))


def test_a_perfect_ranking_is_not_certain():
    assert misranked(*normal(0, 500, 100, 50)) == rate(0, 100)


def test_intervals_hold_the_truth_about_as_often_as_they_claim():
    samples = [normal(seed, 1000, 400, 3) for seed in range(200)]
    for found, truth in (
        ([misranked(*sample) for sample in samples], stats.norm.cdf(-3 / np.sqrt(2))),
        ([missed_at(*sample, 0.01) for sample in samples], stats.norm.cdf(stats.norm.isf(0.01) - 3)),
    ):
        assert 0.91 <= np.mean([one.low <= 100 * truth <= one.high for one in found]) <= 0.99


@given(scores, scores, st.sampled_from([-1e6, 0, 5, 1e6]))
def test_plots_stay_inside_their_axes(ham, spam, threshold):
    curve, histogram = page.roc(ham, spam, threshold), page.distribution({"a": ham, "b": spam}, threshold)
    lines = [*curve.lines.values(), *histogram.lines.values()]
    points = np.array([point.split(",") for line in lines for point in line.split()], float)
    assert ((points >= 0) & (points <= 100)).all()
    assert all(0 <= at <= 100 for at in (*curve.dot, histogram.threshold))


def test_the_roc_curve_is_on_log_scales_and_does_not_grow_with_the_mail():
    plot = page.roc(np.repeat([0.0, 9.0], [99, 1]), np.repeat([0.0, 9.0], [10, 90]), 5)
    assert plot.dot == pytest.approx((100 / 3, 100 / 3))
    assert [label for _, label in plot.labels] == ["0", "1", "10", "100"]
    assert len(page.roc(*normal(0, 50_000, 50_000, 3), 2).lines["curve"].split()) <= 2 * LINE_STEPS + 1
