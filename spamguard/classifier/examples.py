"""The learned messages, of which the model is a function, and the counts of their words."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.message.record import Message, packed, unpacked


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
