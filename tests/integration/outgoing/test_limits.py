"""What is counted, who is stopped, and what is done with outgoing mail that is judged to be spam."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamguard import site
from spamguard.checks import hourly
from spamguard.db.database import writing
from spamguard.quarantine.store import Quarantine
from spamguard.verdict import Action
from tests.integration.outgoing.conftest import QUEUED, Worker, names
from tests.support.cli.commands import refusal, run
from tests.support.console.site import POSTMASTER, html, running, text
from tests.support.outgoing.mail import ANN, BOB, letter, outsiders, spam

PAT = "pat@far.example"
TIGHT = {"max_recipients": 3}


def is_stopped(worker, **options):
    return "LOGIN_STOPPED" in names(worker.send(letter(), PAT, **options))


def test_by_default_any_mail_stops_a_login_at_2000_outside_recipients(worker):
    one = worker()
    one.send(letter(), *outsiders(1998))
    assert [is_stopped(one) for _ in range(3)] == [False, False, True]
    assert not is_stopped(one, login=BOB)


@pytest.mark.both_engines
def test_workers_that_send_at_once_share_one_count(worker):
    workers = [worker(outgoing={"max_recipients": 10}) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        stopped = threads.map(lambda one: [is_stopped(one) for _ in range(5)], workers)
    assert sum(each.count(False) for each in stopped) == 10


@pytest.mark.both_engines
def test_the_parts_of_one_queued_message_are_one_message(worker):
    one = worker()
    for _ in range(3):
        one.send(spam(), *outsiders(50), server=QUEUED, queue_id="SAME")
    assert not is_stopped(one)
    one.send(spam(), PAT)
    assert is_stopped(one)


def test_colleagues_are_not_counted_but_the_domain_of_a_forged_sender_is(worker):
    one = worker(outgoing=TIGHT | {"domains": ["Branch.example"]})
    one.send(letter(), *[BOB, "pat@branch.example", "root"] * 5)
    assert not is_stopped(one)
    one.send(letter(), *outsiders(2), sender="boss@far.example")
    assert is_stopped(one, login="Ann+x@Example.com")


def test_counts_last_an_hour_and_a_stop_lasts_until_it_is_resumed(worker, monkeypatch):
    one, now = worker(outgoing=TIGHT), time.time()
    one.send(letter(), *outsiders(2))
    monkeypatch.setattr(time, "time", lambda: now + 3660)
    assert [is_stopped(one) for _ in range(4)] == [False, False, False, True]
    monkeypatch.setattr(time, "time", lambda: now + 100_000)
    assert is_stopped(one)
    assert "is not stopped" in refusal("outgoing", "resume", BOB)
    run("outgoing", "resume", ANN.upper())
    assert not is_stopped(one)


@pytest.mark.parametrize(("login", "allowed"), [(ANN, 1), (BOB, 5), ("eve@example.com", 2), ("sam", 3)])
def test_the_most_specific_limit_holds_and_the_most_lenient_group(worker, login, allowed):
    one = worker(
        outgoing=TIGHT,
        group={"sales": {"members": [ANN, BOB]}, "staff": {"members": [BOB]}},
        outgoing_limit={
            "a": {"user": ANN, "max_recipients": 1},
            "b": {"group": "sales", "max_recipients": 5},
            "c": {"group": "staff", "max_recipients": 4},
            "d": {"domain": "example.com", "max_recipients": 2},
            "e": {"user": "sam", "max_spam_recipients": "never"},
        },
    )
    assert [is_stopped(one, login=login) for _ in range(6)].count(False) == allowed


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ('outgoing.networks = ["office"]', "office"),
        ("outgoing.max_recipients = 0", "max_recipients"),
        ('outgoing.postmaster = "a b"', "not an address"),
        ('outgoing_limit.x.group = "nobody"', "unknown group"),
    ],
)
def test_a_mistake_in_the_settings_is_named(home, settings, advice):
    home.settings.write_text(settings)
    assert advice in refusal("config", "check")


def test_without_a_login_each_sender_of_a_network_has_a_count(worker):
    one = worker(outgoing=TIGHT | {"networks": ["198.51.100.0/24"]})
    one.send(letter(), *outsiders(3), login="")
    assert is_stopped(one, login="")
    assert not is_stopped(one, login="", sender=BOB)


def test_shadow_mode_stops_nobody(worker):
    shadow = worker(outgoing=TIGHT, marks={"shadow": True})
    assert not shadow.send(spam(), *outsiders(9)).deliveries[0].edits.added
    assert not is_stopped(worker(outgoing=TIGHT))


def test_while_postgresql_is_away_mail_flows_and_a_stop_holds(worker, postgresql_home, postgresql_server):
    one = Worker(postgresql_home, outgoing=TIGHT, rate_limit={"per_client": 1})
    one.send(letter(), *outsiders(3))
    one.poll()
    with postgresql_server.stopped():
        assert is_stopped(one)
        assert one.send(letter(), *outsiders(9), login=BOB).deliveries
        assert all(one.receive(letter(PAT), sender=PAT).deliveries for _ in range(3))


def test_while_sqlite_is_locked_mail_flows(worker, home, monkeypatch):
    monkeypatch.setattr(hourly, "WAIT_SECONDS", 0.01)
    one = worker(outgoing=TIGHT)
    with site.connect(home) as connection, writing(connection):
        assert one.send(letter(), *outsiders(9)).deliveries


def test_incoming_mail_does_not_use_the_database(worker, monkeypatch):
    one = worker()
    one.send(letter(), PAT)
    one.poll()
    monkeypatch.setattr("spamguard.db.background.query", None)
    assert names(one.receive(spam(PAT), sender=PAT)) == {"CLASSIFIER"}


def test_behind_a_queue_only_what_is_forbidden_is_returned(worker):
    run("block", "add", "eve@example.com")
    one = worker(policy={"quarantine_at": 6.0})
    sent = one.send(spam(), PAT, server=QUEUED)
    assert (sent.deliveries[0].edits.added, sent.verdicts[0].action) == ([], Action.ACCEPT)
    assert one.send(letter("eve@example.com"), PAT, server=QUEUED).refusal.permanent


@pytest.mark.parametrize("sender", ["victim@far.example", ""])
def test_behind_a_queue_what_would_bounce_to_a_stranger_is_held_for_the_postmaster(worker, home, sender):
    run("block", "add", "eve@example.com")
    one = worker(outgoing={"domains": ["example.com"]}, policy={"reject_at": 15.0})
    forbidden = letter("eve@example.com")
    held = one.send(forbidden, PAT, BOB, sender=sender, server=QUEUED)
    assert not (held.refusal or held.deliveries)
    with site.connect(home) as connection:
        copies = Quarantine(connection).copies(held.quarantine_id, ["postmaster@example.com"])
    assert {copy.to.recipient for copy in copies} == {PAT, BOB}
    assert one.send(forbidden, PAT, sender=sender, server=QUEUED, can_hold=False).refusal.code == 451
    assert one.send(forbidden, PAT, sender=sender).refusal.permanent


@pytest.mark.parametrize(
    ("entry", "login", "is_spam"),
    [(ANN, ANN, False), (ANN, "a123", False), (ANN, BOB, True), ("example.com", ANN, True)],
)
def test_a_login_proves_its_own_address_and_no_more(worker, entry, login, is_spam):
    run("allow", "add", entry)
    sent = worker(aliases={"a123": ANN}).send(spam(), PAT, login=login)
    assert ("OUTGOING_SPAM" in names(sent)) is is_spam


@pytest.mark.both_engines
def test_incoming_limits_by_recipient_and_by_ipv6_network(worker):
    one = worker(rate_limit={"per_recipient": 2, "per_client": 3})

    def is_deferred(to, client):
        return bool(one.receive(letter(PAT), to, sender=PAT, client=client).refusal)

    assert [is_deferred(ANN, f"2001:db8::{host}") for host in (1, 2, 3)] == [False, False, True]
    assert [is_deferred(BOB, f"2001:db8::{host}") for host in (4, 5)] == [False, True]
    assert not is_deferred(BOB, "2001:db8:1::1")
    assert not is_deferred(ANN, "127.0.0.1")
    assert one.send(letter(BOB), ANN, login=BOB, client="2001:db8::1").deliveries


def test_the_console_shows_a_stop_and_only_the_postmaster_resumes_it(worker, home):
    one, login = worker(outgoing=TIGHT), "<b>ann"
    one.send(spam(), *outsiders(3), login=login)
    one.send(letter(), PAT, login=BOB)
    one.poll()
    with running(home) as console:
        postmaster = console.client(POSTMASTER)
        assert f"{login} was stopped" in text(postmaster.get("/overview"), ".notice")
        page = postmaster.get("/outgoing", headers={"accept-language": "zh"})
        assert text(page, "#stopped h2") == "已暂停的账号"
        assert text(page, "#stopped td").startswith(f"{login} 3 3 198.51.100.1")
        assert console.client(ANN).submit("/outgoing/resume", login=login).status_code == 403
        assert is_stopped(one, login=login)
        assert "may send again" in text(postmaster.submit("/outgoing/resume", login=login), ".notice")
        history = postmaster.get(html(page).css_first("#stopped a").attributes["href"])
        assert len(html(history).css("tbody tr")) == 3  # One for each recipient.
    one.poll()
    assert not is_stopped(one, login=login)


def test_erasing_a_user_removes_their_counts_and_their_stop(worker):
    worker(outgoing=TIGHT).send(letter(), *outsiders(3))
    assert '"kind": "stopped login"' in run("user", "export", ANN)
    run("user", "erase", ANN)
    assert run("outgoing", "list") == ""
