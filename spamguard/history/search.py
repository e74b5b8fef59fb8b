"""Searching the history, and erasing one user's part of it.

A search goes from the newest block back. One whose keys rule a match out is passed over.
"""

import math
import time
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.history import PAUSE_SECONDS, HistoryEntry, key, login_word, spans, unpack
from spamguard.settings.users import Users, domain_spellings
from spamguard.verdict import Action

PAGE_SECONDS = 0.25  # Then a page shows what there is so far, and offers to go on.

Condition = tuple[str, list[object]]  # SQL, and the values for its places.

ROWS_PER_ERASURE = 100  # Each may take a block of the index with it.


class HistoryQuery(Struct, frozen=True):
    """A message must match all that is given."""

    sender: str = ""  # An address or a domain, of the envelope or of From. "<>" is a bounce's.
    recipient: str = ""  # An address, a login or a domain.
    subject: str = ""
    queue_id: str = ""
    message_id: str = ""
    login: str = ""  # With which it was sent.
    action: Action | None = None  # That recipient's or user's, if one is given.
    since: float = -math.inf
    until: float = math.inf
    # As `Users.of` names them. Only their mail is found, and without its other recipients.
    # `recipient` then counts for nothing, as it would tell them who those were.
    user: str = ""


class Match(Struct, frozen=True):
    id: int
    entry: HistoryEntry


class Matches(Struct, frozen=True):
    found: list[Match]  # The last to be recorded comes first.
    older: int | None = None  # The `before` of the next page, if there is one.
    is_cut_short: bool = False  # Time ran out, so the next page may turn out to be empty.


def search(
    connection: Connection,
    users: Users,
    query: HistoryQuery,
    limit: int,
    before: int | None = None,
    seconds: float = PAGE_SECONDS,
) -> Matches:
    """The last `limit` matches with an id below `before`."""
    deadline = time.monotonic() + seconds
    ids = spans.ids_in_use(connection)
    if before is not None:
        ids = spans.overlap(ids, range(before))
    of_block, (of_row, values) = _conditions(query, users)
    select = f"SELECT id, entry FROM history WHERE id >= ? AND id < ? AND {of_row} ORDER BY id"
    found: list[Match] = []
    for block, may_match in _blocks(connection, ids, of_block):
        rows = connection.execute(select, [block.start, block.stop, *values]).fetchall() if may_match else []
        for row_id, packed in reversed(rows):
            if entry := _shown_to(query.user, users, unpack(packed)):
                if len(found) == limit:
                    return Matches(found, row_id + 1)
                found.append(Match(row_id, entry))
        if time.monotonic() > deadline and block.start > ids.start:
            return Matches(found, block.start, is_cut_short=True)
    return Matches(found)


def by_id(connection: Connection, users: Users, row_id: int, user: str = "") -> HistoryEntry | None:
    """`user` is as in a query."""
    if row_id in spans.ids_in_use(connection):  # A number out of a URL may be too large to bind.
        for (packed,) in connection.execute("SELECT entry FROM history WHERE id = ?", (row_id,)).fetchall():
            return _shown_to(user, users, unpack(packed))
    return None


def recent_verdicts(connection: Connection, users: Users, user: str, limit: int) -> list[Match]:
    """Of a user's last `limit` entries, those in which a message arrived and was judged."""
    page = search(connection, users, HistoryQuery(user=user), limit)
    return [found for found in page.found if found.entry.is_arrival and found.entry.recipients[0].action]


def _shown_to(user: str, users: Users, entry: HistoryEntry) -> HistoryEntry | None:
    """The keys do not settle whose mail it is: they fold straße and strasse, who are two users."""
    if user:
        entry.recipients = [to for to in entry.recipients if users.of(to.address) == user]
    return entry if entry.recipients else None


def _blocks(connection: Connection, ids: range, condition: Condition) -> Iterator[tuple[range, bool]]:
    """The ids a block at a time, the newest first, and whether it may hold a match."""
    test, values = condition
    select = f"SELECT start_id FROM history_keys WHERE start_id >= ? AND start_id < ? AND NOT ({test})"
    for volume in spans.covering(ids, spans.VOLUME_ROWS):
        ruled_out = {start for (start,) in connection.execute(select, [volume.start, volume.stop, *values])}
        for block in spans.covering(spans.overlap(volume, ids), spans.BLOCK_ROWS):
            yield spans.overlap(block, ids), block.start not in ruled_out


def _conditions(query: HistoryQuery, users: Users) -> tuple[Condition, Condition]:
    """What a block must meet, and what a row must."""
    of_block: list[Condition] = [("latest >= ? AND earliest < ?", [query.since, query.until])]
    # The plus keeps the planner from the index of times.
    of_row: list[Condition] = [("+at >= ? AND +at < ?", [query.since, query.until])]
    if query.message_id:
        of_row.append(("message_id = ?", [key(query.message_id.strip("<> "))]))
    for column, texts in _sought(query, users):
        keys = [key(text) for text in texts]
        holds: Condition = f"({' OR '.join([f'instr({column}, ?) > 0'] * len(keys))})", [*keys]
        of_row.append(holds)
        if not any(spans.SEPARATORS[column] in one[1:-1] for one in keys):  # A block has only the pieces.
            of_block.append(holds)
    return _all_of(of_block), _all_of(of_row)


def _all_of(conditions: list[Condition]) -> Condition:
    return " AND ".join(test for test, _ in conditions), [one for _, values in conditions for one in values]


def _sought(query: HistoryQuery, users: Users) -> Iterator[tuple[str, list[str]]]:
    """Columns, each with the texts of which it must hold one. The likeliest to miss come first."""
    ending = f"\t{query.action}\n" if query.action else "\t"
    if query.user:
        yield "recipients", [f"\n{name}{ending}" for name in users.names(query.user)]
    if query.queue_id:
        yield "queue_ids", [f" {query.queue_id} "]
    if query.login:
        yield "queue_ids", [f" {login_word(name)} " for name in users.names(users.of(query.login))]
    if query.message_id:
        yield "message_id", [query.message_id.strip("<> ")]
    if query.subject:
        yield "subject", [query.subject]
    if query.sender:
        yield from _naming("senders", [query.sender], "\n")
    if query.recipient and not query.user:
        # Mail that came before an alias was made is under the alias's own name.
        names = {users.of(query.recipient), Users({}).of(query.recipient)}
        yield from _naming("recipients", names, ending)
    elif query.action:
        yield "recipients", [ending]


def _naming(column: str, names: Iterable[str], ending: str) -> Iterator[tuple[str, list[str]]]:
    """For a line that is one of these addresses or logins, or is in one of these domains or below it."""
    tails, texts = [], []
    for name in names:
        local, at, domain = name.rpartition("@")
        starts = [f"\n{local}@"] if local else ["@", "."] if at else ["@", ".", "\n"]
        for spelling in domain_spellings(domain):
            tails.append(spelling.decode() + ending)
            texts += [start + tails[-1] for start in starts]
    if len(tails) < len(texts):
        yield column, tails  # Rules most rows out with fewer looks.
    yield column, texts


def audiences(connection: Connection, authors: Iterable[str]) -> dict[str, set[str]]:
    """The users who were sent mail with each address in From. One that is not on record is left out."""
    sought = {bytes(key(author)): author for author in authors}
    found: dict[str, set[str]] = {}
    if not sought:
        return found
    for senders, recipients in connection.stream("SELECT senders, recipients FROM history"):
        if author := sought.get(senders.split(b"\n")[-2]):
            lines = recipients.decode().split("\n")[1:-1]
            found.setdefault(author, set()).update(line.rpartition("\t")[0] for line in lines)
    return found


def of_user(connection: Connection, users: Users, user: str) -> Iterator[HistoryEntry]:
    """The mail that came for this user, without its other recipients."""
    return filter(None, (by_id(connection, users, row_id, user) for row_id in _ids(connection, users, user)))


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
    rows = connection.execute("SELECT recipients, entry FROM history WHERE id = ?", (row_id,))
    for keys, packed in rows.fetchall():  # None if it has expired meanwhile.
        entry = unpack(packed)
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
