"""Which link hosts get listed automatically, and above all which do not."""

import time

import pytest

from spamguard.checks.reputation import link_hosts_store as link_hosts
from spamguard.checks.reputation.link_hosts import POINTS, learn_from_examples
from spamguard.message.parse import parse
from spamguard.site import connect
from spamguard.verdict import Action, Finding
from tests.support.cli.commands import query, run
from tests.support.lists.mail import ANN, BOB, configure, found, message, verdict
from tests.support.lists.traffic import HOST, LINK, campaign, good_mail, passes

pytestmark = pytest.mark.both_engines


def listed():
    return [line.split()[0].removeprefix("link:") for line in run("block", "list").splitlines()]


def test_a_host_in_spam_alone_earns_a_few_points_for_a_week(seasoned, monkeypatch):
    campaign(seasoned, HOST)
    assert "automatic" in run("block", "list")
    assert not run("block", "export")
    assert (verdict(link=LINK).score, verdict(link=LINK).action) == (POINTS, Action.ACCEPT)
    assert not found(link="http://neighbour.spam.example/")
    later = time.time() + 7 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert not found(link=LINK)
    assert not listed()
    with connect(seasoned) as connection:
        assert link_hosts.expire(connection) == 1


@pytest.mark.parametrize(
    "weakness",
    [
        {"senders": "a.example mx.a.example b.example"},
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


def test_a_spammer_cannot_get_other_peoples_sites_listed(seasoned):
    with connect(seasoned) as connection:
        learn_from_examples(connection, [parse(message(link="https://news.paper.co.uk/"))])
    campaign(seasoned, "www.paper.co.uk", "cdn.good1.example", "webmail.example.com", "spam.co.uk")
    campaign(seasoned, "bit.ly", "www.google.de", "bucket.s3.amazonaws.com", "tax.gov.uk")
    campaign(seasoned, *(f"padding{number}.example" for number in range(6)))
    campaign(seasoned, "pictures.example/logo.png")
    assert listed() == ["spam.co.uk"]


def test_one_good_message_delists_for_good(seasoned):
    campaign(seasoned, HOST)
    assert found(link=LINK) == "SPAM_LINK_HOST"
    good_mail(seasoned, "www.spam.example")
    campaign(seasoned, HOST)
    assert not found(link=LINK)


@pytest.mark.parametrize(("points", "demand", "stays"), [(4, None, 0), (5, None, 1), (4, Action.TAG, 1)])
def test_mail_that_only_the_listing_flags_delists(seasoned, points, demand, stays):
    campaign(seasoned, HOST)
    others = Finding("SPAM_LINK_HOST", POINTS, ""), Finding("OTHER", 0.0, "", demand)
    passes(seasoned, [HOST], points=points, others=others)
    assert len(listed()) == stays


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
    monkeypatch.setattr(link_hosts, "MAX_SUSPECTS", 10)
    monkeypatch.setattr(link_hosts, "MAX_GOOD_SITES", 10)
    with connect(home) as connection:
        learn_from_examples(connection, [parse(message(link="https://trained.example/"))])
    for number in range(30):
        passes(home, [f"spam{number}.example"])
        good_mail(home, f"good{number}.example")
    assert 0 < len(query(home, "SELECT * FROM suspect_hosts")) <= 10
    sites = query(home, "SELECT site FROM good_sites")
    assert len(sites) <= 11
    assert ("trained.example",) in sites
