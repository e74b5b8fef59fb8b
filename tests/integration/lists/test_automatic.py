"""Which link hosts get listed automatically, and above all which do not."""

import time

import pytest

from spamguard.checks.reputation import LINK_POINTS, store
from spamguard.checks.reputation.learning import learn_from_examples
from spamguard.checks.reputation.store import RecordState
from spamguard.message.parse import parse
from spamguard.site import connect
from spamguard.verdict import Action
from tests.support.cli.commands import run
from tests.support.lists.mail import ANN, BOB, configure, found, message, verdict
from tests.support.lists.traffic import HOST, LINK, campaign, good_mail, passes

pytestmark = pytest.mark.both_engines

WEEKS = (20, 15, 10, 5, 0)  # Days ago.


def listed():
    return [line.split()[0].removeprefix("link:") for line in run("block", "list").splitlines()]


def test_a_host_in_spam_alone_earns_a_few_points_for_a_week(seasoned, monkeypatch):
    campaign(seasoned, HOST)
    assert "automatic" in run("block", "list")
    assert not run("block", "export")
    assert (verdict(link=LINK).score, verdict(link=LINK).action) == (LINK_POINTS, Action.ACCEPT)
    assert not found(link="http://neighbour.spam.example/")
    later = time.time() + 7 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert not found(link=LINK)
    assert not listed()
    with connect(seasoned) as connection:
        assert store.expire(connection, RecordState.NEW_SITE, RecordState.LISTED_HOST) == 1


@pytest.mark.parametrize(
    "weakness",
    [
        {"senders": "a.example mx.a.example {own}"},
        {"hours": (0.5, 0.2, 0)},
        {"hours": (200, 1, 0)},
        {"points": 9.0},  # However much the other findings add.
    ],
)
def test_weak_evidence_lists_nothing(seasoned, weakness):
    campaign(seasoned, HOST, **weakness)
    assert not listed()


def test_nothing_is_listed_where_little_good_mail_was_seen(home):
    campaign(home, HOST)
    assert not listed()


@pytest.mark.parametrize("how", [{"senders": "a.example b.example c.example"}, {"is_authenticated": False}])
def test_an_outsider_cannot_get_a_host_listed_with_domains_of_his_own_or_by_forgery(seasoned, how):
    campaign(seasoned, HOST, **how)
    assert not listed()


def test_some_hosts_are_never_listed(seasoned):
    with connect(seasoned) as connection:
        learn_from_examples(connection, [parse(message(link="https://news.paper.co.uk/"))])
    good_mail(seasoned, "shop.example", days=WEEKS)
    spared = "www.paper.co.uk cdn.shop.example webmail.example.com bit.ly www.google.de tax.gov.uk"
    for host in (*spared.split(), "pictures.example/logo.png", "spam.co.uk"):
        campaign(seasoned, host)
    campaign(seasoned, *(f"padding{number}.example" for number in range(6)))
    assert listed() == ["spam.co.uk"]


@pytest.mark.parametrize("how", [{}, {"days": [0] * 20}, {"days": WEEKS, "is_authenticated": False}])
def test_innocent_mail_neither_shields_a_host_nor_delists_it(seasoned, how):
    good_mail(seasoned, HOST, **how)
    campaign(seasoned, HOST)
    good_mail(seasoned, HOST, **how)
    assert listed() == [HOST]


def test_weeks_of_good_mail_delist_for_good(seasoned):
    campaign(seasoned, HOST)
    assert found(link=LINK) == "SPAM_LINK_HOST"
    good_mail(seasoned, "www.spam.example", days=WEEKS)
    campaign(seasoned, HOST)
    assert not found(link=LINK)


def test_the_postmaster_can_exempt_remove_and_switch_off(seasoned):
    campaign(seasoned, HOST)
    run("allow", "add", "--user", ANN, "link:spam.example")
    assert (found(link=LINK), found(link=LINK, to=BOB)) == ("", "SPAM_LINK_HOST")
    configure("[lists]\nautomatic = false")
    assert not found(link=LINK, to=BOB)
    configure("")
    run("block", "remove", f"link:{HOST}")
    campaign(seasoned, HOST)
    assert not listed()


def test_the_tables_are_bounded_and_a_flood_displaces_no_trained_site(home, monkeypatch):
    monkeypatch.setitem(store.MAX_RECORDS, RecordState.SUSPECT_HOST, 10)
    monkeypatch.setitem(store.MAX_RECORDS, RecordState.NEW_SITE, 10)
    with connect(home) as connection:
        learn_from_examples(connection, [parse(message(link="https://trained.example/"))])
    for number in range(30):
        passes(home, [f"spam{number}.example"])
        good_mail(home, f"good{number}.example")
    with connect(home) as connection:
        assert 0 < store.count(connection, RecordState.SUSPECT_HOST) <= 10
        assert 0 < store.count(connection, RecordState.NEW_SITE) <= 10
        assert store.count(connection, RecordState.TRUSTED_SITE) == 1
