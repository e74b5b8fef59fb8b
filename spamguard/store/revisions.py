"""Counters by which a worker learns, with one small query, that what it holds in memory is out of date."""

import time
from collections.abc import Mapping

from spamguard.store.connection import Connection

MAX_LAG = 100_000  # A reader that is so many revisions behind, or is ahead, reads everything afresh.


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


def can_catch_up(held: int, latest: int) -> bool:
    """Whether it is enough to read what has changed between two revisions."""
    return 0 <= latest - held < MAX_LAG


def every(connection: Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT name, revision FROM revisions"))


def leap(connection: Connection, copied: Mapping[str, int]) -> None:
    """The data has been replaced by some with these revisions: put every counter beyond any reader's reach.

    The step is the time, which also outruns what readers remember of a database that has been lost.
    """
    own, step = every(connection), int(time.time())
    connection.execute("DELETE FROM revisions")
    connection.insert(
        "revisions",
        ("name", "revision"),
        [(name, max(own.get(name, 0), copied.get(name, 0)) + step) for name in {*own, *copied}],
    )
