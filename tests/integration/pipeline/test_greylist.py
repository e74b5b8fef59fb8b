"""Whom greylisting spares, and that neither a full nor a failing table keeps mail out."""

import asyncio

import pytest

from spamguard.checks import greylist
from spamguard.db.connection import Unavailable
from spamguard.durations import DAY_SECONDS
from spamguard.envelope import Envelope, Via
from spamguard.pipeline import Pipeline
from spamguard.pipeline.delivery import Abilities
from spamguard.site import connect, settings_of
from tests.integration.milter.conftest import ANN, BOB, SPAM, OneWordModel
from tests.support.cli.commands import run

pytestmark = pytest.mark.both_engines


def passes(home, client="192.0.2.1", raw=SPAM, recipients=(ANN,), login="", **tables):
    pipeline = Pipeline(settings_of(greylist={"enabled": True}, **tables), OneWordModel()).live(home)
    envelope = Envelope("sender@client.example", recipients, client, login=login, via=Via.MILTER)
    refusal = asyncio.run(pipeline.handle(Abilities("milter", can_reject=True), envelope, raw)).refusal
    return not refusal or refusal.permanent


def let_pass(home, seconds):
    with connect(home) as connection:
        update = "UPDATE greylist SET noted_at = noted_at - ?, expires_at = expires_at - ?"
        connection.execute(update, (seconds, seconds))


def entries(home):
    with connect(home) as connection:
        return connection.execute("SELECT count(*) FROM greylist").fetchone()[0]


def test_who_never_waits(home, monkeypatch):
    accepting = {"lunch": {"any": {"subject": ["Lunch"]}, "action": "accept", "user": BOB}}
    assert passes(home, login="ann")
    assert passes(home, marks={"shadow": True})
    assert passes(home, policy={"reject_at": 8.0})
    assert passes(home, recipients=(ANN, BOB), rule=accepting)
    assert not passes(home, rule=accepting)
    monkeypatch.setattr(greylist, "has_good_record", lambda _: True)
    assert passes(home)


def test_an_ipv6_retry_counts_from_the_same_64_and_for_any_of_the_recipients(home):
    assert not passes(home, "2001:db8:0:1::1", recipients=(ANN, BOB))
    let_pass(home, 300)
    assert not passes(home, "2001:db8:0:2::1")
    assert passes(home, "2001:db8:0:1::2", recipients=(BOB,))


def test_a_pool_that_never_uses_a_network_twice_gets_through_after_an_hour(home):
    raw = b"Message-ID: <1@client.example>\r\n" + SPAM
    for client, is_passed in (("192.0.2.1", False), ("198.51.100.1", False), ("203.0.113.1", True)):
        assert passes(home, client, raw) == is_passed
        let_pass(home, 2000)


def test_a_server_is_remembered_while_it_keeps_sending(home):
    assert not passes(home)
    for days in (1, 30, 30):
        let_pass(home, days * DAY_SECONDS)
        assert passes(home)
    let_pass(home, 36 * DAY_SECONDS)
    assert not passes(home)
    let_pass(home, 3 * DAY_SECONDS)
    assert "2 expired" in run("maintain")
    assert entries(home) == 0


def test_a_full_table_lets_mail_pass_and_forgets_nobody_who_is_waiting(home, monkeypatch):
    monkeypatch.setattr(greylist, "MAX_ENTRIES", 3)
    assert [passes(home, f"192.0.{net}.1") for net in range(5)] == [False] * 3 + [True] * 2
    let_pass(home, 300)
    assert passes(home, "192.0.0.1")
    let_pass(home, 3 * DAY_SECONDS)
    assert not any(passes(home, f"192.0.{net}.1") for net in range(5, 8))
    assert entries(home) == 3


def test_without_the_database_mail_passes(home, monkeypatch):
    def away(*_):
        raise Unavailable("The database is away")

    monkeypatch.setattr("spamguard.db.background.query", away)
    assert passes(home)
