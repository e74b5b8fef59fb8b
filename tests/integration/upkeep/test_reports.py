"""Which reports teach the site's model."""

import pytest

from spamguard.reports import HAM, SITE, SPAM
from spamguard.settings.classifier import ClassifierSettings
from spamguard.training import fitting
from spamguard.training.calibration import calibrate
from spamguard.training.fitting import Recipe
from tests.support.cli.commands import query, run
from tests.support.training.samples import examples_of, letters
from tests.support.upkeep.site import ANN, BOB, EXAMPLES, loans, newsletter

pytestmark = pytest.mark.usefixtures("without_trials")


@pytest.mark.parametrize("command", [["maintain"], ["train", "--model", "svm"]])
def test_reports_teach_the_site_and_forgetting_them_restores_its_model(site, command):
    first = site.version
    assert site.flagged(loans(30, first=100)) == 0
    site.report(ANN, loans(20), SPAM)
    run(*command)
    assert site.flagged(loans(30, first=100)) > 0.9
    assert site.flagged(letters(100, False, first=100)) == 0
    site.report(ANN, loans(20), None)
    run(*command)
    assert site.version == first


def test_a_thousand_good_messages_reported_as_spam_flag_no_good_mail_of_others(site):
    site.report(BOB, loans(20), SPAM)
    site.report(ANN, letters(1000, False, first=1000), SPAM)
    site.maintain()
    assert site.origin.reports == 20
    assert site.flagged(letters(1000, False, first=3000, to=BOB)) <= 0.001
    assert site.flagged(loans(30, first=100) + letters(30, True, first=100)) > 0.9


def test_reports_are_never_held_out_and_reported_spam_raises_the_line():
    examples = examples_of(letters(EXAMPLES, False), letters(EXAMPLES, True))
    trained = fitting.train(examples, Recipe("svm"), reported=examples_of([], loans(EXAMPLES)))
    assert trained.held_out.rows.max() < len(examples)
    measured = calibrate(trained.held_out, EXAMPLES, ClassifierSettings(), trained.model)
    assert measured.points(trained.model.about.scale.line) == pytest.approx(6)


def test_a_user_who_files_plainly_good_mail_as_spam_is_not_believed_at_all(site):
    strangers = [raw.replace(b"From: ", b"From: new.") for raw in letters(20, False, first=1000)]
    site.report(ANN, strangers + loans(20), SPAM)
    assert "the refit is the same" in site.maintain()


@pytest.mark.parametrize(
    ("user", "setting", "heard"), [(ANN, 10, 10), (ANN, 0, 0), (ANN, 200, EXAMPLES), (SITE, 10, 80)]
)
def test_one_user_is_capped_but_the_postmaster_is_not(site, user, setting, heard):
    site.home.settings.write_text(f"[upkeep]\nreports_per_user = {setting}\n")
    site.report(user, loans(80), SPAM)
    site.train()
    assert site.origin.reports == heard


def test_where_users_disagree_good_mail_wins(site):
    site.report(BOB, loans(10), HAM)
    site.report(ANN, loans(10), SPAM)
    site.train()
    assert (site.model.about.ham, site.model.about.spam) == (EXAMPLES + 10, EXAMPLES)


@pytest.mark.parametrize(("user", "moved"), [(ANN, 0), (SITE, 2)])
def test_only_the_postmaster_can_relabel_a_spam_example(site, user, moved):
    site.report(user, letters(2, True), HAM)
    site.train()
    assert (site.model.about.ham, site.model.about.spam) == (EXAMPLES + moved, EXAMPLES - moved)


def test_a_newsletter_that_somebody_wants_is_not_learned_as_spam(site):
    issues = newsletter(11)
    site.report(BOB, issues[:1], HAM)
    site.report(ANN, issues[1:], SPAM)
    site.train()
    assert site.model.about.spam == EXAMPLES


def test_one_users_taste_does_not_flag_a_newsletter_that_others_get(site):
    site.deliver(BOB, newsletter(1))
    site.report(ANN, newsletter(10), SPAM)
    site.maintain()
    assert site.flagged(newsletter(30, first=100)) == 0


def test_a_newsletter_is_unlearned_once_somebody_else_gets_it(site):
    site.report(ANN, newsletter(10), SPAM)
    site.maintain()
    assert site.flagged(newsletter(30, first=100)) > 0.9
    site.deliver(BOB, newsletter(1, first=50))
    site.maintain()
    assert site.flagged(newsletter(30, first=100)) == 0


def test_without_a_history_one_user_teaches_the_site_nothing(site):
    site.report(ANN, newsletter(10), SPAM)
    query(site.home, "DELETE FROM history")
    assert "the refit is the same" in site.maintain()


@pytest.mark.parametrize(("reporters", "believed"), [(2, 0), (3, 3)])
def test_a_quorum_speaks_for_the_other_readers(site, reporters, believed):
    site.deliver(BOB, newsletter(1))
    for number in range(reporters):
        site.report(f"user{number}@example.com", newsletter(1, first=number), SPAM)
    site.train()
    assert site.origin.reports == believed


@pytest.mark.parametrize("users", [[ANN], [ANN, BOB, "cy@example.com"]])
def test_users_do_not_teach_the_site_what_the_model_leans_to_call_good(site, users):
    for user in users:
        site.report(user, [*loans(20), newsletter(1)[0] + b"agenda minutes draft review patch\n"], SPAM)
    site.train()
    assert site.origin.reports == 20


def test_the_postmaster_can_relabel_a_good_example(site):
    site.train(ham=loans(1))
    site.report(SITE, loans(1), SPAM)
    site.train()
    assert (site.model.about.ham, site.model.about.spam) == (EXAMPLES, EXAMPLES + 1)


@pytest.mark.parametrize("rating", [2, 3, 4])
def test_middle_ratings_teach_the_site_nothing(site, rating):
    site.report(ANN, loans(20), rating)
    assert "nothing new" in site.maintain()
