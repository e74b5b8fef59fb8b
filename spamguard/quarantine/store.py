"""The quarantine: each message once, and a copy of it for each recipient that it is held for.

A copy ends by release, by deletion, or by expiry after a digest has listed it. A release first claims
its copies, so that nothing else touches them while it talks to the mail server. Of a release or
a deletion a receipt is kept, to answer whoever asks for it again.
"""

import json
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import starmap
from typing import NamedTuple

import msgspec
from msgspec import Struct

from spamguard.batches import in_batches
from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Store
from spamguard.durations import DAY_SECONDS
from spamguard.envelope import Envelope
from spamguard.history import HistoryWriter
from spamguard.outcome import Outcome
from spamguard.settings import Settings
from spamguard.verdict import Verdict

_ONE_COPY = "message_id = ? AND recipient = ?"
_JOINED = "quarantined_copies JOIN quarantined_messages ON id = message_id"
_ORPHANED = "NOT EXISTS (SELECT 1 FROM quarantined_copies WHERE message_id = id)"

DELETING_SECONDS = 60  # For which a deletion claims its copies.


class Arrival(Struct, frozen=True):
    """How a message came, which is what it takes to send it on later."""

    sender: str
    path: str  # As in MAIL: the address in angle brackets, then any parameters.
    queue_id: str
    origin: dict[str, str]  # The client, as XFORWARD attributes.
    trace: str  # Our Received field.


class Addressee(Struct, frozen=True):
    recipient: str
    user: str
    path: str  # As in RCPT.
    verdict: Verdict


class Copy(Struct, frozen=True):
    id: str  # The message's.
    held_at: float
    size: int
    arrival: Arrival
    to: Addressee
    announced_at: float | None


class Disposal(StrEnum):
    RELEASED = "released"
    DELETED = "deleted"


class Receipt(NamedTuple):
    """What was done with a copy that is no longer held."""

    id: str
    recipient: str
    user: str
    disposal: Disposal


class CopyKey(NamedTuple):
    """Enough to sort a copy, and to fetch it."""

    held_at: float
    id: str
    recipient: str


class Census(NamedTuple):
    messages: int
    size: int
    copies: int
    unannounced: int
    untried_since: float | None  # The oldest for which no digest has been attempted.
    announced_since: float | None


class Quarantine:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, arrival: Arrival, addressees: Iterable[Addressee], text: bytes) -> str:
        """Returns the message's id, once it would survive a power cut."""
        message_id = secrets.token_hex(6)
        # The standard encoder, because an address that is not UTF-8 holds lone surrogates.
        message = (message_id, len(text), json.dumps(msgspec.to_builtins(arrival)), text)
        copies = [
            (
                message_id,
                to.recipient,
                to.user,
                to.path.encode(errors="surrogateescape"),
                msgspec.json.encode(to.verdict),
            )
            for to in addressees
        ]
        with writing(self._connection):
            self._connection.execute(
                "INSERT INTO quarantined_messages (id, size, arrival, text, held_at) VALUES (?, ?, ?, ?, ?)",
                (*message, time.time()),  # Under the lock, so that mail appears in the order of its times.
            )
            self._connection.executemany(
                "INSERT INTO quarantined_copies "
                "(message_id, recipient, user_name, path, verdict, claimed_until, digest_problem) "
                "VALUES (?, ?, ?, ?, ?, 0, '') ON CONFLICT DO NOTHING",  # RCPT may name an address twice.
                copies,
            )
        return message_id

    def copies(self, message_id: str | None = None, users: Sequence[str] | None = None) -> list[Copy]:
        """Oldest first."""
        whose, names = _whose(users)
        if message_id is None:
            return self._select(whose, *names)
        return self._select(f"id = ? AND {whose}", message_id, *names)

    def fetch(self, keys: Iterable[CopyKey]) -> list[Copy]:
        """Those that are still held."""
        return [copy for key in keys for copy in self._select(_ONE_COPY, key.id, key.recipient)]

    def unannounced(self) -> list[Copy]:
        return self._select("announced_at IS NULL")

    def text(self, message_id: str) -> bytes | None:
        query = "SELECT text FROM quarantined_messages WHERE id = ?"
        row = self._connection.execute(query, (message_id,)).fetchone()
        return bytes(row[0]) if row else None

    def claim(self, copies: Iterable[Copy], seconds: float) -> list[Copy]:
        """Those that are still there and nobody else's. The claim lapses, in case its holder dies."""
        now = time.time()
        update = f"UPDATE quarantined_copies SET claimed_until = ? WHERE claimed_until < ? AND {_ONE_COPY}"
        with writing(self._connection):
            return [
                copy
                for copy in copies
                if self._connection.execute(update, (now + seconds, now, *_key(copy))).rowcount
            ]

    def unclaim(self, copies: Iterable[Copy]) -> None:
        self._set("claimed_until", 0, copies)

    def remove(self, copies: Sequence[Copy], disposal: Disposal | None = None) -> None:
        with writing(self._connection):
            if disposal:
                self._connection.executemany(
                    "INSERT INTO quarantine_receipts VALUES (?, ?, ?, ?, ?) "
                    "ON CONFLICT (message_id, recipient) DO UPDATE "
                    "SET disposal = excluded.disposal, at = excluded.at",
                    [(*_key(copy), copy.to.user, disposal.value, time.time()) for copy in copies],
                )
            self._connection.executemany(
                f"DELETE FROM quarantined_copies WHERE {_ONE_COPY}", map(_key, copies)
            )
            self._connection.executemany(
                f"DELETE FROM quarantined_messages WHERE id = ? AND {_ORPHANED}",
                {(copy.id,) for copy in copies},
            )

    def receipts(self, message_id: str) -> list[Receipt]:
        rows = self._connection.execute(
            "SELECT recipient, user_name, disposal FROM quarantine_receipts AS receipt WHERE message_id = ? "
            "AND NOT EXISTS (SELECT 1 FROM quarantined_copies "  # A restore may have brought it back.
            "WHERE message_id = receipt.message_id AND recipient = receipt.recipient) ORDER BY recipient",
            (message_id,),
        )
        return [Receipt(message_id, recipient, user, Disposal(how)) for recipient, user, how in rows]

    def receipt_for(self, copy: Copy) -> Receipt | None:
        return next((one for one in self.receipts(copy.id) if one.recipient == copy.to.recipient), None)

    def note_announced(self, copies: Iterable[Copy]) -> None:
        self._set("announced_at", time.time(), copies)

    def note_digest_problem(self, copies: Iterable[Copy], problem: str) -> None:
        self._set("digest_problem", problem, copies)

    def digest_problems(self) -> list[tuple[str, int]]:
        """Why digests could not be sent, and for how many copies. The few commonest reasons."""
        return self._connection.execute(
            "SELECT digest_problem, count(*) FROM quarantined_copies "
            "WHERE announced_at IS NULL AND digest_problem <> '' GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
        ).fetchall()

    def past_their_time(self, keep_days: float) -> list[Copy]:
        before = expiry_time(self._connection) - keep_days * DAY_SECONDS
        return self._select("announced_at < ? AND claimed_until < ?", before, time.time())

    def census(self) -> Census:
        messages = self._connection.execute(
            "SELECT count(*), coalesce(sum(size), 0) FROM quarantined_messages"
        )
        copies = self._connection.execute(
            "SELECT count(*), count(*) - count(announced_at), "
            "min(CASE WHEN announced_at IS NULL AND digest_problem = '' THEN held_at END), "
            f"min(announced_at) FROM {_JOINED}"
        )
        return Census(*messages.fetchone(), *copies.fetchone())

    def _set(self, column: str, value: float | str, copies: Iterable[Copy]) -> None:
        with writing(self._connection):
            self._connection.executemany(
                f"UPDATE quarantined_copies SET {column} = ? WHERE {_ONE_COPY}",
                [(value, *_key(copy)) for copy in copies],
            )

    def _select(self, condition: str, *values: float | str) -> list[Copy]:
        rows = self._connection.execute(
            "SELECT id, held_at, size, arrival, recipient, user_name, path, verdict, announced_at "
            f"FROM {_JOINED} WHERE {condition} ORDER BY held_at, id, recipient",
            values,
        )
        return [
            Copy(
                message_id,
                held_at,
                size,
                msgspec.convert(json.loads(arrival), Arrival),
                Addressee(
                    recipient,
                    user,
                    path.decode(errors="surrogateescape"),
                    msgspec.json.decode(verdict, type=Verdict),
                ),
                announced_at,
            )
            for message_id, held_at, size, arrival, recipient, user, path, verdict, announced_at in rows
        ]


def _whose(users: Sequence[str] | None) -> tuple[str, list[str]]:
    """A condition on copies, and its values. None is everybody."""
    if users is None:
        return "TRUE", []
    return f"user_name IN ({', '.join('?' * len(users))})", [*users]


def _key(copy: Copy) -> tuple[str, str]:
    return copy.id, copy.to.recipient


def _upkeep(connection: Connection, settings: Settings) -> str:
    from spamguard.quarantine import passes

    passes.expire(connection)
    before = expiry_time(connection) - settings.quarantine.keep_days * DAY_SECONDS
    connection.execute("DELETE FROM quarantine_receipts WHERE at < ?", (before,))
    return f"{_expire(connection, settings):,} expired"


def _erase(connection: Connection, user: str) -> dict[str, int]:
    """Mail that is still held goes only if `user erase` is told so."""
    connection.execute("DELETE FROM quarantine_receipts WHERE user_name = ?", (user,))
    return {}


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE quarantined_messages (
                id TEXT PRIMARY KEY, held_at REAL NOT NULL, size INTEGER NOT NULL, arrival TEXT NOT NULL,
                text BLOB NOT NULL
            )""",
            """CREATE TABLE quarantined_copies (
                message_id TEXT NOT NULL, recipient TEXT NOT NULL, user_name TEXT NOT NULL,
                path BLOB NOT NULL, verdict BLOB NOT NULL, claimed_until REAL NOT NULL,
                digest_problem TEXT NOT NULL, announced_at REAL, PRIMARY KEY (message_id, recipient)
            )""",
            "CREATE INDEX idx_quarantined_copies_user_name ON quarantined_copies (user_name)",
            "CREATE TABLE passes (secret BLOB PRIMARY KEY, expires_at REAL)",
        ],
        2: ["CREATE INDEX idx_quarantined_messages_held_at_id ON quarantined_messages (held_at, id)"],
        9: [
            """CREATE TABLE quarantine_receipts (
                message_id TEXT NOT NULL, recipient TEXT NOT NULL, user_name TEXT NOT NULL,
                disposal TEXT NOT NULL, at REAL NOT NULL, PRIMARY KEY (message_id, recipient)
            )"""
        ],
    },
    upkeep={"Quarantine": _upkeep},
    erase=_erase,
    merged=["quarantined_messages", "quarantined_copies"],  # So that no mail is lost.
    transient=["passes", "quarantine_receipts"],
)


def record(connection: Connection, settings: Settings, copies: Iterable[Copy], outcome: str) -> None:
    """Tells the history how these copies ended: released, deleted or expired."""
    rows = []
    for copy in copies:
        arrival, said = copy.arrival, f"{copy.id} {outcome}"
        client = arrival.origin.get("ADDR", "")
        envelope = Envelope(arrival.sender, (copy.to.recipient,), client, queue_id=arrival.queue_id)
        verdicts, now = [copy.to.verdict], time.time()
        rows.append(Outcome("quarantine", envelope, copy.size, verdicts, said, now, kept_at=copy.held_at))
    HistoryWriter()(connection, settings, rows)


def delete(connection: Connection, settings: Settings, copies: Iterable[Copy]) -> list[Copy]:
    """Returns those that were deleted: a copy that is being released is left alone."""
    quarantine, deleted = Quarantine(connection), []
    for batch in in_batches(copies):  # So that arriving mail never waits long.
        quarantine.remove(claimed := quarantine.claim(batch, DELETING_SECONDS), Disposal.DELETED)
        record(connection, settings, claimed, "deleted")
        deleted += claimed
    return deleted


def _expire(connection: Connection, settings: Settings) -> int:
    """Returns how many copies were past their time."""
    quarantine = Quarantine(connection)
    due = quarantine.past_their_time(settings.quarantine.keep_days)
    for batch in in_batches(due):
        for copy in batch:
            quarantine.remove([copy])  # One at a time, so that arriving mail never waits long.
        record(connection, settings, batch, "expired")
    return len(due)


@dataclass(frozen=True)
class QuarantineView:
    """What is held for one user, under any of these names, or with None for everybody, page by page."""

    connection: Connection
    names: Sequence[str] | None

    def count(self) -> int:
        whose, values = _whose(self.names)
        query = f"SELECT count(*) FROM quarantined_copies WHERE {whose}"
        return int(self.connection.execute(query, values).fetchone()[0])

    def receipts(self, message_id: str) -> list[Receipt]:
        receipts = Quarantine(self.connection).receipts(message_id)
        return [one for one in receipts if self.names is None or one.user in self.names]

    def copies(self, message_id: str | None = None) -> list[Copy]:
        return Quarantine(self.connection).copies(message_id, self.names)

    def newest(self, limit: int, skipped: int) -> list[Copy]:
        whose, names = _whose(self.names)
        # CROSS JOIN makes SQLite begin with the newest messages, instead of sorting everybody's copies.
        join = "CROSS JOIN" if self.names is None else ","
        rows = self.connection.execute(
            f"SELECT held_at, id, recipient FROM quarantined_messages {join} quarantined_copies "
            f"WHERE id = message_id AND {whose} "
            "ORDER BY held_at DESC, id DESC, recipient LIMIT ? OFFSET ?",
            [*names, limit, skipped],
        ).fetchall()
        return Quarantine(self.connection).fetch(starmap(CopyKey, rows))

    def stored(self) -> Iterator[tuple[CopyKey, str, bytes]]:
        """Each copy with the JSON of its arrival and of its verdict, in no order."""
        whose, names = _whose(self.names)
        query = f"SELECT held_at, id, recipient, arrival, verdict FROM {_JOINED} WHERE {whose}"
        for held_at, message_id, recipient, arrival, verdict in self.connection.stream(query, names):
            yield CopyKey(held_at, message_id, recipient), arrival, verdict
