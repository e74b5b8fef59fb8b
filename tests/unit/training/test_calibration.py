"""Where the line at 5 points goes."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamguard.classifier.model import About, Model
from spamguard.classifier.words import Segmenter
from spamguard.settings.classifier import ClassifierSettings
from spamguard.training.calibration import HeldOut, calibrate

MODEL = Model(About(kind="svm", views=(), segmenter=Segmenter(), bias=0.0), np.zeros((0, 2), np.float32))
MARGINS = st.lists(st.integers(-300, 300).map(lambda margin: margin / 100), min_size=2, max_size=30)


def scale(ham, spam, **chosen):
    margins = np.concatenate([ham, spam])
    rows = np.arange(len(margins))
    held_out = HeldOut(rows, margins, margins, rows >= len(ham))
    return calibrate(held_out, len(ham), ClassifierSettings(**chosen), MODEL)


def bell(mean, count, seed=0):
    return np.random.default_rng(seed).normal(mean, 0.5, count)


def assert_lines_never_fall(ham, spam):
    by_budget = [scale(ham, spam, ham_budget=budget).line for budget in (0.1, 0.01, 0.001, 1e-6)]
    by_cost = [scale(ham, spam, false_positive_cost=cost).line for cost in (1, 9, 1000, math.inf)]
    assert by_budget == sorted(by_budget)
    assert by_cost == sorted(by_cost)
    assert np.isfinite(by_budget + by_cost).all()
    return by_budget, by_cost


@settings(max_examples=12)
@given(MARGINS, MARGINS)
def test_a_stricter_budget_or_a_higher_cost_never_lowers_the_line(ham, spam):
    assert_lines_never_fall(ham, spam)
    assert scale(ham, spam).decade > 0


def test_both_settings_move_the_line_where_the_classes_overlap():
    by_budget, by_cost = assert_lines_never_fall(bell(-1, 5000), bell(1, 5000, seed=1))
    assert by_budget[0] < by_budget[-1]
    assert by_cost[0] < by_cost[-1]


@pytest.mark.parametrize("budget", [0.01, 0.001])
def test_later_good_mail_keeps_to_the_budget(budget):
    placed = scale(bell(-1, 20_000), bell(1.5, 5000, seed=1), ham_budget=budget)
    later = placed.points(bell(-1, 500_000, seed=2))
    assert (later >= 5).mean() <= 1.5 * budget
    assert (later >= 10).mean() <= (later >= 5).mean() / 8
    assert (placed.points(bell(1.5, 5000, seed=3)) >= 5).mean() > 0.8


def test_with_less_data_the_line_moves_up():
    ham, spam = np.linspace(-1.5, -0.5, 30), np.linspace(0.5, 1.5, 30)
    assert scale(ham, spam).line > scale(ham.repeat(200), spam.repeat(200)).line


def test_a_few_spam_among_the_good_mail_do_not_push_the_line_past_the_spam():
    ham = np.concatenate([bell(-1.5, 2000), bell(1.5, 20, seed=2)])
    spam = bell(1.5, 2000, seed=1)
    assert (spam >= scale(ham, spam).line).mean() > 0.75


def test_a_few_odd_good_messages_do_not_set_the_line():
    ham, spam = np.linspace(-1.5, -0.5, 1000), np.linspace(0.3, 1.5, 1000)
    with_odd = scale(np.append(ham, [0.6, 0.7, 0.8]), spam)
    assert with_odd.line == pytest.approx(scale(ham, spam).line, abs=0.02)
    assert with_odd.line < 0.6


def test_good_mail_that_is_really_over_the_budget_does():
    ham, spam = (
        np.append(np.linspace(-1.5, -0.5, 1000), np.linspace(0.5, 0.7, 30)),
        np.linspace(0.3, 1.5, 1000),
    )
    assert (ham >= scale(ham, spam).line).sum() <= 7
