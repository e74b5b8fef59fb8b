"""Users' own thresholds, in the database and as workers hold them. Changes are made inside `writing`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Record, Store
from spamguard.errors import UserError

# Unfamiliar mail scores around 0, and at 15 the model expects one good message in 100,000.
LOWEST, HIGHEST = 1.0, 15.0

SINCE_VERSION = 2  # Of the database.
_REVISION = "thresholds"


@dataclass(frozen=True, eq=False)
class OwnThresholds(Snapshot):
    only: str | None = None  # The user that a command will ask about. None is everybody.
    revision: int = 0
    by_user: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def for_command(cls, database: Database, user: str | None) -> Self:
        return cls(user)

    def refreshed(self, connection: Connection) -> Self:
        revision = revisions.current(connection, _REVISION)
        if revision == self.revision:
            return self
        if self.only is None:
            return replace(self, revision=revision, by_user=everyone(connection))
        own = find(connection, self.only)
        return replace(self, revision=revision, by_user={} if own is None else {self.only: own})


def find(connection: Connection, user: str) -> float | None:
    row = connection.execute("SELECT tag_at FROM thresholds WHERE user_name = ?", (user,)).fetchone()
    return row[0] if row else None


def everyone(connection: Connection) -> dict[str, float]:
    """In alphabetical order."""
    return dict(connection.execute("SELECT user_name, tag_at FROM thresholds ORDER BY user_name"))


def checked(points: float) -> float:
    """With one decimal, as scores are shown."""
    if not LOWEST <= points <= HIGHEST:
        raise UserError(f"{points:g} is no threshold for a user: give {LOWEST:g} to {HIGHEST:g} points")
    return round(points, 1)


def put(connection: Connection, user: str, points: float) -> None:
    connection.execute(
        "INSERT INTO thresholds (user_name, tag_at) VALUES (?, ?) "
        "ON CONFLICT (user_name) DO UPDATE SET tag_at = excluded.tag_at",
        (user, checked(points)),
    )
    revisions.advance(connection, _REVISION)


def erase(connection: Connection, user: str) -> int:
    """Returns 1 if the user had one, or else 0."""
    if erased := connection.execute("DELETE FROM thresholds WHERE user_name = ?", (user,)).rowcount:
        revisions.advance(connection, _REVISION)
    return erased


def _export(connection: Connection, user: str) -> Iterator[Record]:
    if (tag_at := find(connection, user)) is not None:
        yield "threshold", {"tag_at": tag_at}


STORE = Store(
    migrations={
        SINCE_VERSION: [
            "CREATE TABLE thresholds (user_name TEXT PRIMARY KEY, tag_at REAL NOT NULL)",
        ],
    },
    export=_export,
    erase=lambda connection, user: {"thresholds": erase(connection, user)},
)
