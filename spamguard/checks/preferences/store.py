"""Profiles as the database keeps them and as workers hold them. Changes are made inside `writing`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.revisions import Snapshot
from spamguard.reports import SITE

_REVISION = "profiles"


class Stance(StrEnum):
    """What a user has said of a word."""

    WANTED = "wanted"
    UNWANTED = "unwanted"
    STRUCK = "struck"


@dataclass(frozen=True, eq=False)
class Profiles(Snapshot):
    """Left encoded: that is half the memory, and decoding one takes a microsecond."""

    only: tuple[str, ...] | None = None  # The users that a command will ask about. None is everybody.
    revision: int = 0
    by_user: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def for_command(cls, database: Database, user: str | None) -> Self:
        return cls(None if user is None else (SITE, user))

    def refreshed(self, connection: Connection) -> Self:
        revision = revisions.current(connection, _REVISION)
        if revision == self.revision:
            return self
        if self.only is not None:
            found = {user: profile for user in self.only if (profile := find(connection, user))}
            return replace(self, revision=revision, by_user=found)
        since = self.revision if revisions.can_catch_up(self.revision, revision) else 0
        by_user = dict(self.by_user) if since else {}
        by_user.update(
            connection.execute("SELECT user_name, profile FROM profiles WHERE revision > ?", (since,))
        )
        # A removed profile leaves no row behind, since that would keep an erased user's name.
        if len(by_user) != connection.execute("SELECT count(*) FROM profiles").fetchone()[0]:
            (names,) = connection.execute(
                "SELECT group_concat(user_name, ?) FROM profiles", ("\n",)
            ).fetchone()
            standing = set() if names is None else set(names.split("\n"))
            by_user = {user: profile for user, profile in by_user.items() if user in standing}
        return replace(self, revision=revision, by_user=by_user)


def find(connection: Connection, user: str) -> bytes | None:
    row = connection.execute("SELECT profile FROM profiles WHERE user_name = ?", (user,)).fetchone()
    return row[0] if row else None


def put(connection: Connection, user: str, profile: bytes | None) -> None:
    """None removes it. Workers hear of it only if it has changed."""
    if profile == find(connection, user):
        return
    revision = revisions.advance(connection, _REVISION)
    connection.execute("DELETE FROM profiles WHERE user_name = ?", (user,))
    if profile:
        connection.execute(
            "INSERT INTO profiles (user_name, revision, profile) VALUES (?, ?, ?)", (user, revision, profile)
        )


def ratings(connection: Connection, user: str) -> list[tuple[bytes, int, float, bytes | None]]:
    """Each report's digest, rating, time and extract, if it has one yet. Newest first."""
    return connection.execute(
        "SELECT digest, rating, reported_at, extract "
        "FROM reports LEFT JOIN report_extracts USING (user_name, digest) "
        "WHERE user_name = ? ORDER BY reported_at DESC, digest",
        (user,),
    ).fetchall()


def add_extract(connection: Connection, user: str, digest: bytes, extract: bytes) -> None:
    connection.execute(
        "INSERT INTO report_extracts (user_name, digest, extract) VALUES (?, ?, ?)", (user, digest, extract)
    )


def drop_stale_extracts(connection: Connection, user: str) -> None:
    connection.execute(
        "DELETE FROM report_extracts WHERE user_name = ? "
        "AND digest NOT IN (SELECT digest FROM reports WHERE user_name = ?)",
        (user, user),
    )


def words(connection: Connection, user: str) -> dict[str, Stance]:
    """In alphabetical order."""
    rows = connection.execute(
        "SELECT word, stance FROM profile_words WHERE user_name = ? ORDER BY word", (user,)
    )
    return {word: Stance(stance) for word, stance in rows}


def put_words(connection: Connection, user: str, given: Iterable[str], stance: Stance) -> None:
    connection.executemany(
        "INSERT INTO profile_words (user_name, word, stance) VALUES (?, ?, ?) "
        "ON CONFLICT (user_name, word) DO UPDATE SET stance = excluded.stance",
        ((user, word, stance.value) for word in given),
    )


def remove_words(connection: Connection, user: str, given: Iterable[str]) -> None:
    connection.executemany(
        "DELETE FROM profile_words WHERE user_name = ? AND word = ?", ((user, word) for word in given)
    )


MIGRATIONS = {
    1: [
        """CREATE TABLE profiles (
                user_name TEXT PRIMARY KEY, revision INTEGER NOT NULL, profile BLOB NOT NULL
            )""",
        "CREATE INDEX idx_profiles_revision ON profiles (revision)",
        """CREATE TABLE report_extracts (
                user_name TEXT NOT NULL, digest BLOB NOT NULL, extract BLOB NOT NULL,
                PRIMARY KEY (user_name, digest)
            )""",
        """CREATE TABLE profile_words (
                user_name TEXT NOT NULL, word TEXT NOT NULL, stance TEXT NOT NULL,
                PRIMARY KEY (user_name, word)
            )""",
    ],
}
