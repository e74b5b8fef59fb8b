"""What the benchmarks share: reading and dividing a corpus, and printing a table.

Nothing here may load NumPy: its pages would be shared with a daemon, which would then look smaller.
"""

import argparse
import os
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from email.message import EmailMessage
from pathlib import Path
from typing import NamedTuple, TypeVar

from spamguard.evaluation.index import IndexLine, read_index

LOOPBACK = "127.0.0.1"
SAMPLE = Path(__file__).resolve().parents[1] / "corpus"
os.environ["SPAMGUARD_OFFLINE"] = "1"  # A corpus names thousands of strangers' domains.

T = TypeVar("T")


def arguments(docstring: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=docstring, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("index", type=Path, help="`ham PATH` or `spam PATH` on each line, oldest first")
    return parser


def add_split(parser: argparse.ArgumentParser, train: float, most: int) -> None:
    parser.add_argument(
        "--train", type=float, default=train, help="a fraction of each class, or a number (%(default)s)"
    )
    parser.add_argument("--most", type=int, default=most, help="later messages to judge (%(default)s)")


def split(index: Path, train: float, most: int) -> tuple[list[IndexLine], list[IndexLine]]:
    """The earliest part of each class, and an even sample of the rest."""
    entries = read_index(index)
    sizes = Counter(entry.is_spam for entry in entries)
    left = {is_spam: int(train if train >= 1 else train * size) for is_spam, size in sizes.items()}
    parts: dict[bool, list[IndexLine]] = {True: [], False: []}
    for entry in entries:
        parts[left[entry.is_spam] > 0].append(entry)
        left[entry.is_spam] -= 1
    return parts[True], evenly(parts[False], most)


def evenly(items: Sequence[T], most: int) -> list[T]:
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def read(entry: IndexLine) -> bytes:
    return Path(entry.path).read_bytes()


def labelled(entries: Iterable[IndexLine]) -> Iterator[tuple[bytes, bool]]:
    return ((read(entry), entry.is_spam) for entry in entries)


def with_crlf(stored: bytes) -> bytes:
    """A bare CR is left to the filter."""
    return re.sub(rb"\r?\n", b"\r\n", stored.removesuffix(b"\n") + b"\n")


def without_separator(stored: bytes) -> bytes:
    return stored.partition(b"\n")[2] if stored.startswith(b"From ") else stored


def with_attachment(megabytes: int) -> bytes:
    """A short letter and a file of random bytes, which base64 makes a third larger."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "ann@client.example", "bob@example.com", "The film"
    message.set_content("Here is the film of Saturday's match.")
    message.add_attachment(random.Random(0).randbytes(megabytes * 10**6), "video", "mp4", filename="film.mp4")
    return message.as_bytes()


def lay_out(folder: Path, messages: Iterable[bytes]) -> Path:
    """As files in order, whose names say nothing of their labels."""
    folder.mkdir()
    for number, raw in enumerate(messages):
        (folder / f"{number:07}.eml").write_bytes(raw)
    return folder


class TrainingFolders(NamedTuple):
    """Two folders to train from."""

    ham: Path
    spam: Path

    @classmethod
    def of(cls, mail: Iterable[tuple[bytes, bool]], work: Path) -> "TrainingFolders":
        folders = cls(work / "ham", work / "spam")
        for folder in folders:
            folder.mkdir()
        for number, (raw, is_spam) in enumerate(mail):
            (folders[is_spam] / f"{number:07}.eml").write_bytes(raw)
        return folders


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)  # SpamAssassin gives up root.
        yield Path(name)


def show(*cells: object) -> None:
    """One row of a table, with tabs between. A measured figure gets three digits."""
    print(*(_rounded(cell) if isinstance(cell, float) else cell for cell in cells), sep="\t", flush=True)


def _rounded(figure: float) -> str:
    return f"{figure:.3g}" if figure < 100 else f"{figure:.0f}"
