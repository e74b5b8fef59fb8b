"""The learned messages, of which the model is a function, and the counts of their words."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from hashlib import blake2b
from typing import Any

import msgspec

from spamguard.errors import UserError
from spamguard.message.record import Message
from spamguard.store.connection import Connection

RECORD_VERSION = b"\x01"  # The first byte of a stored record.

_decoder = msgspec.msgpack.Decoder(Message)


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


def packed(message: Message) -> bytes:
    return RECORD_VERSION + zlib.compress(msgspec.msgpack.encode(message), level=1)


def unpacked(record: bytes) -> Message | None:
    """None if it is damaged."""
    try:
        return _decoder.decode(zlib.decompress(record.removeprefix(RECORD_VERSION)))
    except (zlib.error, msgspec.DecodeError):
        return None


def digest(message: Message) -> bytes:
    """The same for every copy of a message, whatever delivery added to its header or did to its lines."""
    sender_chose = [message.headers.get(name, "") for name in ("from", "date", "message-id")]
    subject, text = message.subject.replace(" ", ""), message.text.replace("\n", "")
    content = (sender_chose, subject, text, message.links, message.attachments)
    return blake2b(msgspec.msgpack.encode(content), digest_size=16).digest()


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
