"""Text in and out of the commands: safe printing, progress, and lists in plain-text files."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import click

from spamguard.errors import UserError

T = TypeVar("T")

_TERMINAL_SECONDS, _LOG_SECONDS = 0.2, 10.0

MAX_FILE_BYTES = 2**26  # Half a million entries, each with a note.


def printable(text: str) -> str:
    """Mail and file names may hold escape sequences, which must not reach a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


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


def read_list(path: str, parse: Callable[[str], T]) -> list[T]:
    """What `parse` makes of each line that is not empty or a # comment, stripped. "-" is standard input.

    Any line ends and a byte-order mark are allowed. `parse` refuses a line with a UserError, which gains the
    line's number. Nothing is returned then.
    """
    name = "standard input" if path == "-" else path
    with click.open_file(path, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{name} is larger than {MAX_FILE_BYTES >> 20} MB: split it")
    items = []
    for number, raw in enumerate(content.splitlines(), 1):
        try:
            line = raw.decode("utf-8-sig").strip()
            if line and not line.startswith("#"):
                items.append(parse(line))
        except UnicodeDecodeError as error:
            raise UserError(f"{name}, line {number} is not UTF-8: save the file as UTF-8 text") from error
        except UserError as error:
            raise UserError(f"{name}, line {number}: {error}") from error
    return items


def write_list(path: str, lines: Iterable[str]) -> None:
    """In UTF-8, whatever the locale. "-" is standard output."""
    with click.open_file(path, "wb") as file:
        file.writelines(f"{line}\n".encode() for line in lines)
