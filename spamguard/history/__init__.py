"""The history: an entry for each message that a server has finished with, with no body and no links.

`entries` says what is kept, `rows` how, and `news` keeps it up to date. An index on each key would cost every
message more than all the rest of recording does, so `index` sums the rows up later, for `search` and for
`tallies`. What expires is left in `totals`. The daemon writes through `backlog`.
"""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache

from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Store
from spamguard.durations import DAY_SECONDS
from spamguard.history import news, spans, totals
from spamguard.history.entries import HistoryEntry, entry_of, unpack
from spamguard.history.rows import COLUMNS, login_word, row_of, users_in
from spamguard.outcome import Outcome
from spamguard.settings import Settings
from spamguard.settings.users import Users

MAX_CACHED_RECIPIENTS = 16_384
# Python gives up the GIL for each statement, and must then wait to get it back from the mail.
ROWS_PER_INSERT = 64
ROWS_PER_EXPIRY = 500  # A few milliseconds of the write lock.
PAUSE_SECONDS = 0.01  # SQLite has no queue for writers: they need a gap to get in.

_INSERT = f"INSERT INTO history ({', '.join(COLUMNS)}) VALUES "
_PLACES = f"({', '.join('?' * len(COLUMNS))})"


class HistoryWriter:
    """Adds a batch to the history, in the caller's `writing` or else its own: ids must commit in order."""

    def __init__(self) -> None:
        self._aliases: dict[str, str] | None = None

    def __call__(self, connection: Connection, settings: Settings, batch: Sequence[Outcome]) -> None:
        if not settings.history.keep_days:
            return
        if settings.aliases is not self._aliases:
            self._aliases = settings.aliases
            users = Users(settings.aliases)
            self._user_of, self._of_login = map(lru_cache(MAX_CACHED_RECIPIENTS), (users.of, users.of_login))
        with nullcontext() if connection.in_transaction else writing(connection):
            self._insert(connection, batch)

    def _insert(self, connection: Connection, batch: Sequence[Outcome]) -> None:
        of_kept_copies: list[HistoryEntry] = []
        for start in range(0, len(batch), ROWS_PER_INSERT):
            part = batch[start : start + ROWS_PER_INSERT]
            values: list[object] = []
            for outcome in part:
                entry = entry_of(outcome)
                login = f"{login_word(self._of_login(entry.login))} " if entry.login else ""
                values += row_of(entry, map(self._user_of, outcome.envelope.recipients or ("",)), login)
                if outcome.quarantine_id or outcome.spooled or outcome.kept_at:
                    of_kept_copies.append(entry)
            connection.execute(_INSERT + ",".join([_PLACES] * len(part)), values)
        if of_kept_copies:
            news.join(connection, of_kept_copies)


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
        rows = connection.take(
            "history", "id, recipients, entry", f"id IN ({due})", (before, ROWS_PER_EXPIRY)
        )
        if days:
            totals.add(connection, [(one := unpack(packed), users_in(keys, one)) for _, keys, packed in rows])
        else:
            totals.clear(connection)
        spans.forget(connection, [row_id for row_id, _, _ in rows])
    return len(rows)


def _upkeep(connection: Connection, settings: Settings) -> str:
    from spamguard.history.index import catch_up

    expired = expire(connection, settings)
    if settings.history.keep_days:
        totals.expire(connection)
    else:
        totals.clear(connection)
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
        10: [
            """CREATE TABLE daily_totals (
                day TEXT NOT NULL, user_name BLOB NOT NULL, accept INTEGER NOT NULL, tag INTEGER NOT NULL,
                quarantine INTEGER NOT NULL, reject INTEGER NOT NULL, defer INTEGER NOT NULL,
                undelivered INTEGER NOT NULL, spam INTEGER NOT NULL, PRIMARY KEY (day, user_name)
            )""",
            "DELETE FROM history_tallies",  # They counted verdicts. The index makes them anew.
            "DELETE FROM history_keys",
            news.upgrade,
        ],
    },
    upkeep={"History": _upkeep},
    export=totals.export,
    erase=totals.erase,
)
