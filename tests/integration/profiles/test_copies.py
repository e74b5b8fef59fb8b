"""One report: near copies change sides for that user, and nothing else changes."""

import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamguard.checks.preferences.store import Profiles
from spamguard.db import clock
from spamguard.pipeline import feedback
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.verdict import Action
from tests.programs.spamguard import HAM, SPAM
from tests.support.cli.commands import query, run, write_settings
from tests.support.pipe.mail import BAD
from tests.support.profiles.mail import (
    ANN,
    BOB,
    CHINESE,
    GARDEN,
    MINUTES,
    OFFER,
    grade,
    issue,
    message,
    rate,
    verdict,
)

pytestmark = pytest.mark.both_engines

REPORTED = message(OFFER)
COPY = message("Dear Ann, " + OFFER.replace("Monday", "Friday"), sender="other@else.example")
NEXT = message("Dear Ann, " + OFFER.replace("Monday", "Friday"))  # From the same sender.
STRICT = "[policy]\ntag_at = 0.3\nquarantine_at = 0.4\nreject_at = 0.5\n"


@pytest.mark.parametrize(
    ("rating", "expected"), [(1, "spam"), (2, "spam"), (3, "ordinary"), (4, "wanted"), (5, "wanted")]
)
def test_a_copy_follows_the_rating_with_no_model(rating, expected):
    rate(ANN, rating, REPORTED)
    assert (grade(NEXT), grade(NEXT, "Ann+shop@Example.com"), grade(NEXT, BOB)) == (
        expected,
        expected,
        "ordinary",
    )


def test_chinese():
    rate(ANN, 1, message(CHINESE))
    assert grade(message("王先生：" + CHINESE.replace("七折", "六折"))) == "spam"


def test_nothing_else_changes_and_forgetting_is_exact(trained_home):
    others = [path.read_bytes() for folder in (HAM, SPAM) for path in sorted(folder.iterdir())[:15]]
    before = [verdict(raw) for raw in [COPY, *others]]
    rate(ANN, 1, REPORTED)
    assert grade(COPY) == "spam"
    assert [verdict(COPY, BOB), *map(verdict, others)] == before
    rate(ANN, None, REPORTED)
    assert verdict(COPY) == before[0]
    assert not query(trained_home, "SELECT 1 FROM profiles UNION SELECT 1 FROM report_extracts")


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(10, 14), st.integers(1, 5)), min_size=1, max_size=5))
def test_forgetting_restores_the_profile_to_the_byte(home, changes):
    rate(ANN, 1, issue(GARDEN, 1), issue(GARDEN, 2))
    before = query(home, "SELECT profile FROM profiles")
    for number, rating in changes:
        rate(ANN, rating, issue(GARDEN, number))
    assert query(home, "SELECT profile FROM profiles") != before
    rate(ANN, None, *[issue(GARDEN, number) for number, _ in changes])
    assert query(home, "SELECT profile FROM profiles") == before


def test_good_mail_is_rescued_whatever_the_classifier_said(trained_home):
    write_settings(trained_home, STRICT)
    rate(ANN, 5, BAD)
    assert (grade(BAD), verdict(BAD, BOB).action) == ("wanted", Action.REJECT)
    assert verdict(BAD).score < 0.3


@pytest.mark.parametrize("policy", [STRICT, "[policy]\ntag_at = 5\nreject_at = 5"])
def test_a_report_of_spam_only_tags(home, policy):
    write_settings(home, policy)
    rate(ANN, 1, REPORTED)
    assert verdict(COPY).action is Action.TAG


def test_a_block_stands():
    run("block", "add", "shop.example")
    rate(ANN, 5, REPORTED)
    assert grade(NEXT) == "spam"


@pytest.mark.parametrize("penalty", ['action = "tag"', "points = 5"])
def test_an_attachment_policy_stands(home, penalty):
    write_settings(home, f'[policy]\nreject_at = 15\n[attachment.iso]\nextensions = ["iso"]\n{penalty}')
    body = f"--b\r\n\r\n{OFFER}\r\n--b\r\nContent-Type: application/x-cd; name=a.iso\r\n\r\nx\r\n--b--"
    copy = message(body, **{"Content-Type": "multipart/mixed; boundary=b"})
    rate(ANN, 5, REPORTED)
    assert "WANTED" in [finding.name for finding in verdict(copy).findings]
    assert grade(copy) == "spam"


@pytest.mark.parametrize(("own", "expected"), [(5, "wanted"), (3, "ordinary")])
def test_the_postmaster_speaks_for_all_but_those_who_have_spoken(home, own, expected):
    write_settings(home, "[campaigns]\npoints = 0")  # Those are part of the first stage.
    rate(ANN, own, REPORTED)
    rate("", 1, REPORTED)
    assert (grade(NEXT), grade(NEXT, BOB)) == (expected, "spam")


def test_the_newest_report_wins_except_over_the_message_itself():
    rate(ANN, 1, REPORTED)
    rate(ANN, 5, NEXT)
    assert (grade(REPORTED), grade(message(OFFER + " Hurry, while our stocks last."))) == ("spam", "wanted")


def test_a_short_message_is_only_itself():
    rate(ANN, 1, reported := message("Thanks!", Message_ID="<1@a>"))
    assert (grade(reported), grade(message("Thanks!", Message_ID="<2@a>"))) == ("spam", "ordinary")


@pytest.mark.parametrize(
    ("quotation", "fields"),
    [("> ", {}), ("-----Original Message-----\r\n", {}), ("", {"In_Reply_To": "<1@shop.example>"})],
)
def test_a_reply_that_quotes_spam_is_no_copy(quotation, fields):
    rate(ANN, 1, REPORTED)
    assert grade(message(f"Is this real?\r\n{quotation}{OFFER}", sender=BOB, **fields)) == "ordinary"


@pytest.mark.parametrize("rule", ["-- \r\n", "_" * 40 + "\r\n", "-" * 40 + "\r\nThis list is sponsored by: "])
def test_a_footer_is_no_likeness(rule):
    def post(text, sender):
        return message(f"{text}\r\n{rule}{MINUTES}", sender, text, List_Id="<club.example>")

    rate(ANN, 1, *[post(f"Cheap watches {number}", f"{number}@spam.example") for number in range(6)])
    assert grade(post("Lunch at noon", BOB)) == "ordinary"


def test_a_report_expires_before_it_is_cleared_away(home, monkeypatch):
    rate(ANN, 1, REPORTED)
    later = time.time() + 366 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert grade(COPY) == "ordinary"
    with connect(home) as connection:
        clock.trust(connection)
        feedback.expire(connection, Settings())
    assert not query(home, "SELECT * FROM profiles")


def test_a_worker_reads_only_what_has_changed(home):
    for user in (ANN, BOB, ""):
        rate(user, 1, REPORTED)
    with connect(home) as connection:
        before = Profiles().refreshed(connection)
        assert before.refreshed(connection) is before
        assert set(Profiles(only=(BOB, "cy")).refreshed(connection).by_user) == {BOB}
        rate(BOB, None, REPORTED)
        rate("cy", 5, REPORTED)
        after = before.refreshed(connection)
    assert set(after.by_user) == {ANN, "", "cy"}
    assert after.by_user[ANN] is before.by_user[ANN]
