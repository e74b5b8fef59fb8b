"""A worker's tasks go on through a damaged or replaced database."""

from spamguard.db import background, revisions
from spamguard.db.connection import Unavailable
from spamguard.site import connect, database
from tests.programs import wait_until


def test_a_damaged_database_is_logged_once_and_its_replacement_is_used(home, monkeypatch, caplog):
    monkeypatch.setattr(background, "ROUND_SECONDS", 0.01)
    home.database.write_bytes(b"not a database" * 100)
    seen = []
    running = background.Poller(
        database(home), [lambda connection: seen.append(revisions.current(connection, "lists"))]
    )
    running.start()
    try:
        assert seen == []
        assert caplog.text.count("is damaged") == 1
        home.database.unlink()
        wait_until(lambda: seen)
        with connect(home) as connection:
            revisions.advance(connection, "lists")
        wait_until(lambda: seen[-1] == 1)
    finally:
        running.stop()


def test_a_failing_task_does_not_stop_the_others(home, caplog):
    def fail(_):
        raise Unavailable("database is locked")

    done = []
    running = background.Poller(database(home), [fail, done.append])
    running.start()
    running.stop()
    assert len(done) >= 2
    assert caplog.text.count("database is locked") == 1
