"""Text in and out of the commands: safe printing, progress, lists in files, and times as people type them."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

import click

from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.errors import UserError

T = TypeVar("T")

_TERMINAL_SECONDS, _LOG_SECONDS = 0.2, 10.0

MAX_FILE_BYTES = 2**26  # Half a million entries, each with a note.

_UNITS = {
    **dict.fromkeys(["s", "sec", "second"], 1),
    **dict.fromkeys(["m", "min", "minute"], 60),
    **dict.fromkeys(["h", "hr", "hour"], HOUR_SECONDS),
    **dict.fromkeys(["d", "day"], DAY_SECONDS),
    **dict.fromkeys(["w", "week"], 7 * DAY_SECONDS),
    **dict.fromkeys(["mo", "month"], 30 * DAY_SECONDS),
    **dict.fromkeys(["y", "year"], 365 * DAY_SECONDS),
}
_PART = rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(sorted(_UNITS, key=len, reverse=True))})s? ?"
_CLOCK = r"(?:^| )(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?|\d\d? ?[ap]m)$"
_CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M%p", "%I:%M:%S%p", "%I%p")
# Not 01/02/2027, which is January to some and February to others.
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def printable(text: str) -> str:
    """Mail and file names may hold escape sequences, which must not reach a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def aligned(rows: Sequence[Sequence[str]], max_cells: int = sys.maxsize) -> Iterator[str]:
    """In columns, where a Chinese character takes two cells. A longer text pushes only its own row out."""
    from rich.cells import cell_len

    widths = [min(max(map(cell_len, column)), max_cells) for column in zip(*rows, strict=True)]
    for row in rows:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip()


def counted(items: Iterable[T], activity: str) -> Iterator[T]:
    """Pass the items on, counting them: in place on a terminal, and now and then in a log.

    Nothing is drawn before the first item, which may have to ask for a password.
    """
    is_terminal = sys.stderr.isatty()
    pause, end = (_TERMINAL_SECONDS, "\r") if is_terminal else (_LOG_SECONDS, "\n")
    due = time.monotonic() + pause
    for count, item in enumerate(items, 1):
        yield item
        if time.monotonic() > due:
            print(f"{activity}: {count:,}", end=end, file=sys.stderr, flush=True)
            due = time.monotonic() + pause


def read_lines(path: str) -> dict[int, str]:
    """By their numbers, those that are not empty or a # comment, stripped. "-" is standard input.

    Any line ends and a byte-order mark are allowed.
    """
    with click.open_file(path, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{file_name(path)} is larger than {MAX_FILE_BYTES >> 20} MB: split it")
    lines = {}
    for number, raw in enumerate(content.splitlines(), 1):
        try:
            line = raw.decode("utf-8-sig").strip()
        except UnicodeDecodeError as error:
            raise UserError(
                f"{file_name(path)}, line {number} is not UTF-8: save the file as UTF-8 text"
            ) from error
        if line and not line.startswith("#"):
            lines[number] = line
    return lines


def read_list(path: str, parse: Callable[[str], Iterable[T]]) -> list[T]:
    """All that `parse` makes of those lines. A UserError of its own gains the line's number."""
    items: list[T] = []
    for number, line in read_lines(path).items():
        try:
            items += parse(line)
        except UserError as error:
            raise UserError(f"{file_name(path)}, line {number}: {error}") from error
    return items


def file_name(path: str) -> str:
    return "standard input" if path == "-" else path


def write_list(path: str, lines: Iterable[str]) -> None:
    """In UTF-8, whatever the locale. "-" is standard output."""
    with click.open_file(path, "wb") as file:
        file.writelines(f"{line}\n".encode() for line in lines)


def seconds_in(span: str) -> float | None:
    """Of "90m", "3 days" or "1h 30m". None if it is no span."""
    if not re.fullmatch(f"(?:{_PART})+", span := span.lower()):
        return None
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, span))


def period(text: str, now: datetime) -> tuple[float, float]:
    """Its start and end. A date lasts all day, "2h" is that long ago, and a time with no zone is local."""
    words = " ".join(text.lower().replace(",", " ").split())
    seconds = 0 if words == "now" else seconds_in(re.sub("^last |^-|ago$", "", words))
    if seconds is not None:
        return now.timestamp() - seconds, now.timestamp() - seconds
    with suppress(ValueError, OverflowError):
        if clock := re.search(_CLOCK, words):
            day = _day(words[: clock.start()] or "today", now)
            start = datetime.combine(day, _parsed(clock[1].replace(" ", ""), _CLOCKS).time()).timestamp()
            return start, start + (1 if clock[1].count(":") == 2 else 60)
        day = _day(words, now)
        return day.timestamp(), (day + timedelta(days=1)).timestamp()
    with suppress(ValueError, OverflowError):
        start = datetime.fromisoformat(words.upper()).timestamp()
        return start, start + 1
    raise UserError(
        f'{text!r} is not a time; write it like 2h, "3 days", yesterday, 14:30 or "2027-01-31 14:30"'
    )


def _day(words: str, now: datetime) -> datetime:
    """A weekday, or a date without a year, is the latest such day."""
    today = datetime.combine(now, datetime.min.time())
    days_ago = {"today": 0, "yesterday": 1}
    for number, name in enumerate(_WEEKDAYS):
        days_ago[name] = days_ago[name[:3]] = (today.weekday() - number) % 7
    if words in days_ago:
        return today - timedelta(days=days_ago[words])
    for year in (today.year, today.year - 1):
        with suppress(ValueError):
            if (day := _parsed(f"{words} {year}", _DATES)) <= today:
                return day
    return _parsed(words, _DATES)


def _parsed(words: str, forms: tuple[str, ...]) -> datetime:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(words, form)
    raise ValueError(words)
