"""Connecting to the site's database, which is made or brought up to date on the way."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.store.connection import Connection
from spamguard.store.sqlite import Sqlite

VERSION = 2  # The number of migrations, known here so that an ordinary start need not import them.
BUSY_SECONDS = 30


def has_database(home: Home) -> bool:
    """For whoever only reads, since connecting would make one."""
    return bool(home.database_url) or home.database.exists()


@contextmanager
def connect(
    home: Home, *, wait_seconds: float = BUSY_SECONDS, durable: bool = True, small_cache: bool = False
) -> Iterator[Connection]:
    """Raises `Unavailable`, as does every statement.

    `wait_seconds` is for another writer to finish. Unless `durable`, a commit does not wait for the disk, so
    a power cut may undo it. `small_cache` suits a connection that is kept, and appends or reads only once.
    """
    if home.database_url:
        connection = _postgresql(home.database_url, wait_seconds, durable)
    else:
        connection = Sqlite.open(home, wait_seconds, durable, small_cache)
    with closing(connection):
        if (version := connection.version) < VERSION:
            connection.migrate()
            version = connection.version
        if version > VERSION:
            raise UserError(f"The database {connection.name} was made by a later release: upgrade spamguard")
        yield connection


def looking(home: Home) -> AbstractContextManager[Connection]:
    """For a command that must leave the state folder as it is, so its database may be an older one."""
    return connect(home) if home.database_url else closing(Sqlite.untouched(home.database, BUSY_SECONDS))


def writing(connection: Connection) -> AbstractContextManager[None]:
    """All or nothing, and one at a time: what is read in it stays true, and commits keep their order."""
    return connection.transaction(connection.BEGIN_WRITING)


def reading(connection: Connection) -> AbstractContextManager[None]:
    """Every query in it sees the database as of one moment, and no writer waits for it."""
    return connection.transaction(connection.BEGIN_READING)


def check_writable(connection: Connection) -> None:
    """A database that answers may still be locked, or read-only."""
    with writing(connection):
        connection.execute("DELETE FROM revisions WHERE 1 = 0")


def _postgresql(url: str, wait_seconds: float, durable: bool) -> Connection:
    try:
        from spamguard.store.postgresql import Postgresql
    except ImportError as error:
        raise UserError(
            "[store] url needs the driver for PostgreSQL: install spamguard with its extra, "
            "as 'spamguard[postgresql]'"
        ) from error
    return Postgresql(url, wait_seconds, durable)
