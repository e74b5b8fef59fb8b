"""Keywords as people type, paste and save them, for the console and the commands alike.

cheap pills = 2  # A comment
casino, poker，lottery
replica watches,3,a spreadsheet's further columns
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from spamguard.checks.keywords.store import COMMENT, Keyword, keyword_of, points_of
from spamguard.errors import EntryError, UserError

MAX_TITLE_LINES = 5  # Above a table's heading.
MAX_LIKELY_POINTS = 20  # After a comma, a larger number is as likely to be a keyword, as 888 is.

_QUOTED = r'(?<![^\s,;，；、])"(?>[^"]|""|"(?!\s*(?:[,;，；、=＝\t]|$))){0,200}+"'
_COMMA = r"[，、]|(?<!\d),|,(?!\d{3}(?!\d))"  # But "$1,000" is a word.
# Only one parts the columns, so that 2,5 may stand between semicolons.
_DELIMITERS = [re.compile(rf"{_QUOTED}|({sign})") for sign in (r"\t", "[;；]", _COMMA)]
_SEPARATOR = re.compile(rf"{_QUOTED}|([\t;；]|{_COMMA})")
_ANY_SEPARATOR = re.compile("[\t;；,，、]")
_BAR = re.compile(r"(?<!\S)\|(?!\S)|｜")  # It may mean "or", or be part of a title: "Acme | News".
_EQUALS = re.compile("[=＝]")
_NUMBER = re.compile(r'"?[-+−－＋]?(?:\d+(?:[.,．]\d+)?|\.\d+)(?:[Ee][-+]\d+)?"?')
_NUMBER_SET_APART = re.compile(r"(?:\s\s|[:：]\s|：)\s?[-+]?\d+(?:[.,]\d+)?$|\s\([-+]?[\d.]{1,4}\)$")
_NOT_A_WORD = re.compile(r"\d+|\d{4}[-/]\d\d?[-/]\d\d?")  # Among several cells.
_BULLET = re.compile(r"(?:[-•·]|\d+[.)])[ ]+(?!=)")
_LABEL = re.compile(r'([^":：=＝]+)[:：](?![/\d])\s*')  # As in "Gambling: casino, poker".
_SUBHEADING = re.compile(r'[^"=＝,，;；、\t]+[:：]|##+ [^=]+')
_TOTAL = re.compile(r"(?i)(?:grand |sub-?)?totals?|sum|summe|合计|总计|小计|合計|總計")
_KEYWORD_HEADING = re.compile(
    r"(?i)(?:(?:spam|bad|blocked|banned|our|my|list of)[ _])*(?:key ?word|word|phrase|term|word or phrase)s?"
    r"(?:[ _]list)?|(?:垃圾邮件)?(?:关键词|关键字|關鍵詞|關鍵字|敏感词|屏蔽词|词语|短语)(?:列表)?"
)
_POINTS_HEADING = re.compile(r"(?i)(?:point|score|weight)s?|分值|分数|分數|得分|权重|權重")


@dataclass
class TypedKeywords:
    keywords: list[Keyword] = field(default_factory=list)
    without_points: list[Keyword] = field(default_factory=list)  # Those of them that got the default.
    headings: list[str] = field(default_factory=list)  # Lines that were left out.
    has_more_columns: bool = False  # Which were left out too.


class _Columns(NamedTuple):
    delimiter: re.Pattern[str]
    keyword: int = 0
    points: int | None = 1
    have_names: bool = True


def read_keywords(lines: Mapping[int, str], default_points: float) -> TypedKeywords:
    """Of lines by their numbers. `EntryError` names the first that is wrong or unclear."""
    bare = {number: text for number, line in lines.items() if (text := _bare(line))}
    headings, columns = _layout(list(bare.values()))
    typed = TypedKeywords(headings=list(bare.values())[:headings])
    for number, line in islice(bare.items(), headings, None):
        if len(bare) > 1 and (_SUBHEADING.fullmatch(line) or _is_total(line)):
            typed.headings.append(line)
            continue
        try:
            for phrase, points in _read_line(line, columns, typed):
                typed.keywords.append(keyword_of(phrase, points_of(points) if points else default_points))
                if not points:
                    typed.without_points.append(typed.keywords[-1])
        except UserError as error:
            raise EntryError(
                line, said=f"line {number}: {error}" if len(lines) > 1 else str(error)
            ) from error
    return typed


def read_text(text: str, default_points: float) -> TypedKeywords:
    return read_keywords(dict(enumerate(text.splitlines(), 1)), default_points)


def line_of(keyword: Keyword) -> str:
    return f"{as_typed(keyword.spelling)} = {keyword.points:g}"


def as_typed(spelling: str) -> str:
    """Quotation marks keep it from being a comment, a heading or several keywords."""
    is_unclear = spelling[0] == "#" or len(_cells(spelling, _SEPARATOR)) > 1 or '"' in spelling
    is_unclear |= bool(_NUMBER_SET_APART.search(spelling) or _BULLET.match(spelling) or _BAR.search(spelling))
    return '"' + spelling.replace('"', '""') + '"' if is_unclear else spelling


def _bare(line: str) -> str:
    """Without its comment or its bullet. Empty for a spreadsheet's empty row too."""
    text = COMMENT.split(line, 1)[0].strip().replace("“", '"').replace("”", '"')
    text = text[bullet.end() :] if (bullet := _BULLET.match(text)) else text
    return text if text.strip(',;"\t') and not text.startswith("# ") else ""


def _layout(lines: Sequence[str]) -> tuple[int, _Columns | None]:
    """How many lines are titles and headings, and the columns if the rest is a table."""
    return _by_heading(lines) or _by_rows(lines)


def _by_heading(lines: Sequence[str]) -> tuple[int, _Columns | None] | None:
    for place, line in enumerate(lines[:MAX_TITLE_LINES]):
        line = _EQUALS.sub("\t", line)
        names = [cell.strip('":：* ') for cell in _columns(line)]
        keyword, points = _place_of(_KEYWORD_HEADING, names), _place_of(_POINTS_HEADING, names)
        if any(map(_NUMBER.fullmatch, names)):
            break
        if keyword is not None and points is not None:
            return place + 1, _Columns(_delimiter(line), keyword, points)
        if keyword is not None and not place and len(lines) > 1 and not _is_row(lines[-1]):
            return 1, _Columns(_delimiter(line), keyword, None) if len(names) > 1 else None
    return None


def _by_rows(lines: Sequence[str]) -> tuple[int, _Columns | None]:
    """Whatever their words, the lines above a table with no gap are its title and its heading."""
    rows = list(map(_is_row, lines))
    if not rows or 2 * sum(rows) < len(rows):
        return 0, None
    first = rows.index(True)
    above = list(map(_columns, lines[:first]))
    have_names = any(len(cells) > 1 and cells[1] for cells in above)
    is_titled = (
        first <= MAX_TITLE_LINES
        and (have_names or sum(rows) > 1)
        and all(len(_columns(line)) > 1 for line in lines[first:])
        and not any(_EQUALS.search(cells[0]) or (any(cells[2:]) and not cells[1]) for cells in above)
    )
    return first if is_titled else 0, _Columns(_delimiter(lines[first]), have_names=is_titled and have_names)


def _place_of(heading: re.Pattern[str], names: list[str]) -> int | None:
    return next((place for place, name in enumerate(names) if heading.fullmatch(name)), None)


def _is_row(line: str) -> bool:
    """A keyword, and then its points."""
    cells = _columns(line)
    return len(cells) > 1 and not _EQUALS.search(cells[0]) and bool(_NUMBER.fullmatch(cells[1]))


def _is_total(line: str) -> bool:
    """A spreadsheet's sum of the points."""
    label, *cells = (cell.strip('":：') for cell in _columns(line))
    return bool(_TOTAL.fullmatch(label)) and any(map(_NUMBER.fullmatch, cells))


def _read_line(line: str, columns: _Columns | None, typed: TypedKeywords) -> Iterator[tuple[str, str]]:
    """Each phrase with the text of its points, if it has any."""
    if not columns or len(cells := _cells(line, columns.delimiter)) == 1:
        cells = _columns(line)
    if any(cell.startswith('"') and cell.count('"') % 2 for cell in cells):
        raise UserError(f"{line[:80]!r} lacks a quotation mark: keep each cell on one line")
    if _EQUALS.search(cells[0]) or len(cells) == 1 or not (columns or _is_row(line)):
        yield from _listed(_without_label(line, typed))
        return
    _, keyword, points, have_names = columns or _Columns(_delimiter(line), have_names=False)
    cell = dict(enumerate(cells))
    phrase, number = cell.pop(keyword, ""), "" if points is None else cell.pop(points, "")
    if _NUMBER.fullmatch(number) and "\t" not in line and not have_names:
        is_large = abs(points_of(number.replace(",", "."))) > MAX_LIKELY_POINTS
        if is_large or any(map(_NUMBER.fullmatch, cells[3:4])):
            raise UserError(f"{line[:80]!r} is unclear: put = before points, or a heading above the columns")
    typed.has_more_columns |= any(cell.values())
    if phrase or number:
        # A spreadsheet writes 2,5 in much of the world, but 1,000 could be either.
        number = re.sub(r",(?=\d\d?\b)", ".", number)
        yield from ((_phrase_in(one), number) for one in _cells(phrase, _SEPARATOR) if one or not phrase)


def _without_label(line: str, typed: TypedKeywords) -> str:
    """Of a list that is written as a sentence, only its items."""
    if len(cells := _cells(line, _SEPARATOR)) == 1:
        return line
    if (label := _LABEL.match(cells[0])) and not any(map(_LABEL.match, cells[1:])):
        typed.headings.append(label[0].strip())
        line = line[label.end() :]
    return re.sub(r'(?<=, )(?:and|or) (?=[^,"]+$)|[.。]$', "", line)


def _listed(line: str) -> Iterator[tuple[str, str]]:
    """Points after = are for all phrases since the last such points."""
    waiting: list[str] = []
    for cell in filter(None, cells := _cells(line, _SEPARATOR)):
        phrase, *points = map(str.strip, _EQUALS.split(cell, 1))
        if not points and (
            _NUMBER_SET_APART.search(cell) or (_NOT_A_WORD.fullmatch(cell) and len(cells) > 1)
        ):
            raise UserError(f"{line[:80]!r} is unclear: put = before the points, like cheap pills = 2.5")
        if phrase or not waiting:
            waiting.append(_phrase_in(phrase))
        if points:
            yield from ((one, points[0] or "=") for one in waiting)
            waiting = []
    yield from ((one, "") for one in waiting)


def _delimiter(line: str) -> re.Pattern[str]:
    """The first that sets points apart, or else the first that the line has."""
    split = {sign: cells for sign in _DELIMITERS if len(cells := _cells(line, sign)) > 1}
    return min(split, key=lambda sign: not _NUMBER.fullmatch(split[sign][1]), default=_SEPARATOR)


def _columns(line: str) -> list[str]:
    return _cells(line, _delimiter(line)) if _ANY_SEPARATOR.search(line) else [line]


def _cells(line: str, separator: re.Pattern[str]) -> list[str]:
    """Split outside quotation marks, which stay."""
    cuts = [match.start() for match in separator.finditer(line) if match[1]]
    return [line[start + 1 : end].strip() for start, end in zip([-1, *cuts], [*cuts, len(line)], strict=True)]


def _phrase_in(cell: str) -> str:
    if cell[:1] == cell[-1:] == '"':
        return cell[1:-1].replace('""', '"')
    if _BAR.search(cell):
        raise UserError(
            f"{cell[:80]!r} is unclear: put commas between keywords, or one phrase in quotation marks"
        )
    return cell
