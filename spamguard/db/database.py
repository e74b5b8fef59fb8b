"""Connecting to the site's database, which is migrated on the way, and its transactions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass

from spamguard.db.connection import Connection
from spamguard.db.sqlite import Sqlite
from spamguard.db.store import Store, latest_version, migrate
from spamguard.errors import UserError
from spamguard.home import Home

BUSY_SECONDS = 30


def has_database(home: Home) -> bool:
    """For whoever only reads, since connecting would make one."""
    return bool(home.database_url) or home.database.exists()


@dataclass(frozen=True)
class Database:
    home: Home
    stores: tuple[Store, ...]

    @contextmanager
    def connect(
        self, *, wait_seconds: float = BUSY_SECONDS, durable: bool = True, small_cache: bool = False
    ) -> Iterator[Connection]:
        """Raises `Unavailable`, as does every statement.

        `wait_seconds` is for another writer to finish. Unless `durable`, a commit does not wait for the disk,
        so a power cut may undo it. `small_cache` suits a connection that is kept, and reads little twice.
        """
        if url := self.home.database_url:
            connection = _postgresql(url, wait_seconds, durable)
        else:
            connection = Sqlite.open(self.home, wait_seconds, durable, small_cache)
        with closing(connection):
            latest = latest_version(self.stores)
            if (version := connection.version) < latest:
                version = migrate(connection, self.stores)
            if version > latest:
                raise UserError(
                    f"The database {connection.name} was made by a later release: upgrade spamguard"
                )
            yield connection

    def look(self) -> AbstractContextManager[Connection]:
        """For a command that must leave the state folder as it is, so its database may be an older one."""
        if self.home.database_url:
            return self.connect()
        return closing(Sqlite.untouched(self.home.database, BUSY_SECONDS))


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
        from spamguard.db.postgresql import Postgresql
    except ImportError as error:
        raise UserError(
            "[store] url needs the driver for PostgreSQL: install spamguard with its extra, "
            "as 'spamguard[postgresql]'"
        ) from error
    return Postgresql(url, wait_seconds, durable)
