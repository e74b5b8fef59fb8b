"""The learned messages, of which the model is a function, and the tables of both."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from spamguard.db.connection import Connection
from spamguard.db.store import Store
from spamguard.errors import UserError
from spamguard.message.record import Message, packed, unpacked

STORE = Store(
    migrations={
        1: [
            """CREATE TABLE examples (
                id INTEGER PRIMARY KEY, digest BLOB NOT NULL, is_spam INTEGER NOT NULL,
                source TEXT NOT NULL, received_at REAL NOT NULL, record BLOB NOT NULL
            )""",
            "CREATE UNIQUE INDEX idx_examples_digest ON examples (digest)",
            "CREATE TABLE words (word TEXT PRIMARY KEY, ham INTEGER, spam INTEGER)",
            """CREATE TABLE model_origins (
                version TEXT PRIMARY KEY, command TEXT NOT NULL, kind TEXT NOT NULL,
                reports INTEGER NOT NULL, lessons BLOB NOT NULL, measure TEXT, features INTEGER
            )""",
            """CREATE TABLE last_attempt (
                at REAL NOT NULL, inputs BLOB NOT NULL, outcome TEXT NOT NULL, paused_until REAL NOT NULL
            )""",
        ],
        2: [
            """CREATE TABLE shared_models (
                role TEXT PRIMARY KEY, checksum BLOB NOT NULL, content BLOB NOT NULL
            )""",
        ],
    },
    transient=["shared_models"],  # Models are copied as files.
)


class Example(msgspec.Struct, dict=True):
    is_spam: bool
    source: str
    received_at: float
    record: bytes

    @classmethod
    def of(cls, message: Message, is_spam: bool, source: str, received_at: float) -> "Example":
        return cls(is_spam, source.encode(errors="backslashreplace").decode(), received_at, packed(message))

    def message(self) -> Message:
        if (message := unpacked(self.record)) is None:
            raise UserError(
                f"The stored example from {self.source!r} is damaged: restore the database, or train --afresh"
            )
        return message

    @cached_property
    def derived(self) -> dict[object, Any]:
        """For keeping what has been worked out from the message. It is not stored."""
        return {}


class Examples:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def all(self) -> dict[bytes, Example]:
        """By digest, in the order in which they were first learned."""
        rows = self._connection.stream(
            "SELECT digest, is_spam, source, received_at, record FROM examples ORDER BY id"
        )
        return {key: Example(bool(is_spam), *rest) for key, is_spam, *rest in rows}

    def labels(self) -> Iterable[tuple[bytes, bool]]:
        """The digests of `all`, each with whether it is spam."""
        rows = self._connection.stream("SELECT digest, is_spam FROM examples ORDER BY id")
        return [(key, bool(is_spam)) for key, is_spam in rows]

    def counts(self) -> tuple[int, int]:
        """Of good mail and of spam."""
        by_class = dict(self._connection.execute("SELECT is_spam, count(*) FROM examples GROUP BY is_spam"))
        return by_class.get(0, 0), by_class.get(1, 0)

    def put(self, examples: Mapping[bytes, Example]) -> None:
        """Add these, or give them their new label."""
        self._connection.executemany(
            "INSERT INTO examples (digest, is_spam, source, received_at, record) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (digest) DO UPDATE SET is_spam = excluded.is_spam, source = excluded.source",
            ((key, *msgspec.structs.astuple(example)) for key, example in examples.items()),
        )

    def clear(self) -> None:
        self._connection.execute("DELETE FROM examples")

    def set_word_counts(self, counts: Iterable[tuple[str, int, int]]) -> None:
        self._connection.execute("DELETE FROM words")
        self._connection.insert("words", ("word", "ham", "spam"), counts)

    def word_counts(self, words: Iterable[str]) -> Iterator[tuple[str, int, int]]:
        """In how many good and spam examples each word occurs, for those that were counted."""
        for word in words:
            yield from self._connection.execute("SELECT word, ham, spam FROM words WHERE word = ?", (word,))


def expire(connection: Connection, cutoff: float, spared: int) -> int:
    """Remove those from before `cutoff`, but for the `spared` latest of each class. Returns how many went."""
    statement = (
        "DELETE FROM examples WHERE is_spam = ? AND received_at < ? AND id NOT IN "
        "(SELECT id FROM examples WHERE is_spam = ? ORDER BY received_at DESC, id DESC LIMIT ?)"
    )
    return sum(connection.execute(statement, (label, cutoff, label, spared)).rowcount for label in (0, 1))
