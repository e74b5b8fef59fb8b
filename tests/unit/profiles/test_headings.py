"""Rating mail of which only the sender and the subject are left."""

import msgspec
import pytest

from spamguard.checks.preferences import store as profiles
from spamguard.checks.preferences.profile import decode
from spamguard.checks.preferences.terms import heading
from spamguard.pipeline import feedback
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.training import vetting
from tests.support.profiles.mail import ANN, BOB, MINUTES, OFFER, grade, message

SHOP = "The Shop <shop@shop.example>"


@pytest.fixture
def connection(home):
    with connect(home) as connection:
        yield connection


def rate(connection, rating, subject="Autumn sale", user=ANN):
    feedback.report_heading(connection, Settings(), user, heading(SHOP, subject), rating)


@pytest.mark.parametrize(("rating", "expected"), [(1, "spam"), (2, "spam"), (3, "ordinary"), (5, "wanted")])
def test_one_rating_decides_that_sender_and_subject_for_that_user(connection, rating, expected):
    rate(connection, rating)
    assert grade(message(OFFER, subject="AUTUMN  sale")) == expected
    assert grade(message(OFFER, subject="Autumn sale"), BOB) == "ordinary"
    assert grade(message(OFFER, "eve@else.example", "Autumn sale")) == "ordinary"
    assert grade(message(MINUTES, subject="Your receipt")) == "ordinary"


def test_two_ratings_reach_the_senders_mail_on_like_subjects(connection):
    rate(connection, 1, "Garden furniture sale")
    assert grade(message(OFFER)) == "ordinary"
    rate(connection, 1, "More garden furniture")
    assert grade(message(OFFER)) == "spam"


@pytest.mark.parametrize("rating", [1, 5])
def test_the_site_learns_nothing_from_them(connection, rating):
    for number in range(5):
        rate(connection, rating, OFFER, f"user{number}@example.com")
    heard = vetting.HeardReports.of(connection, Settings())
    assert not heard.by_user
    assert not heard.called_good
    assert grade(message("", subject=OFFER)) == "ordinary"


def test_taking_one_back_is_exact(connection):
    feedback.report(connection, Settings(), ANN, message(MINUTES), 5)
    before = profiles.find(connection, ANN)
    rate(connection, 1)
    assert feedback.rating_of(connection, Settings(), ANN, heading(SHOP, "Autumn sale")) == 1
    rate(connection, None)
    assert profiles.find(connection, ANN) == before


@pytest.mark.parametrize(("whole", "later"), [(5, 1), (1, 5)])
def test_the_latest_word_on_a_message_wins(connection, whole, later):
    raw, grades = message(OFFER, SHOP, "Autumn sale"), {1: "spam", 5: "wanted"}
    feedback.report(connection, Settings(), ANN, raw, whole)
    rate(connection, later)
    assert grade(raw) == grades[later]
    assert feedback.report(connection, Settings(), ANN, raw, whole)
    assert grade(raw) == grades[whole]
    rate(connection, later)
    assert grade(raw) == grades[later]
    rate(connection, None)
    assert grade(raw) == grades[whole]
    assert not feedback.report(connection, Settings(), ANN, raw, whole)


def test_a_profile_that_was_stored_without_the_flag_has_none():
    assert decode(msgspec.msgpack.encode([b"", b"", b"", ["regatta"], []])).has_headings is False
