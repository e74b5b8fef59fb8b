"""The allow and block lists: their rows, and the index of them that workers hold in memory."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple

from spamguard.checks.lists.wildcards import Wildcards
from spamguard.db import revisions
from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.paging import Search, Slice, page_of
from spamguard.db.revisions import Snapshot
from spamguard.db.store import Record, Store
from spamguard.settings import Settings
from spamguard.settings.owners import of_user, users_among

# Workers read everything afresh after a larger change, or if they have missed more.
MAX_NOTED_ENTRIES, MAX_NOTED_CHANGES = 1000, 100
WILDCARD_ANCHOR = "*"

_REVISION = "lists"
_NEVER = 2**40
_SOUGHT_AT_ONCE = 500  # Well within each engine's bound on parameters.
_COLUMNS = "owner, entry, kind, anchor, prefix_length, expires_at, note"
_IN_FORCE = "(expires_at IS NULL OR expires_at > ?)"
_END = f"CAST(coalesce(expires_at, {_NEVER}) * (1 - 2 * blocks) AS TEXT)"
_SEPARATOR = "\x1f"

_Index = tuple[frozenset[str], Mapping[str, str]]  # The anchors and the ends.


class EntryKind(StrEnum):
    SENDER = "sender"
    NETWORK = "network"
    LINK = "link"


class ListEntry(Struct, frozen=True):
    text: str  # Without white space.
    kind: EntryKind
    anchor: str  # What mail is first searched for: the text, of a URL only the host, or WILDCARD_ANCHOR.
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
    anchors: frozenset[str] = frozenset()  # With the entries themselves, and perhaps some that have gone.
    ends: Mapping[str, str] = field(default_factory=dict)  # "ENTRY OWNER": its expiry, negative for a block.
    blockers: frozenset[str] = frozenset()  # "KIND OWNER", for each kind of entry that an owner blocks.
    wildcards: Wildcards | None = None
    owners: frozenset[str] = frozenset()

    def users(self) -> set[str]:
        return users_among(self.owners)

    def blocks(self, owner: str, entry: str, now: float) -> bool | None:
        """False if the owner allows it, and None if neither list has it now."""
        end = self.ends.get(f"{entry} {owner}")
        return int(end) < 0 if end and abs(int(end)) > now else None

    def refreshed(self, connection: Connection) -> Self:
        revision = revisions.current(connection, _REVISION)
        if revision == self.revision:
            return self
        anchors, ends = self._caught_up(connection, revision) or _read_all(connection)
        kinds, lengths, blockers, patterns = connection.execute(
            f"SELECT {_distinct('kind')}, {_distinct('prefix_length')}, "
            "(SELECT group_concat(kind || ' ' || owner, ?) "
            "FROM (SELECT DISTINCT kind, owner FROM list_entries WHERE blocks = 1) AS blockers), "
            "(SELECT group_concat(entry, ?) FROM list_entries WHERE anchor = ?)",
            [_SEPARATOR, _SEPARATOR, WILDCARD_ANCHOR],
        ).fetchone()
        return type(self)(
            revision,
            frozenset(_split(kinds, ",")),
            tuple(sorted(map(int, _split(lengths, ",")), reverse=True)),
            anchors,
            ends,
            frozenset(_split(blockers)),
            self._wildcards_for(frozenset(_split(patterns))),
            owners_in(connection),
        )

    def _wildcards_for(self, patterns: frozenset[str]) -> Wildcards | None:
        if self.wildcards and self.wildcards.patterns == patterns:
            return self.wildcards
        return Wildcards(patterns) if patterns else None

    def _caught_up(self, connection: Connection, revision: int) -> _Index | None:
        """None unless every change since ours is on record. To read a long list afresh holds up mail."""
        changes = connection.execute(
            f"SELECT revision, owner, entry, anchor, {_END} FROM list_changes "
            "LEFT JOIN list_entries USING (owner, entry) WHERE revision > ? AND revision <= ?",
            (self.revision, revision),
        ).fetchall()
        if len({change[0] for change in changes}) != revision - self.revision:
            return None
        added, ends = set(), dict(self.ends)
        for _, owner, entry, anchor, end in changes:
            if anchor is None:
                ends.pop(f"{entry} {owner}", None)
            else:
                added |= {anchor, entry}
                ends[f"{entry} {owner}"] = end
        return self.anchors | added, ends


def _read_all(connection: Connection) -> _Index:
    # In one row: it is built without the GIL, which would be fought over with mail for every row.
    anchors, keys, ends = connection.execute(
        "SELECT group_concat(CASE entry WHEN anchor THEN anchor ELSE anchor || ? || entry END, ?), "
        f"group_concat(entry || ' ' || owner, ?), group_concat({_END}, ',') FROM list_entries",
        [_SEPARATOR] * 3,
    ).fetchone()
    return frozenset(_split(anchors)), dict(zip(_split(keys), _split(ends, ","), strict=True))


def _split(joined: str | None, separator: str = _SEPARATOR) -> list[str]:
    return joined.split(separator) if joined else []


def _announce(connection: Connection, changed: Sequence[tuple[str, str]]) -> None:
    """Let workers know of these owners' entries."""
    revision = revisions.advance(connection, _REVISION)
    connection.execute("DELETE FROM list_changes WHERE revision <= ?", (revision - MAX_NOTED_CHANGES,))
    if len(changed) <= MAX_NOTED_ENTRIES:
        connection.executemany(
            "INSERT INTO list_changes (revision, owner, entry) VALUES (?, ?, ?)",
            [(revision, *key) for key in changed],
        )


def put(connection: Connection, listings: Collection[OwnedEntry], blocks: bool) -> None:
    """Each replaces what its owner had for that entry, on either list. Call it in a transaction."""
    connection.executemany(
        "INSERT INTO list_entries (owner, entry, kind, anchor, prefix_length, blocks, expires_at, note) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner, entry) DO UPDATE "
        "SET anchor = excluded.anchor, blocks = excluded.blocks, "
        "expires_at = excluded.expires_at, note = excluded.note",
        ((item.owner, *astuple(item.entry), int(blocks), item.expires_at, item.note) for item in listings),
    )
    _announce(connection, [(item.owner, item.entry.text) for item in listings])


def remove(connection: Connection, owner: str, entry: ListEntry, blocks: bool) -> bool:
    """Returns whether it was there. Call it in a transaction."""
    removed = connection.execute(
        "DELETE FROM list_entries WHERE owner = ? AND entry = ? AND blocks = ?",
        (owner, entry.text, int(blocks)),
    ).rowcount
    if removed:
        _announce(connection, [(owner, entry.text)])
    return bool(removed)


def in_force(connection: Connection, blocks: bool, owner: str | None = None) -> list[OwnedEntry]:
    """One list, by owner and entry: one owner's, or everybody's."""
    rows = connection.execute(
        f"SELECT {_COLUMNS} FROM list_entries "
        f"WHERE blocks = ? AND owner = coalesce(?, owner) AND {_IN_FORCE} ORDER BY owner, entry",
        (int(blocks), owner, time.time()),
    )
    return list(map(_item_of, rows))


def owners_in(connection: Connection) -> frozenset[str]:
    return frozenset(owner for (owner,) in connection.execute("SELECT DISTINCT owner FROM list_entries"))


def _distinct(column: str) -> str:
    values = f"SELECT DISTINCT {column} FROM list_entries"
    return f"(SELECT group_concat(CAST({column} AS TEXT), ',') FROM ({values}) AS used)"


def listings(connection: Connection, blocks: bool, search: Search) -> Slice[OwnedEntry]:
    source = f"list_entries WHERE blocks = ? AND {_IN_FORCE}"
    rows, total = page_of(
        connection, _COLUMNS, source, [int(blocks), int(time.time())], ("entry", "note"), search
    )
    return Slice(list(map(_item_of, rows)), total)


def find(connection: Connection, owner: str, texts: Sequence[str]) -> dict[str, tuple[OwnedEntry, bool]]:
    """Those of the owner's that are in force, each with whether it blocks."""
    found: dict[str, tuple[OwnedEntry, bool]] = {}
    for start in range(0, len(texts), _SOUGHT_AT_ONCE):
        some = texts[start : start + _SOUGHT_AT_ONCE]
        rows = connection.execute(
            f"SELECT blocks, {_COLUMNS} FROM list_entries "
            f"WHERE owner = ? AND {_IN_FORCE} AND entry IN ({', '.join('?' * len(some))})",
            (owner, int(time.time()), *some),
        )
        found |= {row[2]: (_item_of(row[1:]), bool(row[0])) for row in rows}
    return found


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
    connection.execute("DELETE FROM list_changes WHERE owner = ?", (of_user(user),))
    erased = connection.execute("DELETE FROM list_entries WHERE owner = ?", (of_user(user),))
    return {"list entries": erased.rowcount}


def _expire(connection: Connection, _: Settings) -> str:
    """Only tidies: workers have stopped heeding these entries already."""
    with writing(connection):
        which, now = f"NOT {_IN_FORCE}", expiry_time(connection)
        if expired := connection.take("list_entries", "owner, entry", which, (now,)):
            _announce(connection, expired)
    return f"{len(expired):,} expired"


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE list_entries (
                owner TEXT NOT NULL, entry TEXT NOT NULL, kind TEXT NOT NULL, anchor TEXT NOT NULL,
                prefix_length INTEGER NOT NULL, blocks INTEGER NOT NULL, expires_at INTEGER,
                note TEXT NOT NULL, PRIMARY KEY (owner, entry)
            )""",
        ],
        7: [
            "CREATE TABLE list_changes (revision INTEGER NOT NULL, owner TEXT NOT NULL, entry TEXT NOT NULL)",
            "CREATE INDEX idx_list_changes_revision ON list_changes (revision)",
        ],
    },
    upkeep={"Lists": _expire},
    export=_export,
    erase=_erase,
    transient=["list_changes"],
)
