"""The relay with every mix of recipients: nothing is lost, and what is not acknowledged is not kept."""

import errno
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from spamguard.db.database import Database
from spamguard.pipeline import delivery as intake
from spamguard.quarantine.store import Quarantine
from spamguard.servers.smtp import delivery
from spamguard.settings import QuarantineSettings
from spamguard.settings.policy import SitePolicy
from spamguard.site import connect
from spamguard.spool.store import Spool
from tests.integration.smtp.conftest import NamePipeline, hop, relay, smtp, start  # noqa: F401
from tests.integration.smtp.test_copies import arrived
from tests.support.smtp.peers import MESSAGE

# ruff: noqa: F811 (the imported fixtures)


def held(home):
    with connect(home) as connection:
        return [copy.to.recipient.partition("@")[0] for copy in Quarantine(connection).copies()]


def change(relay, **tables):
    relay.service.pipeline = NamePipeline(replace(relay.service.pipeline.settings, **tables)).live(
        relay.service.home
    )


def test_only_those_recipients_are_held_and_each_once(smtp, hop, home):
    smtp.send("quarantine1", "a", "tag", "quarantine2", "quarantine1")
    assert arrived(hop) == [(["a"], False), (["tag"], True)]
    assert held(home) == ["quarantine1", "quarantine2"]


def test_the_hop_gets_nothing_and_the_next_message_is_not_theirs(smtp, hop, home):
    smtp.send("quarantine")
    smtp.send("a")
    assert (arrived(hop), held(home)) == ([(["a"], False)], ["quarantine"])


def test_deferred_mail_is_held_only_when_it_comes_again(smtp, hop, home):
    hop.on(".", "451 4.3.0 later")
    smtp.send("quarantine", "a", expect=451)
    assert held(home) == []
    smtp.send("quarantine", "a")
    assert (arrived(hop), held(home)) == ([(["a"], False)], ["quarantine"])


@pytest.mark.parametrize(("answers", "others"), [(["554 no"], ["a"]), ([None, "554 no"], ["a", "tag"])])
def test_a_copy_that_the_hop_refuses_is_kept_too(smtp, hop, home, answers, others):
    hop.on(".", *answers)
    smtp.send("quarantine", *others)
    [copy] = Spool(home).list().values()
    assert [recipient.path for recipient in copy.recipients] == [f"<{others[-1]}@example.com>"]
    assert held(home) == ["quarantine"]


def test_if_that_copy_cannot_be_kept_nothing_is(smtp, hop, home, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(delivery, "hold", fail)
    hop.on(".", "554 no")
    smtp.send("quarantine", "a", expect=451)
    assert held(home) == []


def test_who_would_reject_is_tagged_unless_they_have_a_quarantine(relay, smtp, hop, home):
    smtp.send("quarantine", "reject1")
    change(relay, policy=SitePolicy(quarantine_at=10))
    smtp.send("a", "reject2")
    smtp.send("reject3", expect=550)
    assert arrived(hop) == [(["reject1"], True), (["a"], False)]
    assert held(home) == ["quarantine", "reject2"]


def test_behind_a_queue_rejection_becomes_quarantine(start, hop, home):
    relay = start(after_queue=True)
    change(relay, policy=SitePolicy(quarantine_at=10))
    relay.client().send("reject")
    assert (arrived(hop), held(home)) == ([], ["reject"])


def test_shadow_mode_holds_nothing(start, hop, home):
    start(marks={"shadow": True}).client().send("quarantine")
    assert (arrived(hop), held(home)) == ([(["quarantine"], False)], [])


def test_mail_that_is_too_large_is_tagged(relay, smtp, hop, home):
    change(relay, quarantine=QuarantineSettings(max_message_bytes=1024))
    smtp.send("quarantine", text=MESSAGE * 30)
    assert (arrived(hop), held(home)) == ([(["quarantine"], True)], [])


def test_a_locked_database_defers_before_anyone_has_a_copy(smtp, hop, home, monkeypatch):
    monkeypatch.setattr(intake, "LOCKED_SECONDS", 0.01)
    with connect(home) as connection:
        connection.execute("BEGIN IMMEDIATE")
        smtp.send("a", "quarantine", expect=451)
        smtp.send("b")
    assert (arrived(hop), held(home)) == ([(["b"], False)], [])


def test_messages_in_line_for_a_locked_database_wait_together(relay, home, monkeypatch):
    waits, opening = [], Database.connect

    def noting_the_wait(database, wait_seconds):
        waits.append(wait_seconds)
        return opening(database, wait_seconds=wait_seconds)

    monkeypatch.setattr(intake, "LOCKED_SECONDS", 0.2)
    relay._loop.set_default_executor(ThreadPoolExecutor(1))
    clients = [relay.client() for _ in range(3)]
    with connect(home) as connection:
        connection.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(Database, "connect", noting_the_wait)
        for client in clients:
            client.send("quarantine", expect=None)
        for client in clients:
            client.hear(451)
    assert len(waits) == 3
    assert max(waits) < intake.LOCKED_SECONDS


def test_a_full_disk_defers(smtp, hop, home, monkeypatch, caplog):
    opening = Database.connect

    @contextmanager
    def without_room(database, **options):
        with opening(database, **options) as connection:
            connection.execute("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk.
            yield connection

    monkeypatch.setattr(Database, "connect", without_room)
    smtp.send("a", "quarantine", text=MESSAGE * 1000, expect=451)
    assert (arrived(hop), held(home)) == ([], [])
    assert "disk is full" in caplog.text
