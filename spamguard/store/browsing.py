"""The lists and the keywords a page at a time, for people who look through them."""

import re
import time
from typing import Any, Generic, NamedTuple, TypeVar

from spamguard.store.connection import Connection
from spamguard.store.keywords import Keyword
from spamguard.store.lists import Entry, Kind, Listing

T = TypeVar("T")

_IN_FORCE = "coalesce(expires_at, ?) >= ?"


class Found(NamedTuple, Generic[T]):
    items: list[T]
    total: int  # On all pages.


class Wanted(NamedTuple):
    owner: str | None  # None for everybody's.
    text: str  # Any part of an entry, a note or a keyword, in any case.
    skip: int
    limit: int

    def cut(self, everything: list[T]) -> Found[T]:
        """The page, out of matches that are in memory."""
        return Found(everything[self.skip : self.skip + self.limit], len(everything))


def listings(connection: Connection, blocks: bool, wanted: Wanted) -> Found[Listing]:
    now = int(time.time())
    rows, total = _page(
        connection,
        "owner, entry, kind, anchor, prefix_length, expires_at, note",
        f"list_entries WHERE blocks = ? AND {_IN_FORCE}",
        [int(blocks), now, now],
        ("entry", "note"),
        wanted,
    )
    return Found([Listing(row[0], Entry(row[1], Kind(row[2]), *row[3:5]), *row[5:]) for row in rows], total)


def keywords(connection: Connection, wanted: Wanted) -> Found[tuple[str, Keyword]]:
    """Each with its owner."""
    columns = "owner, pattern, spelling, points"
    rows, total = _page(connection, columns, "keywords WHERE 1 = 1", [], ("pattern", "spelling"), wanted)
    return Found([(owner, Keyword(*rest)) for owner, *rest in rows], total)


def spelling_of(connection: Connection, owner: str, pattern: str) -> str | None:
    query = "SELECT spelling FROM keywords WHERE owner = ? AND pattern = ?"
    row = connection.execute(query, (owner, pattern)).fetchone()
    return row[0] if row else None


def listed_by(connection: Connection, owner: str) -> int:
    """How many entries an owner has in force, on both lists."""
    now = int(time.time())
    query = f"SELECT count(*) FROM list_entries WHERE owner = ? AND {_IN_FORCE}"
    return int(connection.execute(query, (owner, now, now)).fetchone()[0])


def _page(
    connection: Connection,
    columns: str,
    source: str,
    values: list[object],
    searched: tuple[str, str],
    wanted: Wanted,
) -> tuple[list[Any], int]:
    """`searched` is a column in folded case, which ends the table's key, and one that is as it was typed."""
    folded, typed = searched
    if wanted.owner:
        source, values = f"{source} AND owner = ?", [*values, wanted.owner]
    if wanted.text:
        like = "%" + re.sub("[!%_]", r"!\g<0>", wanted.text) + "%"
        source += f" AND ({folded} LIKE ? ESCAPE '!' OR lower({typed}) LIKE lower(?) ESCAPE '!')"
        values = [*values, like.lower(), like]
    (total,) = connection.execute(f"SELECT count(*) FROM {source}", values).fetchone()
    if total <= wanted.skip:  # Saves reading the whole table again, to find nothing.
        return [], total
    rows = connection.execute(
        f"SELECT {columns} FROM {source} ORDER BY owner, {folded} LIMIT ? OFFSET ?",
        (*values, wanted.limit, wanted.skip),
    ).fetchall()
    return rows, total
