"""Searching the history: one pass over the keys that `history` wrote, from the newest row back."""

import math
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from spamguard.settings.users import Users, domain_spellings
from spamguard.store.connection import Connection
from spamguard.store.history import Entry, key
from spamguard.verdict import Action

MAX_MAPPED_BYTES = 2**34  # SQLite lowers it to the most that it was built for.


class Query(Struct, frozen=True):
    """A message must match all that is given."""

    sender: str = ""  # An address or a domain, of the envelope or of From. "<>" is a bounce's.
    recipient: str = ""  # An address, a login or a domain.
    subject: str = ""
    queue_id: str = ""
    message_id: str = ""
    action: Action | None = None  # That recipient's, if one is given.
    since: float = -math.inf
    until: float = math.inf


def search(connection: Connection, users: Users, query: Query, limit: int) -> list[Entry]:
    """The last `limit` matches to be recorded, the oldest first."""
    # The system reads ahead of a file that is read backwards only if it is mapped: over ten times as fast.
    connection.execute(f"PRAGMA mmap_size = {MAX_MAPPED_BYTES}")
    conditions = ["TRUE"]
    values: list[object] = []
    if query.since > -math.inf or query.until < math.inf:
        # The plus keeps the planner from the index, after which it would have to sort all that it found.
        conditions.append("+at >= ? AND +at < ?")
        values += (query.since, query.until)
    if query.message_id:
        conditions.append("message_id = ?")
        values.append(key(query.message_id.strip("<> ")))
    for column, texts in _sought(query, users):
        conditions.append(f"({' OR '.join([f'instr({column}, ?) > 0'] * len(texts))})")
        values += map(key, texts)
    rows = connection.execute(
        f"SELECT entry FROM history WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?",
        [*values, limit],
    )
    entries = [msgspec.msgpack.decode(packed, type=Entry) for (packed,) in rows]
    return sorted(entries, key=lambda entry: entry.at)  # Workers' batches overlap in time.


def _sought(query: Query, users: Users) -> Iterator[tuple[str, list[str]]]:
    """Columns, each with the texts of which it must hold one. The likeliest to miss come first."""
    if query.queue_id:
        yield "queue_ids", [f" {query.queue_id} "]
    if query.subject:
        yield "subject", [query.subject]
    if query.sender:
        yield from _naming("senders", [query.sender], "\n")
    ending = f"\t{query.action}\n" if query.action else "\t"
    if query.recipient:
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
