"""Text in and out of the commands: safe printing, columns, progress, and lists in files."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import click

from spamguard.errors import UserError

T = TypeVar("T")

_TERMINAL_SECONDS, _LOG_SECONDS = 0.2, 10.0

MAX_FILE_BYTES = 2**26  # Half a million entries, each with a note.


def printable(text: str) -> str:
    """Mail and file names may hold escape sequences, which must not reach a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def printable_message(raw: bytes) -> str:
    """With its own lines and tabs."""
    lines = raw.decode(errors="replace").replace("\r\n", "\n").split("\n")
    return "\n".join(printable(line.expandtabs()) for line in lines)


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
