"""The fingerprints of the reports that stand, in the database and as workers hold them.

Every change has a revision, so that a worker can read only what is new.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, get_args

from spamguard.checks.near_copies.index import FingerprintIndex, Medium, ReportedCopy, entry_of
from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Store
from spamguard.reports import Report

MAX_UNMERGED = 2000  # Changes that are kept beside the large indexes, which are slow to sort again.

_REVISION = "fingerprints"
_MEDIA: tuple[Medium, ...] = get_args(Medium)
_Indexes = Mapping[Medium, FingerprintIndex]


def _empty() -> _Indexes:
    return {medium: FingerprintIndex.of(medium) for medium in _MEDIA}


@dataclass(frozen=True, eq=False)
class Fingerprints(Snapshot):
    revision: int = 0
    settled: _Indexes = field(default_factory=_empty)
    recent: _Indexes = field(default_factory=_empty)
    dropped: frozenset[int] = frozenset()  # Still in an index, but no longer standing.
    unread_in: Database | None = None  # A command reads them only if a message is in doubt,
    unread_media: Collection[Medium] = ()  # and until then knows only this.

    @classmethod
    def for_command(cls, database: Database, user: str | None) -> Self:
        return cls(unread_in=database)

    @cached_property
    def whole(self) -> "Fingerprints":
        if not self.unread_in:
            return self
        with self.unread_in.connect() as connection:
            return Fingerprints().refreshed(connection)

    @cached_property
    def image_reporters(self) -> set[str]:
        """Who has reported spam with an image."""
        return self.settled["image"].spam_reporters(self.dropped) | self.recent["image"].spam_reporters(())

    def has(self, medium: Medium) -> bool:
        return bool(self.settled[medium] or self.recent[medium]) or medium in self.unread_media

    def near(self, medium: Medium, fingerprint: bytes) -> list[ReportedCopy]:
        settled, recent = self.settled[medium], self.recent[medium]
        return settled.near(fingerprint, self.dropped) + recent.near(fingerprint, ())

    def refreshed(self, connection: Connection) -> Self:
        if self.unread_in:
            query = "SELECT 1 FROM fingerprints WHERE kind = ? LIMIT 1"
            media = [medium for medium in _MEDIA if connection.execute(query, (medium,)).fetchone()]
            return replace(self, unread_media=media)
        old, new = self.revision, revisions.current(connection, _REVISION)
        if new == old:
            return self
        if not (old and revisions.can_catch_up(old, new)):
            return type(self)(new, _added(connection, 0, new))
        query = "SELECT id FROM dropped_fingerprints WHERE revision > ? AND revision <= ?"
        dropped = self.dropped.union(number for (number,) in connection.execute(query, (old, new)))
        recent = _joined(self.recent, _added(connection, old, new), dropped)
        if sum(map(len, recent.values())) + len(dropped) > MAX_UNMERGED:
            return type(self)(new, _joined(self.settled, recent, dropped))
        return type(self)(new, self.settled, recent, dropped)


def add(connection: Connection, report: Report, medium: Medium, fingerprint: bytes) -> None:
    number = revisions.advance(connection, _REVISION)
    connection.execute(
        "INSERT INTO fingerprints (id, user_name, digest, kind, entry) VALUES (?, ?, ?, ?, ?)",
        (number, report.user, report.digest, medium, entry_of(number, report, fingerprint)),
    )


def remove(connection: Connection, report: Report) -> None:
    removed = connection.take(
        "fingerprints", "id", "user_name = ? AND digest = ?", (report.user, report.digest)
    )
    for (number,) in removed:
        now = revisions.advance(connection, _REVISION)
        connection.execute("INSERT INTO dropped_fingerprints (revision, id) VALUES (?, ?)", (now, number))
        connection.execute("DELETE FROM dropped_fingerprints WHERE revision <= ?", (now - revisions.MAX_LAG,))


def images_of(connection: Connection, user: str) -> dict[bytes, list[int]]:
    """The hashes of the images in a user's reports, by digest."""
    query = "SELECT digest, entry FROM fingerprints WHERE user_name = ? AND kind = 'image' ORDER BY id"
    found: dict[bytes, list[int]] = {}
    for digest, entry in connection.execute(query, (user,)):
        found.setdefault(digest, []).append(int.from_bytes(entry[-8:], "little"))
    return found


def _added(connection: Connection, after: int, until: int) -> _Indexes:
    """Those that were added between two revisions, and still stand."""
    query = "SELECT user_name, entry FROM fingerprints WHERE id > ? AND id <= ? AND kind = ? ORDER BY id"
    return {one: FingerprintIndex.of(one, connection.execute(query, (after, until, one))) for one in _MEDIA}


def _joined(older: _Indexes, newer: _Indexes, dropped: Collection[int]) -> _Indexes:
    return {medium: older[medium].joined(newer[medium], dropped) for medium in _MEDIA}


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
