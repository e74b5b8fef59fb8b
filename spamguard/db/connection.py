"""What the stores need of a database connection, whichever engine is behind it.

Their SQL is written once: `?` places, standard SQL with `ON CONFLICT`, and of SQLite's own functions only
`instr(blob, blob)` and `group_concat(text, separator)`. It must run on SQLite 3.34, which has no `RETURNING`.
Text holds no lone surrogate, a NUL in it may come back as U+FFFD, and a truth value is stored as an integer.
In a transaction, no statement may follow a failed one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

from spamguard.errors import UserError

Values = Sequence[object]


class Unavailable(UserError):  # noqa: N818
    """The database is away, locked, full or damaged. Any other error from a statement is a fault of ours."""


class TooLong(UserError):  # noqa: N818
    """A key that this engine cannot index. To try again would not help."""


class Damaged(Unavailable):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"The database {path} is damaged ({cause}): run `spamguard restore` with a backup, or move it "
            "aside and train again. It holds the quarantine, the lists and the examples, so do not delete it"
        )
        self.path = path


class Rows(Protocol):
    @property
    def rowcount(self) -> int:
        """How many the statement has changed."""

    def __iter__(self) -> Iterator[Any]: ...

    def fetchone(self) -> Any: ...  # noqa: ANN401

    def fetchall(self) -> list[Any]: ...


class Connection(ABC):
    """Commits each statement, except in a transaction. Any thread may use it, one at a time."""

    BEGIN_WRITING: str  # Waits until nobody else is writing.
    BEGIN_READING: str  # Waits for nobody, and sees nothing that is committed after its first query.

    name: str  # For people to read, so without a password.

    @abstractmethod
    def execute(self, sql: str, values: Values = ()) -> Rows: ...

    @abstractmethod
    def executemany(self, sql: str, rows: Iterable[Values]) -> None: ...

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Values]) -> None:
        """The quickest way to add many rows. Call it in a transaction."""

    def write(self, *statements: tuple[str, Values]) -> int:
        """A whole writing transaction, in one exchange with a server. Returns the last one's `rowcount`."""
        with self.transaction(self.BEGIN_WRITING):
            return [self.execute(sql, values).rowcount for sql, values in statements][-1]

    def take(self, table: str, columns: str, which: str, values: Values) -> list[Any]:
        """Delete some rows, and return these columns of them. Of several callers, only one gets each row."""
        with nullcontext() if self.in_transaction else self.transaction(self.BEGIN_WRITING):
            if rows := self.execute(f"SELECT {columns} FROM {table} WHERE {which}", values).fetchall():
                self.execute(f"DELETE FROM {table} WHERE {which}", values)
        return rows

    @abstractmethod
    def stream(self, sql: str, values: Values = ()) -> Iterator[Any]:
        """The rows of a query, a few at a time, since all might not fit in memory. Read to the end."""

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[object]:
        """One holder at a time among all who share the database, until the block ends or the holder dies.

        Take it outside any transaction.
        """

    def erasing(self) -> AbstractContextManager[None]:
        """What the block deletes leaves the database's files too, as far as the engine can promise.

        A server's vacuum and the recycling of its log see to that in their own time.
        """
        return nullcontext()

    def expect_scans(self) -> None:  # noqa: B027
        """A hint that large tables are about to be read through."""

    def number_after(self, table: str) -> None:  # noqa: B027
        """Rows were added with their `id`s given: let later ones come after them, as in SQLite they do."""

    @property
    @abstractmethod
    def is_lost(self) -> bool:
        """The server has gone, or the file was replaced. Whoever keeps a connection must make another."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    @abstractmethod
    def version(self) -> int:
        """That of the last migration that the database has had."""

    @abstractmethod
    def set_version(self, version: int) -> None: ...

    @abstractmethod
    def migrating(self) -> AbstractContextManager[None]:
        """A transaction in which tables may be defined."""

    def define(self, statement: str) -> None:
        """`execute` for a statement of a migration, which may name SQLite's types."""
        self.execute(statement)

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @contextmanager
    def transaction(self, begin: str) -> Iterator[None]:
        with self._undone_unless_committed():
            self._control(begin)
            yield
            self._control("COMMIT")

    @contextmanager
    def _undone_unless_committed(self) -> Iterator[None]:
        assert not self.in_transaction, "transactions do not nest"
        try:
            yield
        finally:
            if self.in_transaction:
                with suppress(Unavailable):  # A server undoes what a lost connection had begun.
                    self._control("ROLLBACK")

    def _control(self, statements: str) -> None:
        self.execute(statements)
