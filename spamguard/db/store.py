"""What a part of the program keeps in the database, and the migrations that make and change its tables.

A migration has the number of the database version that it leads to, and every change takes a new number.
Its steps are written once for both engines. A step is a function, or a statement in SQLite's words: a column
is INTEGER, REAL, TEXT or BLOB, and `id INTEGER PRIMARY KEY` numbers itself.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from spamguard.db.connection import Connection
from spamguard.settings import Settings

Step = str | Callable[[Connection], object]
Record = tuple[str, Mapping[str, object]]  # A kind and its fields, as `spamguard user export` prints them.


@dataclass(frozen=True, eq=False)
class Store:
    migrations: Mapping[int, Sequence[Step]] = field(default_factory=dict)
    # By the title under which `spamguard maintain` shows it. Each says what it did.
    upkeep: Mapping[str, Callable[[Connection, Settings], str]] = field(default_factory=dict)
    # These two are asked about one name of a user at a time. Erasure is in a transaction, and counts by kind.
    export: Callable[[Connection, str], Iterable[Record]] = lambda *_: ()
    erase: Callable[[Connection, str], Mapping[str, int]] = lambda *_: {}
    merged: Sequence[str] = ()  # Tables to which a restore only adds.
    transient: Sequence[str] = ()  # Tables that a backup and a restore leave alone.


def latest_version(stores: Iterable[Store]) -> int:
    return max(version for store in stores for version in store.migrations)


def migrate(connection: Connection, stores: Sequence[Store]) -> int:
    """Give the database the migrations that it lacks: all of them, or none. Returns its version."""
    with connection.migrating():
        # Read again, since another process may have been first.
        for version in range(connection.version + 1, latest_version(stores) + 1):
            for step in chain.from_iterable(store.migrations.get(version, ()) for store in stores):
                if isinstance(step, str):
                    connection.define(step)
                else:
                    step(connection)
            connection.set_version(version)
        return connection.version
