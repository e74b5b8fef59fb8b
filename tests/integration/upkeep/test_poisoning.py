"""No one user can spoil the site's model, and the postmaster can see and end what each does to it."""

import json

import pytest

from spamguard.checks.preferences.terms import heading
from spamguard.message.parse import parse
from spamguard.pipeline import feedback
from spamguard.reports import HAM, SITE, SPAM
from spamguard.settings import Settings
from spamguard.site import connect
from tests.support.cli.commands import refusal, run
from tests.support.training.samples import letters
from tests.support.upkeep.site import ANN, BOB, EXAMPLES, loans


def influences():
    return [line.split(maxsplit=4) for line in run("user", "influence").splitlines()[2:]]


@pytest.mark.parametrize("command", [["maintain"], ["train", "--model", "svm"]])
@pytest.mark.parametrize("first", [0, 100], ids=["the examples", "new spam"])
def test_emptying_junk_into_a_folder_changes_nothing_and_is_named(site, command, first):
    clean = site.version
    site.report(ANN, letters(EXAMPLES, True, first=first), HAM)
    run(*command)
    assert site.version == clean
    assert influences() == [["60", "0", "0", "0", f"{ANN} (refused: calls plain spam good)"]]
    assert f"refused the reports of {ANN}" in run("status")


@pytest.mark.parametrize("count", [10, EXAMPLES])
def test_credible_reports_count_only_as_far_as_the_others_keep_their_spam_caught(site, count):
    later = letters(100, True, first=100)
    before = site.flagged(later)
    site.report(ANN, loans(count), SPAM)
    site.train()
    assert site.origin.reports < count
    assert site.flagged(later) >= 0.97 * before
    assert ("would cost the others" in run("user", "influence")) == (not site.origin.reports)


def test_the_postmaster_overrules_a_user(site, without_trials):
    site.report(ANN, loans(10), HAM)
    site.train()
    assert (site.model.about.ham, site.model.about.spam) == (EXAMPLES + 10, EXAMPLES)
    site.report(SITE, loans(10), SPAM)
    site.train()
    assert (site.model.about.ham, site.model.about.spam) == (EXAMPLES, EXAMPLES + 10)


def test_a_later_rating_from_the_history_keeps_a_release_from_teaching(site, without_trials):
    site.report(ANN, released := loans(1), HAM)
    message = parse(released[0])
    with connect(site.home) as connection:
        feedback.report_heading(
            connection, Settings(), ANN, heading(message.headers["from"], message.subject), SPAM
        )
    site.train()
    assert site.origin.reports == 0


@pytest.mark.both_engines
def test_muting_takes_a_user_out_of_the_model_at_once(site, without_trials):
    assert "Nobody" in run("user", "influence")
    site.report(BOB, letters(2, False, first=100), HAM)
    site.train()
    without_ann = site.version
    site.report(ANN, loans(5), SPAM)
    site.train()
    assert influences() == [["0", "5", "0", "5", ANN], ["2", "0", "2", "0", BOB]]
    assert "is live" in run("user", "mute", ANN)
    site.train()
    assert site.version == without_ann
    assert influences()[1] == ["0", "5", "0", "0", f"{ANN} (muted)"]
    assert "muted" in [json.loads(line)["kind"] for line in run("user", "export", ANN).splitlines()]
    run("user", "unmute", ANN)
    assert "is not muted" in refusal("user", "unmute", ANN)
    site.train()
    assert site.origin.reports == 7
    run("user", "erase", ANN)
    assert ANN not in run("user", "influence")
