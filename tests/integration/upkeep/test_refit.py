"""When `maintain` replaces the model, and how to take that back."""

import pytest
from msgspec import structs

from spamguard.classifier import live_models as models
from spamguard.classifier.model import Model, Scale
from spamguard.reports import HAM, SITE, SPAM
from tests.support.cli.commands import query, refusal, run, write_settings
from tests.support.training.samples import letters
from tests.support.upkeep.site import ANN, BOB, EXAMPLES, loans

pytestmark = pytest.mark.usefixtures("without_trials")


def test_without_a_model_there_is_nothing_to_refit_or_to_list(home):
    assert "spamguard train" in run("maintain")
    assert "spamguard train" in refusal("model", "list")
    assert not home.model.exists()


@pytest.mark.both_engines
def test_it_refits_only_when_something_has_changed(site):
    assert "nothing new" in site.maintain()
    site.report(ANN, loans(20), SPAM)
    assert "is live" in site.maintain()
    assert "nothing new" in site.maintain()
    assert f"{site.version} is live" in run("status")


def test_it_keeps_the_kind_and_the_selection(site):
    site.train("--model", "bernoulli", "--select", "ig", "--features", "20")
    site.report(ANN, letters(20, True, first=100), SPAM)
    assert "is live" in site.maintain()
    assert site.model.about.kind == "bernoulli"
    assert (site.model.table[:, 0] != 0).sum() == 20


def test_a_worse_model_stays_out_and_is_not_tried_again(site):
    first = site.version
    site.report(SITE, letters(2 * EXAMPLES, True, first=100), HAM)
    assert "did worse" in site.maintain()
    assert site.version == first
    assert "nothing new" in site.maintain()


def test_the_live_model_gets_no_credit_for_mail_that_it_was_fitted_on(site):
    site.train(spam=loans(10, first=EXAMPLES))
    assert site.flagged(loans(10, first=EXAMPLES)) == 1
    site.report(ANN, letters(1, False, first=100), HAM)
    assert "missed 10 spam, against 0 and 10" in site.maintain()


def test_a_forgotten_report_leaves_the_model_even_if_that_costs_a_miss(site):
    site.train(spam=loans(3, first=EXAMPLES))
    first = site.version
    site.report(ANN, letters(1, False, first=100), HAM)
    site.train()
    bolder = structs.replace(site.model.about, scale=Scale(-0.1, 0.2))
    Model(bolder, site.model.table).save(site.home.model)
    site.report(ANN, letters(1, False, first=100), None)
    assert "missed 3 spam, against 0 and 0" in site.maintain()
    assert site.version == first


@pytest.mark.both_engines
def test_a_rollback_restores_the_previous_model_and_lasts(site):
    first = site.home.model.read_bytes()
    site.report(ANN, loans(20), SPAM)
    site.maintain()
    second = site.version
    run("model", "rollback")
    assert site.home.model.read_bytes() == first
    _, live, previous = map(str.split, run("model", "list").splitlines())
    assert (*live[:2], live[-1]) == ("live", site.version, "train")
    assert (*previous[:2], *previous[-2:]) == ("previous", second, "20", "maintain")

    site.report(BOB, loans(1, first=50), SPAM)
    assert "rollback" in site.maintain()
    query(site.home, "UPDATE last_attempt SET paused_until = 0")
    site.report(BOB, loans(1, first=50), None)
    assert "nothing new" in site.maintain()
    site.report(BOB, loans(1, first=50), SPAM)
    assert "is live" in site.maintain()


def test_train_keeps_the_previous_model_too(site):
    first = site.version
    site.train()
    assert "no previous model" in refusal("model", "rollback")
    site.train("--model", "bernoulli")
    second = site.version
    for expected in (first, second):
        run("model", "rollback")
        assert site.version == expected


def test_a_damaged_model_can_be_rolled_back_but_not_restored(site):
    first = site.version
    site.train("--model", "bernoulli")
    site.home.model.write_bytes(b"damaged")
    assert "damaged" in run("model", "list")
    run("model", "rollback")
    assert site.version == first
    models.previous_path(site.home).write_bytes(b"damaged")
    assert "damaged" in refusal("model", "rollback")
    assert site.version == first


@pytest.mark.both_engines
def test_old_examples_expire_but_the_latest_stay(site):
    query(site.home, "UPDATE examples SET received_at = id")
    assert "Examples      0 expired" in run("maintain")
    write_settings(site.home, "[upkeep]\nkeep_examples = 50\n")
    assert "Examples      20 expired" in run("maintain")
    assert query(site.home, "SELECT count(*), min(id) FROM examples GROUP BY is_spam") == [(50, 11), (50, 71)]
    assert query(site.home, "SELECT max(ham) <= 50 FROM words") == [(1,)]
    assert site.flagged(letters(30, True, first=100)) > 0.9


def test_old_reports_expire_and_profiles_are_rebuilt(site):
    site.report(ANN, loans(2), SPAM)
    query(site.home, "UPDATE reports SET reported_at = 0")
    site.report(BOB, loans(1), SPAM)
    query(site.home, "DELETE FROM profiles")
    assert "Reports       2 expired" in run("maintain")
    assert query(site.home, "SELECT user_name FROM profiles") == [(BOB,)]
