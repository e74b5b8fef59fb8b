"""The engine for several machines: a PostgreSQL server, through psycopg."""

import itertools
import math
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from spamguard.db.connection import Connection, Rows, Unavailable, Values
from spamguard.db.postgresql.dialect import ADAPTERS, INSTR, translated, with_own_types
from spamguard.db.postgresql.link import KEEPALIVES_FROM_SERVER, Link, explained
from spamguard.settings.store import without_password

ROWS_PER_FETCH = 100  # Of `stream`. A row may be a whole message.
ROWS_PER_COPY = 10_000  # libpq holds in memory what the server has not yet taken.
LOCK_POLL_SECONDS = 0.1
MAX_IDLE_WRITER_SECONDS = 60  # Then the server ends the session, or a frozen node would stop all others.

_OUR_LOCKS = 0x7370616D  # "spam": the first half of each advisory lock's key.


class Postgresql(Connection):
    BEGIN_WRITING = (
        "BEGIN ISOLATION LEVEL READ COMMITTED; "  # So we see what the lock's last holder wrote.
        f"SET LOCAL idle_in_transaction_session_timeout = '{MAX_IDLE_WRITER_SECONDS}s'; "
        f"SELECT pg_advisory_xact_lock({_OUR_LOCKS}, 0)"
    )
    BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: str, wait_seconds: float, durable: bool) -> None:
        self.name = without_password(url)
        self._streams = itertools.count()
        with explained(self.name):
            self._link = Link.to(url, ADAPTERS)
        settings = [
            *KEEPALIVES_FROM_SERVER,
            f"SET lock_timeout = {max(math.ceil(wait_seconds * 1000), 1)}",  # Zero would be for ever.
            "SET jit = off",  # Compiling takes longer than our queries do.
            # Any other value waits at least for the disk, and may be the administrator's word on replicas.
            "SELECT set_config('synchronous_commit', 'on', false) "
            "WHERE current_setting('synchronous_commit') = 'off'"
            if durable
            else "SET synchronous_commit = off",
        ]
        self._control("; ".join(settings))

    def execute(self, sql: str, values: Values = ()) -> Rows:
        with explained(self.name):
            return self._link.execute(translated(sql), values, binary=True)

    def executemany(self, sql: str, rows: Iterable[Values]) -> None:
        with explained(self.name):
            self._link.cursor().executemany(translated(sql), rows)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Values]) -> None:
        statement, remaining = f"COPY {table} ({', '.join(columns)}) FROM STDIN", iter(rows)
        for first in remaining:
            with explained(self.name), self._link.cursor().copy(statement) as copy:
                for row in itertools.chain([first], itertools.islice(remaining, ROWS_PER_COPY)):
                    copy.write_row(row)

    def stream(self, sql: str, values: Values = ()) -> Iterator[Any]:
        name, outlives_transaction = f"stream{next(self._streams)}", not self.in_transaction
        with (
            explained(self.name),
            self._link.cursor(name, binary=True, withhold=outlives_transaction) as rows,
        ):
            rows.itersize = ROWS_PER_FETCH
            yield from rows.execute(translated(sql), values)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """It is this session's, so a holder that has lost the lock can no longer write either."""
        key = f"({_OUR_LOCKS}, {zlib.crc32(name.encode()) >> 1})"
        while not self.execute(f"SELECT pg_try_advisory_lock{key}").fetchone()[0]:
            time.sleep(LOCK_POLL_SECONDS)
        try:
            yield
        finally:
            with suppress(Unavailable):
                self.execute(f"SELECT pg_advisory_unlock{key}")

    def erasing(self) -> AbstractContextManager[None]:
        """The server's vacuum and the recycling of its log see to that, in their own time."""
        return nullcontext()

    def expect_scans(self) -> None:
        """The server plans for them itself."""

    def number_after(self, table: str) -> None:
        sequence = f"pg_get_serial_sequence('{table}', 'id')"
        self.execute(f"SELECT setval({sequence}, greatest(max(id), nextval({sequence}))) FROM {table}")

    @property
    def is_lost(self) -> bool:
        return self._link.closed

    def close(self) -> None:
        self._link.close()

    @property
    def version(self) -> int:
        if not self.execute("SELECT to_regclass('schema_version') IS NOT NULL").fetchone()[0]:
            return 0
        return int(self.execute("SELECT version FROM schema_version").fetchone()[0])

    def set_version(self, version: int) -> None:
        self.execute("UPDATE schema_version SET version = ?", (version,))

    @contextmanager
    def migrating(self) -> Iterator[None]:
        if (encoding := self._link.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise Unavailable(
                f"The database {self.name} is in {encoding}, which cannot hold all mail: "
                "make one with `createdb --encoding=UTF8 --template=template0`"
            )
        with self.lock("migration"), self.transaction(self.BEGIN_WRITING):
            try:
                if not self.version:
                    self._control(f"{INSTR}; CREATE TABLE schema_version AS SELECT 0 AS version")
                yield
            except psycopg.errors.DuplicateTable as error:
                raise Unavailable(
                    f"The database {self.name} holds another program's tables "
                    f"({error.diag.message_primary}): give spamguard an empty one"
                ) from error

    def define(self, statement: str) -> None:
        self._control(translated(with_own_types(statement)))

    @property
    def in_transaction(self) -> bool:
        return self._link.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR)

    def _control(self, statements: str) -> None:
        with explained(self.name):
            outcome = self._link.execute(statements, prepare=False).statusmessage
        if (statements, outcome) == ("COMMIT", "ROLLBACK"):  # The server's only sign of that.
            raise Unavailable(f"The database {self.name} undid a change, as a part of it failed: try again")
