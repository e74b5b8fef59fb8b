"""What workers hold in memory, and the counters by which one small query shows that it is out of date."""

import operator
import time
from collections.abc import Iterable, Mapping
from typing import Self, TypeVar, cast

from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.store import Store

MAX_LAG = 100_000  # A reader that is so many revisions behind, or is ahead, reads everything afresh.


STORE = Store({1: ["CREATE TABLE revisions (name TEXT PRIMARY KEY, revision INTEGER NOT NULL)"]})


class Snapshot:
    """Some of a store's data as of one revision, in memory so that no message waits for it. Never changed."""

    def refreshed(self, connection: Connection) -> Self:
        """This very one if nothing has changed."""
        raise NotImplementedError

    def users(self) -> Iterable[str]:
        """Those whose data it holds, where that is to follow a name which becomes an alias."""
        return ()

    @classmethod
    def for_command(cls, database: Database, user: str | None) -> Self:
        """An unread one, which may save reading what a command that judges mail for `user` will not need."""
        return cls()


Kind = TypeVar("Kind", bound=Snapshot)


class Snapshots:
    """One of each kind. A kind that has not been read is empty."""

    def __init__(self, *snapshots: Snapshot) -> None:
        self._by_kind = {type(snapshot): snapshot for snapshot in snapshots}

    def __getitem__(self, kind: type[Kind]) -> Kind:
        return cast(Kind, self._by_kind[kind] if kind in self._by_kind else kind())

    def users(self) -> set[str]:
        return {user for snapshot in self._by_kind.values() for user in snapshot.users()}

    def with_these(self, *snapshots: Snapshot) -> "Snapshots":
        return Snapshots(*self._by_kind.values(), *snapshots)

    def refreshed(self, connection: Connection) -> "Snapshots":
        """This very one if nothing has changed."""
        held = list(self._by_kind.values())
        latest = [snapshot.refreshed(connection) for snapshot in held]
        return self if all(map(operator.is_, held, latest)) else Snapshots(*latest)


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
