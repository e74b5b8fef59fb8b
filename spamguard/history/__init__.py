"""The history: an entry for each message that a server has finished with.

Writing:   backlog, entries (and their expiry); index, which later sums up the full spans, by counts.
Reading:   search, tallies (figures over time).
One user:  users (export and erasure).
"""

from spamguard.db.connection import Connection
from spamguard.db.store import Store
from spamguard.history.entries import (
    MAX_FIELD_CHARACTERS,
    Entry,
    HistoryWriter,
    Recipient,
    expire,
    expire_some,
)
from spamguard.settings import Settings

__all__ = ["MAX_FIELD_CHARACTERS", "STORE", "Entry", "HistoryWriter", "Recipient", "expire", "expire_some"]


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
