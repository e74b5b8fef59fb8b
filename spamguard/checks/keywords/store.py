"""Each owner's keywords in the database. Changes are made inside `writing`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from spamguard.checks.rules.terms import looks_like_pattern
from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.paging import Search, Slice, page_of
from spamguard.db.store import Record, Store
from spamguard.errors import UserError
from spamguard.message.phrases import pattern_of
from spamguard.settings.owners import of_user

DEFAULT_POINTS = 1.0
MAX_POINTS = 1000

_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f]")
COMMENT = re.compile(r"\s#(?!\d)")  # But "we are #1" is a phrase.
_BEFORE_POINTS = re.compile(r"[=＝\t]")

_REVISION = "keywords"


class Keyword(msgspec.Struct, frozen=True):
    pattern: str  # What is looked for. Two spellings with one pattern are one keyword.
    spelling: str
    points: float


class KeywordChanges(NamedTuple):
    added: list[Keyword]
    changed: list[tuple[Keyword, Keyword]]  # As each was, and as it is.
    unchanged: list[Keyword]


def keyword_of(phrase: str, points: float) -> Keyword:
    spelling = " ".join(phrase.split()).strip('" \ufeff')
    try:
        pattern = pattern_of(spelling).decode()
    except ValueError as error:
        raise UserError(f"{spelling[:40]!r} cannot be a keyword: {error}") from error
    if _CONTROL.search(spelling):
        raise UserError(f"{spelling!r} cannot be a keyword: take out its control characters")
    if _BEFORE_POINTS.search(spelling) or COMMENT.search(spelling):
        raise UserError(f"{spelling!r} cannot be a keyword: in a list, = begins the points and # a comment")
    if looks_like_pattern(spelling):
        raise UserError(f"{spelling!r} looks like a pattern, and there are none: list each word in full")
    return Keyword(pattern, spelling, points)


def points_of(text: str) -> float:
    number = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").strip('"= \t')
    with suppress(ValueError):
        if abs(points := float(number)) <= MAX_POINTS:
            return points
    raise UserError(f"{text[:40]!r} is not a number of points from -{MAX_POINTS} to {MAX_POINTS}, like 1.5")


def revision(connection: Connection) -> int:
    return revisions.current(connection, _REVISION)


def put(connection: Connection, owner: str, keywords: Iterable[Keyword]) -> None:
    """Add these, or give them their new points."""
    connection.executemany(
        "INSERT INTO keywords (owner, pattern, spelling, points) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (owner, pattern) DO UPDATE SET spelling = excluded.spelling, points = excluded.points",
        ((owner, keyword.pattern, keyword.spelling, keyword.points) for keyword in keywords),
    )
    revisions.advance(connection, _REVISION)


def add(connection: Connection, owner: str, given: Iterable[Keyword]) -> KeywordChanges:
    """Workers rebuild their automaton after every change, so nothing is written that is there already."""
    listed, changes = of_owner(connection, owner), KeywordChanges([], [], [])
    for keyword in {keyword.pattern: keyword for keyword in given}.values():
        if (before := listed.get(keyword.pattern)) is None:
            changes.added.append(keyword)
        elif before == keyword:
            changes.unchanged.append(keyword)
        else:
            changes.changed.append((before, keyword))
    if changes.added or changes.changed:
        put(connection, owner, [*changes.added, *(now for _, now in changes.changed)])
    return changes


def remove(connection: Connection, owner: str, patterns: Iterable[str]) -> None:
    connection.executemany(
        "DELETE FROM keywords WHERE owner = ? AND pattern = ?", ((owner, pattern) for pattern in patterns)
    )
    revisions.advance(connection, _REVISION)


def owners(connection: Connection) -> list[str]:
    return [owner for (owner,) in connection.execute("SELECT DISTINCT owner FROM keywords ORDER BY owner")]


def of_owner(connection: Connection, owner: str) -> dict[str, Keyword]:
    """By pattern, in alphabetical order."""
    rows = connection.execute(
        "SELECT pattern, spelling, points FROM keywords WHERE owner = ? ORDER BY pattern", (owner,)
    )
    return {row[0]: Keyword(*row) for row in rows}


def points_by_owner(connection: Connection) -> dict[str, dict[bytes, float]]:
    """The points of every pattern.

    Fetched as one row: sqlite3 gives up the GIL for each, and in a busy worker is slow to get it back.
    """
    (groups,) = connection.execute(
        "SELECT group_concat(points || ? || owner || ? || patterns, ?) FROM (SELECT owner, points, "
        "group_concat(pattern, '|') AS patterns FROM keywords GROUP BY owner, points) AS alike",
        ("\x1e", "\x1e", "\x1f"),
    ).fetchone()
    lists: dict[str, dict[bytes, float]] = defaultdict(dict)
    for group in groups.split("\x1f") if groups else ():
        points, owner, patterns = group.split("\x1e")
        lists[owner] |= dict.fromkeys(patterns.encode().split(b"|"), float(points))
    return dict(lists)


def keywords(connection: Connection, search: Search) -> Slice[tuple[str, Keyword]]:
    """Each with its owner."""
    columns = "owner, pattern, spelling, points"
    rows, total = page_of(connection, columns, "keywords WHERE 1 = 1", [], ("pattern", "spelling"), search)
    return Slice([(owner, Keyword(*rest)) for owner, *rest in rows], total)


def find(connection: Connection, owner: str, pattern: str) -> Keyword | None:
    query = "SELECT pattern, spelling, points FROM keywords WHERE owner = ? AND pattern = ?"
    row = connection.execute(query, (owner, pattern)).fetchone()
    return Keyword(*row) if row else None


def _export(connection: Connection, user: str) -> Iterator[Record]:
    for keyword in of_owner(connection, of_user(user)).values():
        yield "keyword", {"keyword": keyword.spelling, "points": keyword.points}


def _erase(connection: Connection, user: str) -> dict[str, int]:
    revisions.advance(connection, _REVISION)
    return {"keywords": connection.execute("DELETE FROM keywords WHERE owner = ?", (of_user(user),)).rowcount}


STORE = Store(
    migrations={
        1: [
            """CREATE TABLE keywords (
                owner TEXT NOT NULL, pattern TEXT NOT NULL, spelling TEXT NOT NULL, points REAL NOT NULL,
                PRIMARY KEY (owner, pattern)
            )""",
            "CREATE INDEX idx_keywords_owner_points_pattern ON keywords (owner, points, pattern)",
        ],
    },
    export=_export,
    erase=_erase,
)
