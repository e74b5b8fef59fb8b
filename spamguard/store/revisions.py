"""Counters by which a worker learns, with one small query, that what it holds in memory is out of date."""

from spamguard.store.connection import Connection


def current(connection: Connection, name: str) -> int:
    row = connection.execute("SELECT revision FROM revisions WHERE name = ?", (name,)).fetchone()
    return int(row[0]) if row else 0


def advance(connection: Connection, name: str) -> int:
    """Call it in the transaction that makes the change. Returns the new revision."""
    connection.execute(
        "INSERT INTO revisions (name, revision) VALUES (?, 1) "
        "ON CONFLICT (name) DO UPDATE SET revision = revisions.revision + 1",
        (name,),
    )
    return current(connection, name)
