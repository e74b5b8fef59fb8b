"""Connecting to the SQLite database, which is made or brought up to date on the way."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from spamguard.errors import UserError
from spamguard.files import make_file
from spamguard.home import Home
from spamguard.store.connection import Connection

VERSION = 2  # The number of migrations, known here so that an ordinary start need not import them.
BUSY_SECONDS = 30


def has_database(home: Home) -> bool:
    """For whoever only reads, since connecting would make one."""
    return bool(home.database_url) or home.database.exists()


@contextmanager
def connect(home: Home) -> Iterator[Connection]:
    """Commits each statement, except inside `writing`. Any thread may use it, one at a time."""
    if not home.database.exists():
        home.create()
        make_file(home.database)
    try:
        opened = sqlite3.connect(home.database, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        with closing(opened) as connection:
            if _version(connection) != VERSION:
                _migrate(connection, home)
            yield connection
    except sqlite3.OperationalError as error:
        raise UserError(
            f"Cannot use the database {home.database} ({error}): put that right and try again"
        ) from error
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # The subclasses are our own faults.
            raise
        raise UserError(
            f"The database {home.database} is damaged ({error}): restore it from a backup, or move it "
            "aside and train again. It holds the quarantine, the lists and the examples, so do not delete it"
        ) from error


@contextmanager
def writing(connection: Connection) -> Iterator[None]:
    """All or nothing. IMMEDIATE, since a reader that turns writer fails at once if another has written."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def _version(connection: Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: Connection, home: Home) -> None:
    from sqlite_utils import Database

    from spamguard.store.schema import MIGRATIONS

    connection.execute("PRAGMA journal_mode = WAL")
    database = Database(connection, execute_plugins=False)
    with writing(connection):
        version = _version(connection)
        if version > len(MIGRATIONS):
            raise UserError(f"The database {home.database} was made by a later release: upgrade spamguard")
        for migration in MIGRATIONS[version:]:
            migration(database)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
