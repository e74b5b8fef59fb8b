"""Searching a table a page at a time, for the console and the commands."""

import re
from typing import Any, Generic, NamedTuple, TypeVar

from spamguard.db.connection import Connection

T = TypeVar("T")


class Slice(NamedTuple, Generic[T]):
    items: list[T]
    total: int  # On all pages.


class Search(NamedTuple):
    owner: str | None  # None for everybody's.
    text: str  # Any part of an entry, a note or a keyword, in any case.
    skip: int
    limit: int

    def cut(self, everything: list[T]) -> Slice[T]:
        """The page, out of matches that are in memory."""
        return Slice(everything[self.skip : self.skip + self.limit], len(everything))


def page_of(
    connection: Connection,
    columns: str,
    source: str,
    values: list[object],
    searched: tuple[str, str],
    search: Search,
) -> tuple[list[Any], int]:
    """`searched` is a column in folded case, which ends the table's key, and one that is as it was typed."""
    folded, typed = searched
    if search.owner:
        source, values = f"{source} AND owner = ?", [*values, search.owner]
    if search.text:
        like = "%" + re.sub("[!%_]", r"!\g<0>", search.text) + "%"
        source += f" AND ({folded} LIKE ? ESCAPE '!' OR lower({typed}) LIKE lower(?) ESCAPE '!')"
        values = [*values, like.lower(), like]
    (total,) = connection.execute(f"SELECT count(*) FROM {source}", values).fetchone()
    if total <= search.skip:  # Saves reading the whole table again, to find nothing.
        return [], total
    rows = connection.execute(
        f"SELECT {columns} FROM {source} ORDER BY owner, {folded} LIMIT ? OFFSET ?",
        (*values, search.limit, search.skip),
    ).fetchall()
    return rows, total
