"""A corpus in the TREC spam track's layout: `ham|spam PATH` on each line, in order of arrival."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from spamguard.errors import UserError
from spamguard.mailboxes import StoredMail
from spamguard.mailboxes.formats import read_file

MAX_LINE_CHARACTERS = 4200  # A label and Linux's longest path.
_QUOTED_CHARACTERS = 60
_IS_SPAM = {"ham": False, "spam": True}


class IndexLine(NamedTuple):
    is_spam: bool
    path: str


def read_index(index: Path) -> list[IndexLine]:
    """Every line is checked now, so that a mistake in the last does not come out after training."""
    entries = []
    try:
        with index.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = iter(partial(file.readline, MAX_LINE_CHARACTERS), "")
            for number, line in enumerate(lines, 1):
                if line.strip() and not line.lstrip().startswith("#"):
                    entries.append(_entry(line, index, number))
    except OSError as error:
        raise UserError(f"Cannot read the index {str(index)!r}: {error.strerror}; check the path") from None
    if not entries:
        raise UserError(
            f"The index {str(index)!r} is empty: give it a `ham PATH` or `spam PATH` on each line"
        )
    return entries


def _entry(line: str, index: Path, number: int) -> IndexLine:
    where = f"Line {number} of {str(index)!r}"
    label, *name = line.strip().split(maxsplit=1)
    if label.lower() not in _IS_SPAM or not name or "\0" in line or len(line) == MAX_LINE_CHARACTERS:
        raise UserError(
            f"{where} is {line.strip()[:_QUOTED_CHARACTERS]!r}: write `ham PATH` or `spam PATH`, in UTF-8"
        )
    path = index.parent / name[0]
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise UserError(
            f"{where} names {str(path)!r}, which is not a readable file: paths are relative to the index"
        )
    return IndexLine(_IS_SPAM[label.lower()], str(path))


def indexed_mail(entries: Iterable[IndexLine]) -> Iterator[tuple[StoredMail, bool]]:
    """Each message, and whether it is spam."""
    for entry in entries:
        found, _ = read_file(entry.path, is_one_message=True)
        yield from ((mail, entry.is_spam) for mail, _ in found)
