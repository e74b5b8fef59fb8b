"""The default engine: one SQLite file in the state folder, with a write-ahead log."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from spamguard.db.connection import Connection, Damaged, Rows, Unavailable, Values
from spamguard.files import make_file
from spamguard.home import Home

SMALL_CACHE_KIBIBYTES = 256
MAX_MAPPED_BYTES = 2**34  # SQLite lowers it to the most that it was built for.


class Sqlite(Connection):
    BEGIN_WRITING = "BEGIN IMMEDIATE"  # A reader that turns writer would fail at once if another has written.
    BEGIN_READING = "BEGIN"

    def __init__(self, path: Path, wait_seconds: float, mode: str = "mode=rw") -> None:
        self.name, self._path, self._explained = str(path), path, _Explained(path)
        self._wait_seconds = wait_seconds
        with self._explained:
            uri = f"{path.absolute().as_uri()}?{mode}"
            self._inode = path.stat().st_ino
            self._driver = sqlite3.connect(
                uri, timeout=wait_seconds, isolation_level=None, check_same_thread=False, uri=True
            )

    @classmethod
    def open(cls, home: Home, wait_seconds: float, durable: bool, small_cache: bool) -> Self:
        if not home.database.exists():
            home.create()
            make_file(home.database)
        connection = cls(home.database, wait_seconds)
        connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")  # Builds differ.
        if small_cache:
            connection.execute(f"PRAGMA cache_size = -{SMALL_CACHE_KIBIBYTES}")
        return connection

    @classmethod
    def untouched(cls, path: Path, wait_seconds: float) -> Self:
        """Even a read-only connection makes the log's files, unless told that there is no writer."""
        is_in_use = path.with_name(f"{path.name}-wal").exists()
        return cls(path, wait_seconds, "mode=ro" if is_in_use else "immutable=1")

    @classmethod
    def in_memory(cls) -> Self:
        return cls(Path(os.devnull), 0, "mode=memory")

    def execute(self, sql: str, values: Values = ()) -> Rows:
        with self._explained:
            return _Rows(self._driver.execute(sql, values), self._explained)

    def executemany(self, sql: str, rows: Iterable[Values]) -> None:
        with self._explained:
            self._driver.executemany(sql, rows)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Values]) -> None:
        places = ", ".join("?" * len(columns))
        self.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({places})", rows)

    def stream(self, sql: str, values: Values = ()) -> Iterator[Any]:
        return iter(self.execute(sql, values))

    def lock(self, name: str) -> AbstractContextManager[object]:
        return Home(self._path.parent).lock(name)

    @contextmanager
    def erasing(self) -> Iterator[None]:
        self.execute("PRAGMA secure_delete = ON")  # Not the default of every build.
        yield
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log has the old pages too.

    def expect_scans(self) -> None:
        # The system reads ahead of a file that is read backwards only if it is mapped: ten times as fast.
        self.execute(f"PRAGMA mmap_size = {MAX_MAPPED_BYTES}")

    @property
    def is_lost(self) -> bool:
        try:
            return self._path.stat().st_ino != self._inode
        except OSError:
            return True

    def close(self) -> None:
        self._driver.close()

    @property
    def version(self) -> int:
        return int(self.execute("PRAGMA user_version").fetchone()[0])

    def set_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version:d}")

    def migrating(self) -> AbstractContextManager[None]:
        # SQLite does not wait for the lock that this takes, if waiting could deadlock.
        deadline = time.monotonic() + self._wait_seconds
        while True:
            try:
                self.execute("PRAGMA journal_mode = WAL")
                break
            except Unavailable as error:
                is_busy = getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        return self.transaction(self.BEGIN_WRITING)

    @property
    def in_transaction(self) -> bool:
        return self._driver.in_transaction


def set_aside(path: Path, ending: str) -> Path:
    """Rename a database with its log, which may hold its latest changes. Returns the new name."""
    aside = path.with_name(f"{path.name}.{ending}")
    for part in ("-wal", "-shm"):
        with suppress(FileNotFoundError):
            Path(f"{path}{part}").rename(f"{aside}{part}")
    return path.rename(aside)


class _Explained:
    """A block in which the driver's word for a database that cannot be used becomes ours."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        if kind is sqlite3.OperationalError:
            raise Unavailable(
                f"Cannot use the database {self._path} ({error}): put that right and try again"
            ) from error
        if kind is sqlite3.DatabaseError:  # Its other subclasses are our own faults.
            raise Damaged(self._path, error) from error


class _Rows:
    """SQLite does a statement's work as its rows are asked for, so it may fail then too."""

    def __init__(self, cursor: sqlite3.Cursor, explained: _Explained) -> None:
        self._cursor, self._explained = cursor, explained

    @property
    def rowcount(self) -> int:
        return self._cursor.rowcount

    def __iter__(self) -> Iterator[Any]:
        with self._explained:
            yield from iter(self._cursor.fetchone, None)

    def fetchone(self) -> Any:  # noqa: ANN401
        with self._explained:
            return self._cursor.fetchone()

    def fetchall(self) -> list[Any]:
        with self._explained:
            return self._cursor.fetchall()
