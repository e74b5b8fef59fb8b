"""Recording: at every server, with a database that fails, and for only so long."""

import time
from contextlib import closing

import pytest

from spamguard import history
from spamguard.daemon.log import log_outcome
from spamguard.db.connection import Unavailable
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.history import backlog as recorder
from spamguard.outcome import Outcome
from spamguard.settings import Settings
from spamguard.site import connect, database
from tests.programs import spamguard, wait_until
from tests.support.cli.commands import about
from tests.support.history.samples import finished, found, record
from tests.support.servers.site import LISTENING_SERVERS, all_servers
from tests.support.smtp.peers import MESSAGE


@pytest.fixture
def backlog():
    return recorder.Backlog([history.HistoryWriter()])


def deferral(login="ann"):
    return Outcome(
        "milter", Envelope("ann@client.example", ("bob",), login=login), 1, [], "deferred", time.time()
    )


def add(backlog, count):
    for _ in range(count):
        backlog.add(deferral())


def test_every_server_records_and_sigterm_loses_nothing(trained_home):
    with all_servers(trained_home) as site:
        for server in LISTENING_SERVERS:
            site.marks_from(server)
    entries = found("--subject", "lunch", "--from", "client.example")
    assert tuple(entry["door"] for entry in entries) == LISTENING_SERVERS
    assert entries[0]["outcome"].startswith("delivered: 250")
    for entry in entries:
        assert entry["model"] == about(trained_home).version
        (recipient,) = entry["recipients"]
        assert recipient["decided_by"] == "classifier"
        assert recipient["findings"][0]["points"] == recipient["score"]
    assert b"At noon" not in trained_home.database.read_bytes()


def test_mail_flows_while_the_database_is_locked(trained_home):
    with all_servers(trained_home) as site, closing(site.connect("smtp")) as client:
        with connect(trained_home) as connection, writing(connection):
            for _ in range(200):
                client.send()
            assert (len(site.hop.mail), found()) == (200, [])
        wait_until(lambda: len(found("--limit", 999)) == 200)


@pytest.mark.parametrize(("keep_days", "kept"), [(30, 2), (0, 0)])
def test_the_daemon_expires_old_messages(home, keep_days, kept):
    record(home, finished(days_ago=31), finished(days_ago=29))
    home.settings.write_text(f"[history]\nkeep_days = {keep_days}")
    with all_servers(home) as site:
        site.marks_from("smtp")
        wait_until(lambda: not found("--until", "30d"))
    assert len(found()) == kept


def test_expiry_goes_in_pieces(home, monkeypatch):
    monkeypatch.setattr(history, "ROWS_PER_EXPIRY", 2)
    record(home, *[finished(days_ago=40)] * 7, finished())
    with connect(home) as connection:
        assert history.expire_some(connection, Settings()) == 2
        assert history.expire(connection, Settings()) == 5
    assert len(found()) == 1


def test_a_full_disk_loses_only_what_memory_cannot_hold(home, backlog, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "MAX_WAITING_BYTES", 200_000)
    with connect(home) as connection:
        connection.execute("VACUUM")  # Migrations leave free pages.
        connection.execute("PRAGMA max_page_count = 1")
        for _ in range(3):
            add(backlog, 100)
            with pytest.raises(Unavailable, match="full"):
                backlog.write(connection, Settings())
        connection.execute("PRAGMA max_page_count = 100000")
        for _ in range(2):
            backlog.write(connection, Settings())
            add(backlog, 1)
    kept = len(found("--limit", 999)) - 1
    assert 100 < kept <= 200
    (line,) = caplog.messages
    assert f"lacks {300 - kept} messages" in line
    backlog.close()
    assert "lacks 1 messages" in caplog.messages[1]


def test_a_faulty_writer_does_not_block_later_batches(home, caplog):
    backlog = recorder.Backlog([history.HistoryWriter(), lambda _, __, batch: 1 / (len(batch) - 2)])
    with connect(home) as connection:
        for count in (2, 1):
            add(backlog, count)
            backlog.write(connection, Settings())
    assert [entry["login"] for entry in found()] == ["ann"]
    assert "lacks 2 messages" in caplog.text


def test_a_single_message_is_recorded_unless_it_would_wait(home, caplog):
    recorder.record_at_once(database(home), Settings(), deferral())
    assert not home.database.exists()
    record(home, finished(days_ago=40))
    with connect(home) as connection, writing(connection):
        recorder.record_at_once(database(home), Settings(), deferral())
    assert "locked" in caplog.text
    recorder.record_at_once(database(home), Settings(), deferral())
    assert [entry["door"] for entry in found()] == ["milter"]


def test_the_log_names_a_login(capfd):
    log_outcome(deferral(login="ann smith"))
    log_outcome(deferral(login=""))
    with_login, without = capfd.readouterr().err.splitlines()
    assert ' login="ann smith" ' in with_login
    assert "login" not in without


def test_the_pipe_records(trained_home):
    spamguard.run("filter", "--user", "Bob@example.com", stdin=MESSAGE)
    assert [entry["door"] for entry in found("--to", "bob@example.com")] == ["pipe"]
