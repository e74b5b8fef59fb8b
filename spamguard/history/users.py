"""One user's part of the history: to show it to them, or to take it out and leave other recipients' parts."""

import time
from collections.abc import Iterator

import msgspec

from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.history import spans
from spamguard.history.entries import PAUSE_SECONDS, Entry, key, unpack
from spamguard.settings.users import Users

ROWS_PER_ERASURE = 100  # Each may take a block of the index with it.


def of_user(connection: Connection, users: Users, user: str) -> Iterator[Entry]:
    """The mail that came for this user, without its other recipients."""
    for row_id in _ids(connection, users, user):
        for _, entry in _row(connection, row_id):
            entry.recipients = [to for to in entry.recipients if users.of(to.address) == user]
            if entry.recipients:
                yield entry


def erase(connection: Connection, users: Users, user: str) -> int:
    """In small transactions, so that mail can still be recorded. Returns the number of messages."""
    ids = _ids(connection, users, user)
    for start in range(0, len(ids), ROWS_PER_ERASURE):
        part = ids[start : start + ROWS_PER_ERASURE]
        with writing(connection):
            for row_id in part:
                _take_out(connection, users, user, row_id)
            spans.forget(connection, part)
        time.sleep(PAUSE_SECONDS)
    return len(ids)


def _take_out(connection: Connection, users: Users, user: str, row_id: int) -> None:
    for keys, entry in _row(connection, row_id):
        entry.recipients = [to for to in entry.recipients if users.of(to.address) != user]
        if not entry.recipients:
            connection.execute("DELETE FROM history WHERE id = ?", (row_id,))
            continue
        own = tuple(bytes(key(f"{name}\t")) for name in users.names(user))
        others = b"\n".join(line for line in keys.split(b"\n") if not line.startswith(own))
        connection.execute(
            "UPDATE history SET recipients = ?, entry = ? WHERE id = ?",
            (others, msgspec.msgpack.encode(entry), row_id),
        )


def _ids(connection: Connection, users: Users, user: str) -> list[int]:
    query = "SELECT id FROM history WHERE instr(recipients, ?) > 0"
    sought = [key(f"\n{name}\t") for name in users.names(user)]
    return sorted({row_id for text in sought for (row_id,) in connection.execute(query, (text,))})


def _row(connection: Connection, row_id: int) -> list[tuple[bytes, Entry]]:
    """Its recipients' keys and its entry. Nothing if it has expired meanwhile."""
    rows = connection.execute("SELECT recipients, entry FROM history WHERE id = ?", (row_id,))
    return [(keys, unpack(packed)) for keys, packed in rows]
