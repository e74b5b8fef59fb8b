"""A keyword as a line of text, `cheap pills = 2  # a comment`, read and written."""

import re
import unicodedata
from contextlib import suppress

from spamguard.checks.keywords.store import Keyword
from spamguard.checks.rules.settings import looks_like_pattern
from spamguard.errors import UserError
from spamguard.message.phrases import pattern_of

DEFAULT_POINTS = 1.0
MAX_POINTS = 1000

_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f]")
_COMMENT = re.compile(r"\s#(?!\d)")  # But "we are #1" is a phrase.
_BEFORE_POINTS = re.compile(r"[=＝\t]")  # A spreadsheet saves a tab.
# Columns of some other kind, which must not pass for a phrase that ends in a number, as "$1,000" does.
_OTHER_COLUMNS = re.compile(r'(?:[;，；|]|(?<!\d),|,(?!\d{3})|\s\s|:\s)\s?"?[-+]?\d+(?:[.,]\d+)?"?$')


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
    phrase, *rest = _BEFORE_POINTS.split(_COMMENT.split(line, 1)[0].rstrip(), 1)
    if rest:
        return keyword_of(phrase, points_of(rest[0].strip())), True
    if _OTHER_COLUMNS.search(phrase):
        raise UserError(f"{phrase[-80:]!r} is unclear: put = before the points, like cheap pills = 2")
    return keyword_of(phrase, default_points), False


def line_of(keyword: Keyword) -> str:
    # Quotation marks keep it from being a comment.
    spelling = f'"{keyword.spelling}"' if keyword.spelling.startswith("#") else keyword.spelling
    return f"{spelling} = {keyword.points:g}"
