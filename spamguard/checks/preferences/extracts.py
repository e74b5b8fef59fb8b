"""What a profile needs of each rated message. It is stored, so that a report need not read all the others."""

import msgspec

from spamguard import reports
from spamguard.checks.near_copies.text import sketch_of
from spamguard.checks.preferences import store, terms
from spamguard.db.connection import Connection
from spamguard.message.record import Message


class Extract(msgspec.Struct, frozen=True, array_like=True):
    sketch: bytes | None
    terms: bytes
    sender: int
    mailing_list: int
    is_reply: bool

    @classmethod
    def of(cls, message: Message) -> "Extract":
        hashes = terms.hashed(terms.opening_words(message))
        hashes.sort()
        sources = terms.sender_of(message), terms.list_of(message)
        return cls(sketch_of(message), hashes.tobytes(), *sources, terms.is_reply(message))


class Rated(msgspec.Struct, frozen=True):
    digest: bytes
    rating: int
    at: float
    extract: Extract

    @property
    def side(self) -> int:
        return (self.rating > reports.NEUTRAL) - (self.rating < reports.NEUTRAL)


_decode = msgspec.msgpack.Decoder(Extract).decode


def rated_by(connection: Connection, user: str) -> list[Rated]:
    """Newest first. Brings the stored extracts up to date on the way."""
    store.drop_stale_extracts(connection, user)
    rated = []
    for digest, rating, at, extract in store.ratings(connection, user):
        if extract is None and (report := reports.find(connection, user, digest)):
            extract = msgspec.msgpack.encode(Extract.of(report.message()))
            store.add_extract(connection, user, digest, extract)
        if extract:
            rated.append(Rated(digest, rating, at, _decode(extract)))
    return rated
