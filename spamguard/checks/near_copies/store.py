"""The fingerprints of reports. Every change has a revision, so that a worker can read only what is new."""

import struct
from collections.abc import Iterable
from typing import Literal, get_args

from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.store import Store
from spamguard.reports import Report

Kind = Literal["text", "image"]

MAX_LAG = revisions.MAX_LAG  # Drops are remembered for so many revisions.

# An entry is its id, the time of the report and whether that said "good", and then the fingerprint.
# It is one value so that many can be laid end to end as an array.
HEAD = struct.Struct("<qd?")

_NAME = "fingerprints"


def revision(connection: Connection) -> int:
    return revisions.current(connection, _NAME)


def add(connection: Connection, report: Report, kind: Kind, fingerprint: bytes) -> None:
    number = revisions.advance(connection, _NAME)
    entry = HEAD.pack(number, report.reported_at, report.is_good) + fingerprint
    connection.execute(
        "INSERT INTO fingerprints (id, user_name, digest, kind, entry) VALUES (?, ?, ?, ?, ?)",
        (number, report.user, report.digest, kind, entry),
    )


def remove(connection: Connection, report: Report) -> None:
    removed = connection.execute(
        "DELETE FROM fingerprints WHERE user_name = ? AND digest = ? RETURNING id",
        (report.user, report.digest),
    )
    for (number,) in removed.fetchall():
        now = revisions.advance(connection, _NAME)
        connection.execute("INSERT INTO dropped_fingerprints (revision, id) VALUES (?, ?)", (now, number))
        connection.execute("DELETE FROM dropped_fingerprints WHERE revision <= ?", (now - MAX_LAG,))


def kinds(connection: Connection) -> list[Kind]:
    """Those of which there are any."""
    query = "SELECT 1 FROM fingerprints WHERE kind = ? LIMIT 1"
    return [kind for kind in get_args(Kind) if connection.execute(query, (kind,)).fetchone()]


def added(connection: Connection, kind: Kind, after: int, until: int) -> Iterable[tuple[str, bytes]]:
    """The user and the entry of those that were added between two revisions and still stand, in order."""
    return connection.execute(
        "SELECT user_name, entry FROM fingerprints WHERE id > ? AND id <= ? AND kind = ? ORDER BY id",
        (after, until, kind),
    )


def dropped(connection: Connection, after: int, until: int) -> list[int]:
    rows = connection.execute(
        "SELECT id FROM dropped_fingerprints WHERE revision > ? AND revision <= ?", (after, until)
    )
    return [number for (number,) in rows]


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE fingerprints (
                id INTEGER PRIMARY KEY, user_name TEXT NOT NULL, digest BLOB NOT NULL, kind TEXT NOT NULL,
                entry BLOB NOT NULL
            )""",
            "CREATE INDEX idx_fingerprints_user_name_digest ON fingerprints (user_name, digest)",
            "CREATE TABLE dropped_fingerprints (revision INTEGER PRIMARY KEY, id INTEGER NOT NULL)",
        ],
    },
)
