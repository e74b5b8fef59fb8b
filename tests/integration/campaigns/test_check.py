"""Whose reports count, and what they can do to a message."""

import time

import pytest

from spamguard.checks.near_copies import CAMPAIGN_SECONDS
from spamguard.db import clock
from spamguard.envelope import Envelope
from spamguard.pipeline import feedback
from spamguard.reports import HAM, SITE
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.verdict import Action
from tests.programs import spamguard
from tests.support.campaigns.mail import CHINESE, OTHER, copy, report
from tests.support.classifier.models import open_without_starter
from tests.support.cli.commands import query
from tests.support.lists.mail import configure

pytestmark = pytest.mark.both_engines

THREE = ("ann", "bob", "cy")


@pytest.fixture
def verdict(home):
    def for_a_bystander(raw=None):
        engine = open_without_starter(home)
        return engine.scan(Envelope("", ("zoe@example.com",), ""), raw or copy("Zoe"))[0]

    return for_a_bystander


@pytest.fixture
def is_tagged(verdict):
    return lambda raw=None: verdict(raw).action is Action.TAG


def test_the_third_user_tips_it(is_tagged):
    report("ann", "bob")
    assert not is_tagged()
    report("cy")
    assert is_tagged()
    assert not is_tagged(copy("Zoe", OTHER))


def test_chinese(is_tagged):
    for user in THREE:
        report(user, raw=copy(user, CHINESE))
    assert is_tagged(copy("王先生", CHINESE))


def test_one_user_is_one_voice(is_tagged):
    for number in range(5):
        report("ann", "bob", raw=copy(number))
    assert not is_tagged()


def test_an_alias_is_no_second_voice_even_if_it_is_made_later(is_tagged):
    report(*THREE)
    configure('[aliases]\n"cy@example.com" = "ann@example.com"')
    assert not is_tagged()


def test_a_mild_dislike_is_no_voice(is_tagged):
    report(*THREE, rating=2)
    assert not is_tagged()


def test_one_who_wants_it_outweighs_three(is_tagged):
    report("dee", rating=HAM)
    report(*THREE, "eve", "fay")
    assert not is_tagged()
    report("gus")
    assert is_tagged()


def test_a_users_last_word_counts(is_tagged):
    report("ann", rating=HAM, raw=copy("Earlier"))
    report(*THREE)
    assert is_tagged()


def test_the_postmaster_settles_it(is_tagged):
    report(SITE)
    assert is_tagged()
    report(*THREE, "dee", "eve", "fay")
    report(SITE, rating=HAM)
    assert not is_tagged()


def test_mail_that_the_classifier_knows_for_good_is_not_flagged_for_others(trained_home, verdict):
    samples = [path.read_bytes() for path in sorted(spamguard.HAM.iterdir())]
    raw = max((raw for raw in samples if verdict(raw).score < 0), key=len)
    before = verdict(raw)
    report(*THREE, "dee", "eve", "fay", raw=raw)
    assert verdict(raw) == before


@pytest.mark.parametrize(
    ("policy", "action"),
    [
        ("reject_at = 6", Action.TAG),
        ("quarantine_at = 6", Action.TAG),
        ("quarantine_at = 5\nreject_at = 6", Action.TAG),
        ("reject_at = 5", Action.TAG),
    ],
)
def test_reports_only_get_mail_tagged(verdict, policy, action):
    configure(f"[campaigns]\npoints = 50\n[policy]\n{policy}")
    report(*THREE)
    assert verdict().action is action


@pytest.mark.parametrize("setting", ["points = 0", "reporters = 4"])
def test_settings(verdict, setting):
    configure(f"[campaigns]\n{setting}")
    report(*THREE)
    assert not verdict().findings


def test_complaints_lapse_and_then_expire(home, is_tagged, monkeypatch):
    report(*THREE)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + CAMPAIGN_SECONDS + 1)
    assert not is_tagged()
    monkeypatch.setattr(time, "time", lambda: now * 2)
    with connect(home) as connection:
        clock.trust(connection)
        feedback.expire(connection, Settings())
    assert not query(home, "SELECT * FROM fingerprints")


def test_erasing_a_user_takes_their_voice_back(home, is_tagged):
    report(*THREE)
    with connect(home) as connection:
        feedback.erase(connection, Settings(), "cy@example.com")
    assert not is_tagged()
    assert len(query(home, "SELECT * FROM fingerprints")) == 2
