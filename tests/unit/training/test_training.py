"""Training on good examples and on awkward ones."""

import numpy as np
import pytest

from spamguard.errors import UserError
from spamguard.message.parse import parse
from spamguard.settings.classifier import ClassifierSettings
from spamguard.training import fitting, linear
from spamguard.training.calibration import score_later_mail
from spamguard.training.dataset import Dataset, ExampleGroup
from spamguard.training.selection import Selection
from tests.support.training.samples import corpus, corpus_model, flagged, letter, letters, points, trained_on

LATER_HAM, LATER_SPAM = letters(40, False, first=5000), letters(40, True, first=5000)


def assert_separates(model):
    assert flagged(model, LATER_HAM) == 0
    assert flagged(model, LATER_SPAM) >= 0.75


def test_the_sample_model_tells_apart_mail_that_it_has_not_seen():
    ham, spam = corpus()
    trained = trained_on(ham[:35], spam[:35], "auto")
    assert len(trained.trials) > 1
    assert trained.model.about.kind in trained.trials
    assert flagged(trained.model, ham[35:]) == 0
    assert flagged(trained.model, spam[35:]) >= 0.5


def test_validation_scores_only_mail_later_than_any_of_its_class_that_was_fitted():
    model = corpus_model("bernoulli")
    groups = [ExampleGroup.SPAM if number % 3 == 0 else ExampleGroup.HAM for number in range(60)]
    data = Dataset.of(model.features, [(parse(b"\nhello"), group) for group in groups])
    fitted = []
    held_out = score_later_mail(data, lambda rows: fitted.append(rows) or model, (0.5, 1.0))
    assert fitted[0].tolist() == list(range(30))
    assert held_out.rows.tolist() == list(range(30, 60))


@pytest.mark.parametrize("measure", ["chi2", "ig"])
def test_selection_limits_the_weights(measure):
    model = trained_on(
        letters(20, False), letters(20, True), "bernoulli", selection=Selection(measure, 10)
    ).model
    assert np.count_nonzero(model.table[:, 0]) == 10


def test_planted_wrong_labels_are_named_and_do_little_harm():
    ham, spam = letters(100, False), letters(100, True)
    for position in (10, 85):  # Early mail is judged in another way than late mail.
        ham[position], spam[position] = spam[position], ham[position]
    trained = trained_on(ham, spam)
    assert {example.source for example in trained.suspects} == {"ham 10", "ham 85", "spam 10", "spam 85"}
    assert_separates(trained.model)


@pytest.mark.parametrize(("ham", "spam"), [(600, 30), (30, 600)])
def test_twenty_times_more_of_one_class(ham, spam):
    trained = trained_on(letters(ham, False), letters(spam, True))
    assert_separates(trained.model)
    assert not trained.suspects


def test_an_svm_on_too_many_examples_to_fit_at_once(monkeypatch):
    monkeypatch.setattr(linear, "_ROOM", 4000)
    assert_separates(trained_on(letters(80, False), letters(80, True)).model)


def test_a_rival_that_ranks_later_mail_far_better_is_kept(monkeypatch):
    monkeypatch.setitem(linear.LEARNERS, "svm", lambda vectors, *_: np.zeros(vectors.shape[1]))
    alone = ClassifierSettings(starter=False)  # The starter would rank this mail well for any of them.
    trained = trained_on(letters(40, False), letters(40, True), "auto", settings=alone)
    assert trained.trials[trained.model.about.kind] < trained.trials["svm"]


def test_a_month_of_junk_beside_years_of_inbox():
    """All the spam, and only the latest good mail, passed through the site's new gateway."""
    gateway = {
        "header": "Received: by gateway.example.com\nX-Gateway: 2.0\nOrganization: Example Gateway\n",
        "footer": "CAUTION: this came from outside the company. Think before opening links or attachments.\n",
    }
    ham = [letter(number, False, day=3 * number - 900) for number in range(280)]
    ham += [letter(300 + day, False, day, **gateway) for day in range(0, 30, 2)]
    spam = [letter(number, True, number / 4, **gateway) for number in range(120)]
    model = trained_on(ham, spam).model
    assert flagged(model, letters(40, False, 5000, day=31, **gateway)) == 0
    assert flagged(model, letters(40, True, 5000, day=31, **gateway)) >= 0.75
    assert flagged(model, [b"\n" + gateway["footer"].encode()]) == 0


def test_a_single_selected_feature_leaves_most_views_empty():
    model = trained_on(letters(9, False), letters(9, True), selection=Selection("ig", 1)).model
    assert np.isfinite(points(model, [*LATER_SPAM, b""])).all()
    assert flagged(model, LATER_HAM) == 0


def numbered(text, first):
    return [f"Message-ID: <{number}@example.com>\n{text}".encode() for number in range(first, first + 4)]


DEGENERATE = {
    "three of each": (letters(3, False), letters(3, True)),
    "identical texts": (numbered("\nsame words", 0), numbered("\nsame words", 4)),
    "empty bodies": (numbered("\n", 0), numbered("\n", 4)),
    "no dates": ([f"\nagenda {n}".encode() for n in range(4)], [f"\ncasino {n}".encode() for n in range(4)]),
    "one word in all": (numbered("\n", 0), [*numbered("\n", 4), b"\ncasino"]),
    "classes swap over": (letters(3, False) + letters(3, True, 3), letters(3, True) + letters(3, False, 3)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["auto", "bernoulli", "multinomial"])
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_examples_give_a_model_or_one_clear_line(case, kind):
    ham, spam = DEGENERATE[case]
    try:
        trained = trained_on(ham, spam, kind)
    except UserError as error:
        assert case in ("empty bodies", "one word in all")
        assert "no words" in str(error)
        return
    assert np.isfinite(trained.model.table).all()
    assert np.isfinite(points(trained.model, [*ham, *spam, b"", *LATER_SPAM[:1]])).all()
    assert flagged(trained.model, ham[:3]) == 0
    assert "nan" not in " ".join(fitting.describe(trained, 0.001))
