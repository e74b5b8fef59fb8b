"""One user's part of the history: what they may see of an entry, and its export and erasure."""

import time
from collections.abc import Iterator

from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.history import PAUSE_SECONDS
from spamguard.history.entries import HistoryEntry, Recipient, unpack
from spamguard.history.rows import StoredEntry, key, rewrite, users_in
from spamguard.settings.users import Users

ROWS_PER_ERASURE = 100  # Each may take a block of the index with it.

_ROW = "SELECT recipients, entry FROM history WHERE id = ?"


def shown_to(user: str, users: Users, recipient_keys: bytes, entry: HistoryEntry) -> HistoryEntry | None:
    """None if it was not for them. Without a user it is the postmaster who asks, and sees all."""
    if user:
        everybody = zip(users_in(recipient_keys, entry), entry.recipients, strict=True)
        own = [to for name, to in everybody if was_for(user, users, name, to)]
        if len(own) < len(entry.recipients):
            entry.recipients, entry.outcome = own, ""  # It may tell of the others, and quote their addresses.
    return entry if entry.recipients else None


def was_for(user: str, users: Users, filed_under: str, to: Recipient) -> bool:
    """Mail stays whose it was when it came, though its address may lead to somebody else today."""
    today = users.of(to.address)
    if key(today).decode() == filed_under:
        return today == user  # The keys fold straße and strasse, who are two users.
    return any(key(name).decode() == filed_under for name in users.names(user))


def export(connection: Connection, users: Users, user: str) -> Iterator[HistoryEntry]:
    """The mail that came for this user, without its other recipients."""
    for row_id in _ids(connection, users, user):
        for keys, packed in connection.execute(_ROW, (row_id,)).fetchall():
            if entry := shown_to(user, users, keys, unpack(packed)):
                yield entry


def erase(connection: Connection, users: Users, user: str) -> int:
    """In small transactions, so that mail can still be recorded. Returns the number of messages."""
    ids = _ids(connection, users, user)
    for start in range(0, len(ids), ROWS_PER_ERASURE):
        with writing(connection):
            for row_id in ids[start : start + ROWS_PER_ERASURE]:
                _take_out(connection, users, user, row_id)
        time.sleep(PAUSE_SECONDS)
    return len(ids)


def _take_out(connection: Connection, users: Users, user: str, row_id: int) -> None:
    rows = connection.execute(_ROW, (row_id,))
    for keys, packed in rows.fetchall():  # None if it has expired meanwhile.
        entry = unpack(packed)
        others = []
        for name, to in zip(users_in(keys, entry), entry.recipients, strict=True):
            if was_for(user, users, name, to):
                entry.outcome = entry.outcome.replace(to.address, "...")  # A refusal may quote it.
            else:
                others.append((name, to))
        entry.recipients = [to for _, to in others]
        rewrite(connection, [StoredEntry(row_id, entry, [name for name, _ in others])])


def _ids(connection: Connection, users: Users, user: str) -> list[int]:
    query = "SELECT id FROM history WHERE instr(recipients, ?) > 0"
    sought = [key(f"\n{name}\t") for name in users.names(user)]
    return sorted({row_id for text in sought for (row_id,) in connection.execute(query, (text,))})
