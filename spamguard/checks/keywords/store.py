"""Each owner's keywords: as lines such as `cheap pills = 2  # a comment`, and in the database.

Changes are made inside `writing`.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from spamguard.checks.rules.terms import looks_like_pattern
from spamguard.db import revisions
from spamguard.db.connection import Connection
from spamguard.db.database import Search, Slice, page_of
from spamguard.db.store import Record, Store
from spamguard.errors import UserError
from spamguard.message.phrases import pattern_of
from spamguard.settings.owners import of_user

DEFAULT_POINTS = 1.0
MAX_POINTS = 1000

_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f]")
_COMMENT = re.compile(r"\s#(?!\d)")  # But "we are #1" is a phrase.
_BEFORE_POINTS = re.compile(r"[=＝\t]")  # A spreadsheet saves a tab.
# Columns of some other kind, which must not pass for a phrase that ends in a number, as "$1,000" does.
_OTHER_COLUMNS = re.compile(r'(?:[;，；|]|(?<!\d),|,(?!\d{3})|\s\s|:\s)\s?"?[-+]?\d+(?:[.,]\d+)?"?$')
# Several keywords, or a keyword and further columns. One comma between phrases may be the keyword's own.
_SEPARATOR = r"(?:[;；，、]|(?<!\d),|,(?!\d{3}))"
_SEVERAL = re.compile(rf"{_SEPARATOR}.*{_SEPARATOR}.|\A\S+?{_SEPARATOR} ?\S+\Z|[;；、].|\",")
_MAX_LOOKED_AT = 300  # Characters. No keyword is so long.
_QUOTED = re.compile(r'\s*"(?:(?!"[,;] ?").)*"\s*')

_REVISION = "keywords"


class Keyword(msgspec.Struct, frozen=True):
    pattern: str  # What is looked for. Two spellings with one pattern are one keyword.
    spelling: str
    points: float


def keyword_of(phrase: str, points: float) -> Keyword:
    spelling = " ".join(phrase.split()).strip('" \ufeff')
    try:
        pattern = pattern_of(spelling).decode()
    except ValueError as error:
        raise UserError(f"{spelling[:40]!r} cannot be a keyword: {error}") from error
    if _CONTROL.search(spelling):
        raise UserError(f"{spelling!r} cannot be a keyword: take out its control characters")
    if _BEFORE_POINTS.search(spelling) or _COMMENT.search(spelling):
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


def read_line(line: str, default_points: float) -> tuple[Keyword, bool]:
    """The keyword, and whether the line gave its points."""
    phrase, *rest = _BEFORE_POINTS.split(_COMMENT.split(line, 1)[0].rstrip(), 2)
    if len(rest) > 1 and all(column.strip() for column in rest):
        raise UserError(f"{line[:80]!r} has more than two columns: put # before a note")
    if not rest and _OTHER_COLUMNS.search(phrase):
        raise UserError(f"{phrase[-80:]!r} is unclear: put = before the points, like cheap pills = 2")
    if _SEVERAL.search(phrase.strip()[:_MAX_LOOKED_AT]) and not _QUOTED.fullmatch(phrase):
        raise UserError(
            f"{phrase[:80]!r} looks like several keywords or columns: write one keyword to a line, like "
            "cheap pills = 2, or put it in quotation marks if it is one phrase"
        )
    return keyword_of(phrase, points_of("".join(rest).strip()) if rest else default_points), bool(rest)


def line_of(keyword: Keyword) -> str:
    # Quotation marks keep it from being a comment, or several keywords.
    is_unclear = keyword.spelling.startswith("#") or _SEVERAL.search(keyword.spelling)
    spelling = f'"{keyword.spelling}"' if is_unclear else keyword.spelling
    return f"{spelling} = {keyword.points:g}"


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


def spelling_of(connection: Connection, owner: str, pattern: str) -> str | None:
    query = "SELECT spelling FROM keywords WHERE owner = ? AND pattern = ?"
    row = connection.execute(query, (owner, pattern)).fetchone()
    return row[0] if row else None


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
