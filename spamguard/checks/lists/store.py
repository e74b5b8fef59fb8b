"""The allow and block lists: their rows, and the index of them that workers hold in memory."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple

from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.database import Search, Slice, page_of
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Record, Store
from spamguard.settings import Settings
from spamguard.settings.owners import of_user

_REVISION = "lists"
_NEVER = 2**40
_COLUMNS = "owner, entry, kind, anchor, prefix_length, expires_at, note"
_IN_FORCE = "(expires_at IS NULL OR expires_at > ?)"


class EntryKind(StrEnum):
    SENDER = "sender"
    NETWORK = "network"
    LINK = "link"


class ListEntry(Struct, frozen=True):
    text: str  # Without white space.
    kind: EntryKind
    anchor: str  # What a message is first searched for: the text, but of a URL only the host.
    prefix_length: int = 0  # Of a network.


class OwnedEntry(Struct, frozen=True):
    """An owner has an entry on one of the two lists, never on both."""

    owner: str
    entry: ListEntry
    expires_at: int | None = None
    note: str = ""


@dataclass(frozen=True, eq=False)
class Lists(Snapshot):
    revision: int = 0
    kinds: frozenset[str] = frozenset()
    prefix_lengths: tuple[int, ...] = ()  # The longest first.
    anchors: frozenset[str] = frozenset()  # With the entries themselves.
    ends: Mapping[str, str] = field(default_factory=dict)  # "ENTRY OWNER": its expiry, negative for a block.
    blockers: frozenset[str] = frozenset()  # "KIND OWNER", for each kind of entry that an owner blocks.

    def blocks(self, owner: str, entry: str, now: float) -> bool | None:
        """False if the owner allows it, and None if neither list has it now."""
        end = self.ends.get(f"{entry} {owner}")
        return int(end) < 0 if end and abs(int(end)) > now else None

    def refreshed(self, connection: Connection) -> Self:
        revision = revisions.current(connection, _REVISION)
        if revision == self.revision:
            return self
        # In one row: it is built without the GIL, which would be fought over with mail for every row.
        columns = connection.execute(
            f"SELECT {_distinct('kind')}, {_distinct('prefix_length')}, "
            "group_concat(CASE entry WHEN anchor THEN anchor ELSE anchor || ? || entry END, ?), "
            "group_concat(entry || ' ' || owner, ?), "
            f"group_concat(CAST(coalesce(expires_at, {_NEVER}) * (1 - 2 * blocks) AS TEXT), ','), "
            "(SELECT group_concat(kind || ' ' || owner, ?) "
            "FROM (SELECT DISTINCT kind, owner FROM list_entries WHERE blocks = 1) AS blockers) "
            "FROM list_entries",
            ["\x1f"] * 4,
        ).fetchone()
        if columns[0] is None:
            return type(self)(revision)
        kinds, lengths, anchors, keys, ends, blockers = columns
        return type(self)(
            revision,
            frozenset(kinds.split(",")),
            tuple(sorted(map(int, lengths.split(",")), reverse=True)),
            frozenset(anchors.split("\x1f")),
            dict(zip(keys.split("\x1f"), ends.split(","), strict=True)),
            frozenset((blockers or "").split("\x1f")),
        )


def put(connection: Connection, listings: Iterable[OwnedEntry], blocks: bool) -> None:
    """Each replaces what its owner had for that entry, on either list. Call it in a transaction."""
    connection.executemany(
        "INSERT INTO list_entries (owner, entry, kind, anchor, prefix_length, blocks, expires_at, note) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner, entry) DO UPDATE "
        "SET blocks = excluded.blocks, expires_at = excluded.expires_at, note = excluded.note",
        ((item.owner, *astuple(item.entry), int(blocks), item.expires_at, item.note) for item in listings),
    )
    revisions.advance(connection, _REVISION)


def remove(connection: Connection, owner: str, entry: ListEntry, blocks: bool) -> bool:
    """Returns whether it was there. Call it in a transaction."""
    removed = connection.execute(
        "DELETE FROM list_entries WHERE owner = ? AND entry = ? AND blocks = ?",
        (owner, entry.text, int(blocks)),
    ).rowcount
    if removed:
        revisions.advance(connection, _REVISION)
    return bool(removed)


def in_force(connection: Connection, blocks: bool, owner: str | None = None) -> list[OwnedEntry]:
    """One list, by owner and entry: one owner's, or everybody's."""
    rows = connection.execute(
        f"SELECT {_COLUMNS} FROM list_entries "
        f"WHERE blocks = ? AND owner = coalesce(?, owner) AND {_IN_FORCE} ORDER BY owner, entry",
        (int(blocks), owner, time.time()),
    )
    return list(map(_item_of, rows))


def _distinct(column: str) -> str:
    values = f"SELECT DISTINCT {column} FROM list_entries"
    return f"(SELECT group_concat(CAST({column} AS TEXT), ',') FROM ({values}) AS used)"


def listings(connection: Connection, blocks: bool, search: Search) -> Slice[OwnedEntry]:
    source = f"list_entries WHERE blocks = ? AND {_IN_FORCE}"
    rows, total = page_of(
        connection, _COLUMNS, source, [int(blocks), int(time.time())], ("entry", "note"), search
    )
    return Slice(list(map(_item_of, rows)), total)


def _item_of(row: Sequence[Any]) -> OwnedEntry:
    owner, text, kind, anchor, prefix_length, expires_at, note = row
    return OwnedEntry(owner, ListEntry(text, EntryKind(kind), anchor, prefix_length), expires_at, note)


def listed_by(connection: Connection, owner: str) -> int:
    """How many entries an owner has in force, on both lists."""
    now = int(time.time())
    query = f"SELECT count(*) FROM list_entries WHERE owner = ? AND {_IN_FORCE}"
    return int(connection.execute(query, (owner, now)).fetchone()[0])


def _export(connection: Connection, user: str) -> Iterator[Record]:
    for kind, blocks in (("allow", False), ("block", True)):
        for item in in_force(connection, blocks, of_user(user)):
            yield kind, {"entry": item.entry.text, "expires_at": item.expires_at, "note": item.note}


def _erase(connection: Connection, user: str) -> dict[str, int]:
    revisions.advance(connection, _REVISION)
    erased = connection.execute("DELETE FROM list_entries WHERE owner = ?", (of_user(user),))
    return {"list entries": erased.rowcount}


def _expire(connection: Connection, _: Settings) -> str:
    """Only tidies: workers have stopped heeding these entries already."""
    expired = connection.execute(f"DELETE FROM list_entries WHERE NOT {_IN_FORCE}", (time.time(),))
    return f"{expired.rowcount:,} expired"


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE list_entries (
                owner TEXT NOT NULL, entry TEXT NOT NULL, kind TEXT NOT NULL, anchor TEXT NOT NULL,
                prefix_length INTEGER NOT NULL, blocks INTEGER NOT NULL, expires_at INTEGER,
                note TEXT NOT NULL, PRIMARY KEY (owner, entry)
            )""",
        ],
    },
    upkeep={"Lists": _expire},
    export=_export,
    erase=_erase,
)
