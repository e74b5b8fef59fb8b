"""An entry as a row of the table: itself, and a few short keys in folded case, which `search` scans.

The key of the recipients has a line for each, in order. It holds their user and a tab; then the address and a
space, if that is spelled otherwise; the state and "=", if it is not the verdict's usual one; and the verdict.
The key of the senders has the name in From and a tab, the envelope's sender, and the address in From.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from spamguard.db.connection import Connection
from spamguard.history import spans
from spamguard.history.entries import USUAL_STATES, HistoryEntry, State
from spamguard.outcome import LATER_NEWS

MAX_FIELD_CHARACTERS = 998  # The longest line of a header (RFC 5322 section 2.1.1).
MAX_LISTED = 1000  # Recipients of a message, and findings or events of a recipient.

COLUMNS = ("at", "recipients", "senders", "subject", "queue_ids", "message_id", "entry")
NEWS_WORD = " news= "  # Among the queue ids of a row that is no arrival.

_LINE_ENDS = {
    action: {state: f"{action}\n" if state is usual else f"{state}={action}\n" for state in State}
    for action, usual in USUAL_STATES.items()
}
_LINK = re.compile(r"://\S+")
_encode = msgspec.msgpack.Encoder().encode


class StoredEntry(NamedTuple):
    id: int
    entry: HistoryEntry
    users: list[str]  # Of its recipients, in order.


def key(text: str) -> bytearray:
    """Bytes, since PostgreSQL's text holds no NUL; and sqlite3 binds a bytearray faster than bytes."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return bytearray(text.casefold(), "utf-8", "replace")


def login_word(user: str) -> str:
    """It stands among a row's queue ids, none of which has an equals sign."""
    return "login=" + user.replace(" ", "=")


def row_of(entry: HistoryEntry, users: Iterable[str], other_ids: str = "") -> tuple[object, ...]:
    """`users` are those of its recipients, and `other_ids` further words to find it by."""
    try:
        packed = _encode(entry)
        # Nearly every entry is so short as a whole that none of its fields needs a look.
        is_fit = len(packed) <= MAX_FIELD_CHARACTERS and packed.find(b"://") < 0
    except UnicodeEncodeError:
        is_fit = False
    if not is_fit:
        entry = _made_fit(entry)
        packed = _encode(entry)
    recipients, said = "\n", entry.outcome
    for user, to in zip(users, entry.recipients, strict=False):
        names = f"{user}\t" if to.address == user else f"{user[:MAX_FIELD_CHARACTERS]}\t{to.address} "
        recipients += names.replace("\n", " ") + _LINE_ENDS[to.action][to.state]
        if to.copy_id:
            said += " ".join(["", to.copy_id, *(event.reply for event in to.events)])
    news = NEWS_WORD if entry.server in LATER_NEWS else " "
    return (
        entry.at,
        key(recipients),
        senders_key(entry),
        key(entry.subject),
        # The next hop's id is some word of its reply: "queued as ID", "id=ID" or "ID Message accepted".
        key(f" {entry.queue_id} {said.replace('=', ' ')}{news}{other_ids}"),
        key(entry.message_id.strip("<> ")),
        bytearray(packed),
    )


def senders_key(entry: HistoryEntry) -> bytearray:
    """From is `Name <address>` or `address (Name)`. A name that looks like an address stays a name."""
    name, _, rest = entry.author.rpartition("<")
    address, _, comment = rest.partition(">")[0].partition("(")
    name = (name or comment).replace("\n", " ").strip(' ")')
    return key(f"\n{name}\t\n{entry.sender or '<>'}\n{address.strip()}\n")


def filed_users(recipient_keys: bytes) -> list[str]:
    return [line.partition("\t")[0] for line in recipient_keys.decode().split("\n")[1:-1]]


def users_in(recipient_keys: bytes, entry: HistoryEntry) -> list[str]:
    """Whose mail it was for each recipient, by the aliases of the time, and in folded case."""
    users = filed_users(recipient_keys)
    if len(users) == len(entry.recipients):
        return users
    return [key(to.address).decode() for to in entry.recipients]  # An old row, with a line end in an address.


def rewrite(connection: Connection, changed: Sequence[StoredEntry]) -> None:
    """One that has no recipient left is removed. In a transaction."""
    changes = "recipients = ?, senders = ?, queue_ids = ?, entry = ?"
    updates = []
    for row_id, entry, users in changed:
        if entry.recipients:
            _, recipients, senders, _, ids, _, packed = row_of(
                entry, users, _login_in(connection, row_id, entry)
            )
            updates.append((recipients, senders, ids, packed, row_id))
    connection.executemany(f"UPDATE history SET {changes} WHERE id = ?", updates)
    emptied = [(row_id,) for row_id, entry, _ in changed if not entry.recipients]
    connection.executemany("DELETE FROM history WHERE id = ?", emptied)
    spans.forget(connection, [row_id for row_id, _, _ in changed])


def _login_in(connection: Connection, row_id: int, entry: HistoryEntry) -> str:
    """Its word as it was stored, since the aliases may have changed."""
    if not entry.login:
        return ""
    (ids,) = connection.execute("SELECT queue_ids FROM history WHERE id = ?", (row_id,)).fetchone()
    return "".join(f"{word} " for word in ids.decode().split(" ") if word.startswith(login_word("")))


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
