"""Counts of the last hour's mail, which all workers and machines share. They are kept by the minute."""

import time
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.store import Record, Store
from spamguard.settings import Settings

LOGIN, CLIENT, RECIPIENT = "login", "client", "recipient"  # What is counted. These words are stored.
WAIT_SECONDS = 2.0  # For a locked SQLite. Then the mail goes on uncounted.

_MINUTES = 60
_MAX_ROWS = 100  # In one statement, since SQLite takes only so many values.
_CURRENT = "kind = ? AND name = ? AND minute > ?"
_ADD = (
    "INSERT INTO hourly_counts (kind, name, minute, total, spam, spam_id) VALUES {} "
    "ON CONFLICT (kind, name, minute) DO UPDATE SET "
    "total = hourly_counts.total + excluded.total, spam = hourly_counts.spam + excluded.spam, "
    "spam_id = CASE WHEN excluded.spam > 0 THEN excluded.spam_id ELSE hourly_counts.spam_id END"
)
_OF_USER = f"FROM hourly_counts WHERE kind IN ('{LOGIN}', '{RECIPIENT}') AND name = ?"


class Count(NamedTuple):
    total: int
    spam: int


def add(connection: Connection, kind: str, name: str, total: int, spam: int = 0, queue_id: str = "") -> None:
    """A minute keeps the queue id of its latest spam."""
    connection.execute(_ADD.format("(?, ?, ?, ?, ?, ?)"), (kind, name, _minute(), total, spam, queue_id))


def add_one_to_each(connection: Connection, counted: Collection[tuple[str, str]]) -> None:
    """By kind and name, in a transaction of its own."""
    rows, statements = [(*one, _minute()) for one in counted], []
    for start in range(0, len(rows), _MAX_ROWS):
        some = rows[start : start + _MAX_ROWS]
        statements.append((_ADD.format(", ".join(["(?, ?, ?, 1, 0, '')"] * len(some))), list(chain(*some))))
    connection.write(*statements)


def totals(connection: Connection, counted: Collection[tuple[str, str]]) -> Sequence[int]:
    """Of a few, by kind and name."""
    columns = [f"(SELECT coalesce(sum(total), 0) FROM hourly_counts WHERE {_CURRENT})"] * len(counted)
    values = [value for one in counted for value in (*one, _minute() - _MINUTES)]
    return list(connection.execute(f"SELECT {', '.join(columns)}", values).fetchone())


def count(connection: Connection, kind: str, name: str) -> Count:
    query = f"SELECT coalesce(sum(total), 0), coalesce(sum(spam), 0) FROM hourly_counts WHERE {_CURRENT}"
    return Count(*connection.execute(query, (kind, name, _minute() - _MINUTES)).fetchone())


def has_other_spam(connection: Connection, kind: str, name: str, queue_id: str) -> bool:
    """A queue hands a message with many recipients over in parts, which have one id."""
    query = f"SELECT 1 FROM hourly_counts WHERE {_CURRENT} AND spam > 0 AND (spam_id <> ? OR spam_id = '')"
    return bool(connection.execute(query, (kind, name, _minute() - _MINUTES, queue_id)).fetchall())


def highest(connection: Connection, kind: str, limit: int) -> dict[str, Count]:
    rows = connection.execute(
        "SELECT name, sum(total), sum(spam) FROM hourly_counts WHERE kind = ? AND minute > ? "
        "GROUP BY name ORDER BY 2 DESC, name LIMIT ?",
        (kind, _minute() - _MINUTES, limit),
    )
    return {name: Count(total, spam) for name, total, spam in rows}


def reset(connection: Connection, kind: str, name: str) -> None:
    connection.execute("DELETE FROM hourly_counts WHERE kind = ? AND name = ?", (kind, name))


def _minute() -> int:
    return int(time.time() // 60)


def _expire(connection: Connection, _: Settings) -> str:
    before = int(expiry_time(connection) // 60) - _MINUTES
    removed = connection.execute("DELETE FROM hourly_counts WHERE minute <= ?", (before,))
    return f"{removed.rowcount:,} expired"


def _export(connection: Connection, user: str) -> Iterator[Record]:
    query = f"SELECT kind, sum(total), sum(spam) {_OF_USER} GROUP BY kind"
    for kind, total, spam in connection.execute(query, (user,)).fetchall():
        yield "mail count", {"as": kind, "total": total, "spam": spam}


STORE = Store(
    migrations={
        4: [
            """CREATE TABLE hourly_counts (
                kind TEXT NOT NULL, name TEXT NOT NULL, minute INTEGER NOT NULL, total INTEGER NOT NULL,
                spam INTEGER NOT NULL, spam_id TEXT NOT NULL, PRIMARY KEY (kind, name, minute)
            )"""
        ]
    },
    upkeep={"Hourly counts": _expire},
    export=_export,
    erase=lambda connection, user: {
        "mail counts": connection.execute(f"DELETE {_OF_USER}", (user,)).rowcount
    },
    transient=["hourly_counts"],
)
