"""The history: a row for each message that a server has finished with, with no body and no links.

A row is the entry as it is shown, and a few short keys in folded case, which `search` scans. An index on each
key would cost every message more than all the rest of recording does, so `index` sums the rows up later, for
`search` and for `tallies`. The daemon writes through `backlog`.
"""

import math
import re
import time
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache

import msgspec
from msgspec import Struct

from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Store
from spamguard.durations import DAY_SECONDS
from spamguard.history import spans
from spamguard.outcome import LATER_NEWS, Outcome
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.verdict import Action, Finding, Summary, Tier

MAX_FIELD_CHARACTERS = 998  # The longest line of a header (RFC 5322 section 2.1.1).
MAX_LISTED = 1000  # Recipients of a message, and findings of a recipient.
MAX_CACHED_RECIPIENTS = 16_384
# Python gives up the GIL for each statement, and must then wait to get it back from the mail.
ROWS_PER_INSERT = 64
ROWS_PER_EXPIRY = 2000  # A few milliseconds of the write lock.
PAUSE_SECONDS = 0.01  # SQLite has no queue for writers: they need a gap to get in.

_COLUMNS = ("at", "recipients", "senders", "subject", "queue_ids", "message_id", "entry")
_INSERT = f"INSERT INTO history ({', '.join(_COLUMNS)}) VALUES "
_PLACES = f"({', '.join('?' * len(_COLUMNS))})"
_NO_SUMMARY = Summary()
_LINK = re.compile(r"://\S+")
_encode = msgspec.msgpack.Encoder().encode


class Recipient(Struct, array_like=True, gc=False):
    address: str
    action: Action | None = None  # None if the message got no verdict.
    score: float | None = None
    threshold: float | None = None
    decided_by: Tier | None = None
    unscanned: str = ""
    findings: tuple[Finding, ...] = ()


class HistoryEntry(Struct, array_like=True, gc=False):
    """Kept without the names of its fields, so a new one goes last and has a default."""

    at: float
    server: str
    client: str
    login: str
    sender: str
    queue_id: str
    size: int
    outcome: str
    author: str
    subject: str
    message_id: str
    model: str
    recipients: list[Recipient]

    @property
    def is_arrival(self) -> bool:
        """Rather than later word of a quarantined or spooled copy, which repeats its verdict."""
        return self.server not in LATER_NEWS


unpack = msgspec.msgpack.Decoder(HistoryEntry).decode


class HistoryWriter:
    """Adds a batch to the history, in the caller's `writing` or else its own: ids must commit in order."""

    def __init__(self) -> None:
        self._aliases: dict[str, str] | None = None

    def __call__(self, connection: Connection, settings: Settings, batch: Sequence[Outcome]) -> None:
        if not settings.history.keep_days:
            return
        if settings.aliases is not self._aliases:
            self._aliases = settings.aliases
            self._user_of = lru_cache(MAX_CACHED_RECIPIENTS)(Users(settings.aliases).of)
        with nullcontext() if connection.in_transaction else writing(connection):
            for start in range(0, len(batch), ROWS_PER_INSERT):
                part = batch[start : start + ROWS_PER_INSERT]
                values: list[object] = []
                for outcome in part:
                    values += _row(_entry(outcome), self._user_of)
                connection.execute(_INSERT + ",".join([_PLACES] * len(part)), values)


def key(text: str) -> bytearray:
    """Bytes, since PostgreSQL's text holds no NUL; and sqlite3 binds a bytearray faster than bytes."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return bytearray(text.casefold(), "utf-8", "replace")


def login_word(user: str) -> str:
    """It stands among a row's queue ids, none of which has an equals sign."""
    return "login=" + user.replace(" ", "=")


def expire(connection: Connection, settings: Settings) -> int:
    """Remove all that is older than `history.keep_days`. Returns the number of messages."""
    total = 0
    while removed := expire_some(connection, settings):
        total += removed
        time.sleep(PAUSE_SECONDS)
    return total


def expire_some(connection: Connection, settings: Settings) -> int:
    """One small transaction, or only a read if nothing is due."""
    days = settings.history.keep_days
    before = expiry_time(connection) - days * DAY_SECONDS if days else math.inf
    due = "SELECT id FROM history WHERE at < ? ORDER BY at, id LIMIT ?"
    if not connection.execute(due, (before, 1)).fetchall():
        return 0
    with writing(connection):
        removed = connection.take("history", "id", f"id IN ({due})", (before, ROWS_PER_EXPIRY))
        ids = [row_id for (row_id,) in removed]
        spans.forget(connection, ids)
    return len(ids)


def _entry(outcome: Outcome) -> HistoryEntry:
    envelope, verdicts = outcome.envelope, outcome.verdicts
    addresses = envelope.recipients or ("",)
    if verdicts:
        summary = verdicts[0].summary
        recipients = [
            Recipient(address, v.action, v.score, v.threshold, v.decided_by, v.unscanned, v.findings)
            for address, v in zip(addresses, verdicts, strict=False)
        ]
        for place, departure in outcome.departures.items():
            recipients[place].action = departure.action
            recipients[place].findings += (departure,)
    else:
        summary, recipients = _NO_SUMMARY, [Recipient(address) for address in addresses]
    return HistoryEntry(
        outcome.at,
        outcome.server,
        envelope.client_address,
        envelope.login,
        envelope.sender,
        envelope.queue_id,
        outcome.size,
        outcome.result,
        summary.author,
        summary.subject,
        summary.message_id,
        summary.model,
        recipients,
    )


def _row(entry: HistoryEntry, user_of: Callable[[str], str]) -> tuple[object, ...]:
    try:
        packed = _encode(entry)
        # Nearly every entry is so short as a whole that none of its fields needs a look.
        is_fit = len(packed) <= MAX_FIELD_CHARACTERS and packed.find(b"://") < 0
    except UnicodeEncodeError:
        is_fit = False
    if not is_fit:
        entry = _made_fit(entry)
        packed = _encode(entry)
    recipients = "\n"
    for recipient in entry.recipients:
        recipients += f"{user_of(recipient.address)}\t{recipient.action!s}\n"
    login = f"{login_word(user_of(entry.login))} " if entry.login else ""
    return (
        entry.at,
        key(recipients),
        key(f"\n{entry.sender or '<>'}\n{_address_in(entry.author)}\n"),
        key(entry.subject),
        # The next hop's id is some word of its reply: "queued as ID", "id=ID" or "ID Message accepted".
        key(f" {entry.queue_id} {entry.outcome.replace('=', ' ')} {login}"),
        key(entry.message_id.strip("<> ")),
        bytearray(packed),
    )


def _address_in(author: str) -> str:
    """Of `Name <address>` or `address (Name)`. A name that looks like an address is passed over."""
    return author.rpartition("<")[2].partition(">")[0].partition("(")[0].strip()


def _made_fit(entry: HistoryEntry) -> HistoryEntry:
    """With every field in bounds, no lone surrogate, and no link that a finding quoted."""
    for recipient in entry.recipients:
        recipient.findings = tuple(
            msgspec.structs.replace(finding, reason=_LINK.sub("://...", finding.reason))
            for finding in recipient.findings
        )
    return msgspec.convert(_clipped(msgspec.to_builtins(entry)), HistoryEntry)


def _clipped(value: object) -> object:
    if isinstance(value, str):
        return value[:MAX_FIELD_CHARACTERS].encode(errors="replace").decode()
    if isinstance(value, list | tuple):
        return [_clipped(item) for item in value[:MAX_LISTED]]
    if isinstance(value, dict):
        return {name: _clipped(item) for name, item in value.items()}
    return value


def _upkeep(connection: Connection, settings: Settings) -> str:
    from spamguard.history.index import catch_up

    expired = expire(connection, settings)
    catch_up(connection)
    return f"{expired:,} expired"


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE history (
                id INTEGER PRIMARY KEY, at REAL NOT NULL, recipients BLOB NOT NULL, senders BLOB NOT NULL,
                subject BLOB NOT NULL, queue_ids BLOB NOT NULL, message_id BLOB NOT NULL,
                entry BLOB NOT NULL
            )""",
            "CREATE INDEX idx_history_at ON history (at)",
        ],
        2: [
            """CREATE TABLE history_keys (
                start_id INTEGER PRIMARY KEY, stop_id INTEGER NOT NULL, earliest REAL NOT NULL,
                latest REAL NOT NULL, recipients BLOB NOT NULL, subject BLOB NOT NULL,
                senders BLOB NOT NULL, queue_ids BLOB NOT NULL, message_id BLOB NOT NULL
            )""",
            """CREATE TABLE history_tallies (
                start_id INTEGER NOT NULL, stop_id INTEGER NOT NULL, earliest REAL NOT NULL,
                latest REAL NOT NULL, quarters BLOB NOT NULL, scores BLOB NOT NULL, findings BLOB NOT NULL,
                senders BLOB NOT NULL, users BLOB NOT NULL, PRIMARY KEY (start_id, stop_id)
            )""",
        ],
    },
    upkeep={"History": _upkeep},
)
