"""Whom each user knows, as hashes: the replies that they await, and the records of those who write."""

import time
from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from hashlib import blake2b
from typing import Self

from msgspec import Struct
from msgspec.structs import astuple

from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Store
from spamguard.reports import SITE, Report


class Kind(IntEnum):
    NEWCOMER = 0  # A record that earns nothing yet.
    REGULAR = 1
    REPLY = 2


# A bound for each kind, so that a flood of strangers pushes out nobody who is known.
MAX_TIES = {Kind.NEWCOMER: 100_000, Kind.REGULAR: 50_000, Kind.REPLY: 50_000}
MAX_RECENT = 4096  # A worker copies these at each change. Beyond it, it reads all afresh.

_ADDED, _REMOVED = "correspondents added", "correspondents removed"
_COLUMNS = "id, user_hash, author_hash, kind, days, since, seen_at, expires_at"
_ROWS_PER_STATEMENT = 100  # Python gives up the GIL for each statement.


class Tie(Struct):
    """Between one user and one address."""

    id: int  # The hash of both, and for a reply also of the Message-ID.
    user_hash: int
    author_hash: int
    kind: Kind
    days: int  # On how many good mail came.
    since: int
    seen_at: int
    expires_at: int


def hashed(*parts: str) -> int:
    text = "\n".join(parts).encode(errors="replace")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), signed=True)


@dataclass(frozen=True, eq=False)
class Known(Snapshot):
    """The ids of the ties that earn a bonus. Additions are read as they come; a removal is rare."""

    added: int = 0
    removed: int = 0
    settled: Sequence[int] = ()  # In order, at eight bytes each.
    recent: frozenset[int] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.settled or self.recent)

    def __contains__(self, tie: int) -> bool:
        at = bisect_left(self.settled, tie)
        return tie in self.recent or tie in self.settled[at : at + 1]

    def refreshed(self, connection: Connection) -> Self:
        added, removed = revisions.current(connection, _ADDED), revisions.current(connection, _REMOVED)
        if (added, removed) == (self.added, self.removed):
            return self
        if self and removed == self.removed and revisions.can_catch_up(self.added, added):
            recent = self.recent.union(_earning(connection, after=self.added))
            if len(recent) <= MAX_RECENT:
                return replace(self, added=added, recent=recent)
        return type(self)(added, removed, array("q", sorted(_earning(connection, after=0))))


def among(connection: Connection, ids: Collection[int]) -> dict[int, Tie]:
    return {
        row[0]: Tie(*row)
        for some in _lists_of(ids)
        for row in connection.execute(f"SELECT {_COLUMNS} FROM correspondents WHERE id IN ({some})")
    }


def put(connection: Connection, ties: Collection[Tie]) -> None:
    """Those whose author has been reported, by that user or for the whole site, are left out."""
    barred = {
        pair
        for some in _lists_of({tie.author_hash for tie in ties})
        for pair in connection.execute(
            f"SELECT user_hash, author_hash FROM reported_authors WHERE author_hash IN ({some})"
        )
    }
    site = hashed(SITE)
    ties = [
        tie for tie in ties if barred.isdisjoint([(tie.user_hash, tie.author_hash), (site, tie.author_hash)])
    ]
    revision = revisions.advance(connection, _ADDED) if any(tie.kind != Kind.NEWCOMER for tie in ties) else 0
    for start in range(0, len(ties), _ROWS_PER_STATEMENT):
        part = ties[start : start + _ROWS_PER_STATEMENT]
        rows = [(*astuple(tie), revision if tie.kind else 0) for tie in part]
        connection.execute(
            f"INSERT INTO correspondents ({_COLUMNS}, revision) "
            f"VALUES {', '.join(['(?, ?, ?, ?, ?, ?, ?, ?, ?)'] * len(rows))} "
            "ON CONFLICT (id) DO UPDATE SET kind = excluded.kind, days = excluded.days, "
            "seen_at = excluded.seen_at, expires_at = excluded.expires_at, "
            "revision = CASE correspondents.revision "
            "WHEN 0 THEN excluded.revision ELSE correspondents.revision END",
            [int(value) for row in rows for value in row],
        )
    # Counting keeps other writers waiting, so it is done about once for each hundredth of a limit.
    for kind in {tie.kind for tie in ties if tie.id % (1 + MAX_TIES[tie.kind] // 100) == 0}:
        _trim(connection, kind)


def end(connection: Connection, ids: Collection[int]) -> None:
    for some in _lists_of(ids):
        _remove(connection, f"id IN ({some})")


def bar(connection: Connection, report: Report, authors: Iterable[str]) -> None:
    """End the reporter's ties with these addresses, and allow no new ones while the report stands."""
    user = hashed(report.user)
    for author in map(hashed, authors):
        connection.execute(
            "INSERT INTO reported_authors (user_hash, digest, author_hash) VALUES (?, ?, ?)",
            (user, report.digest, author),
        )
        _remove(connection, "author_hash = ? AND (user_hash = ? OR ? = 1)", author, user, report.user == SITE)


def unbar(connection: Connection, report: Report) -> None:
    connection.execute(
        "DELETE FROM reported_authors WHERE user_hash = ? AND digest = ?",
        (hashed(report.user), report.digest),
    )


def count(connection: Connection, user: str) -> int:
    query = "SELECT count(*) FROM correspondents WHERE user_hash = ?"
    return int(connection.execute(query, (hashed(user),)).fetchone()[0])


def erase(connection: Connection, user: str) -> int:
    """Their own ties, and those that other users have with them."""
    return _remove(connection, "? IN (user_hash, author_hash)", hashed(user))


def expire(connection: Connection) -> int:
    return _remove(connection, "expires_at <= ?", int(time.time()))


def _earning(connection: Connection, after: int) -> Iterable[int]:
    """In one row, to keep off the GIL. A tie has a revision from when it first earns a bonus."""
    query = "SELECT group_concat(CAST(id AS TEXT), ' ') FROM correspondents WHERE revision > ?"
    return map(int, (connection.execute(query, (after,)).fetchone()[0] or "").split())


def _lists_of(hashes: Iterable[int]) -> Iterator[str]:
    numbers = [f"{one:d}" for one in hashes]
    for start in range(0, len(numbers), _ROWS_PER_STATEMENT):
        yield ", ".join(numbers[start : start + _ROWS_PER_STATEMENT])


def _trim(connection: Connection, kind: Kind) -> None:
    limit, query = MAX_TIES[kind], "SELECT count(*) FROM correspondents WHERE kind = ?"
    if (surplus := connection.execute(query, (int(kind),)).fetchone()[0] - limit) > 0:
        oldest = "SELECT id FROM correspondents WHERE kind = ? ORDER BY expires_at LIMIT ?"
        _remove(connection, f"id IN ({oldest})", int(kind), surplus + limit // 10)  # With room to spare.


def _remove(connection: Connection, which: str, *values: int) -> int:
    rows = connection.execute(f"DELETE FROM correspondents WHERE {which} RETURNING kind", values).fetchall()
    if any(kind != Kind.NEWCOMER for (kind,) in rows):
        revisions.advance(connection, _REMOVED)
    return len(rows)


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE correspondents (
                id INTEGER PRIMARY KEY, user_hash INTEGER NOT NULL, author_hash INTEGER NOT NULL,
                kind INTEGER NOT NULL, days INTEGER NOT NULL, since INTEGER NOT NULL,
                seen_at INTEGER NOT NULL, expires_at INTEGER NOT NULL, revision INTEGER NOT NULL
            )""",
            "CREATE INDEX idx_correspondents_revision ON correspondents (revision)",
            "CREATE INDEX idx_correspondents_kind_expires_at ON correspondents (kind, expires_at)",
            "CREATE INDEX idx_correspondents_author_hash ON correspondents (author_hash)",
            """CREATE TABLE reported_authors (
                user_hash INTEGER NOT NULL, digest BLOB NOT NULL, author_hash INTEGER NOT NULL,
                PRIMARY KEY (user_hash, digest, author_hash)
            )""",
            "CREATE INDEX idx_reported_authors_author_hash ON reported_authors (author_hash)",
        ],
    },
    upkeep={"Known senders": lambda connection, _: f"{expire(connection):,} expired"},
    export=lambda connection, user: [
        ("correspondents", {"hashes": n}) for n in [count(connection, user)] if n
    ],
    erase=lambda connection, user: {"correspondents": erase(connection, user)},
)
