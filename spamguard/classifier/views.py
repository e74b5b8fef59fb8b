"""The ways in which the classifier looks at a message. Each view has features and weights of its own.

No view reads Received lines, dates or recipients' addresses. They change with the site and the season
rather than with the mail, and differ between a stored copy and the one that each server is shown.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from stringzilla import translate

from spamguard.classifier.habits import AUTHORS_FIELDS, SHAPES, habits
from spamguard.classifier.word_hashes import hashes_of, is_telling
from spamguard.classifier.words import Segmenter, distinct_words
from spamguard.message.record import Message, once_per_message

Hashes = NDArray[np.uint32]
Hashed = tuple[Hashes, Sequence[int]]  # Those of some messages in a row, and how many each has.

# Reading further costs time and, on public corpora, catches no more.
WORDS_CHARACTERS = 8000
TEXT_CHARACTERS = 3000
_LINKS, _LINK_CHARACTERS, _FIELD_CHARACTERS = 10, 60, 200

# Four bytes of it are four Latin letters or two Chinese characters: about a word's worth of either.
ENCODING = "gb18030"
_GRAM = np.dtype("<u4")
_NO_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_PHRASE = re.compile(r"[^\s,.:;!?]*(?:[\s,.:;!?]+|$)")


@dataclass(frozen=True)
class WordView:
    name: str
    bits: int  # The view has 2**bits buckets.

    def hashes(self, messages: Sequence[Message], segmenter: Segmenter) -> Hashed:
        texts = [_spaced(message, segmenter) for message in messages]
        hashes, starts = hashes_of(b" ".join(texts))
        telling = is_telling(hashes)
        edges = starts.compress(telling).searchsorted([0, *accumulate([len(text) + 1 for text in texts])])
        return hashes.compress(telling), (edges[1:] - edges[:-1]).tolist()

    def labels(self, message: Message, segmenter: Segmenter) -> list[str]:
        """What each of the hashes stands for, in words that a person can read."""
        spaced = _spaced(message, segmenter)
        return [word.decode() for word in compress(spaced.split(), is_telling(hashes_of(spaced)[0]))]


@dataclass(frozen=True)
class HabitView:
    name: str
    bits: int

    def hashes(self, messages: Sequence[Message], segmenter: Segmenter) -> Hashed:
        found = list(map(habits, messages))
        checksums = map(crc32, map(str.encode, chain.from_iterable(found)))
        return np.fromiter(checksums, np.uint32), list(map(len, found))

    def labels(self, message: Message, segmenter: Segmenter) -> list[str]:
        return habits(message)


@dataclass(frozen=True)
class GramView:
    """Features that are every run of four bytes in some lines. They survive odd spelling."""

    name: str
    bits: int
    lines: Callable[[Message], Iterable[str]]
    by_phrase: bool = False  # Explain by the words within a line, not by the line.
    alphabet: bytes | None = None

    def hashes(self, messages: Sequence[Message], segmenter: Segmenter) -> Hashed:
        texts = [encoded("\n".join(lines)) for lines in map(self.lines, messages)]
        return runs([text.translate(self.alphabet) for text in texts] if self.alphabet else texts)

    def labels(self, message: Message, segmenter: Segmenter) -> list[str]:
        """Each run stands for the line or phrase that holds its second byte."""
        text = "\n".join(self.lines(message))
        pieces = _PHRASE.findall(text) if self.by_phrase else text.splitlines(keepends=True)
        labels = [piece.strip().rstrip(",.:;") for piece in pieces]
        return [label for label, piece in zip(labels, pieces, strict=True) for _ in encoded(piece)][1:-2]


@dataclass(frozen=True)
class LayoutView:
    """Every run of six bytes of the text as written, with its letters and digits reduced to their kind."""

    name: str
    bits: int

    def hashes(self, messages: Sequence[Message], segmenter: Segmenter) -> Hashed:
        written = [f"{message.subject}\n{message.text[:TEXT_CHARACTERS]}".encode() for message in messages]
        shapes = [translate(text[:TEXT_CHARACTERS], SHAPES) for text in written]
        heads, counts = runs([shape[:-2] for shape in shapes])
        tails, _ = runs([shape[2:] for shape in shapes])
        heads *= np.uint32(31337)
        heads += tails
        return heads, counts

    def labels(self, message: Message, segmenter: Segmenter) -> list[str]:
        return ["punctuation, capitals and spacing"] * len(self.hashes([message], segmenter)[0])


def encoded(text: str) -> bytes:
    return text.encode("ascii" if text.isascii() else ENCODING)


def runs(texts: list[bytes]) -> Hashed:
    """Every four bytes in a row, as a number."""
    counts = [max(len(text) - 3, 0) for text in texts]
    grams = [np.ndarray((count,), _GRAM, text, 0, (1,)) for text, count in zip(texts, counts, strict=True)]
    return np.concatenate(grams), counts


def words_of(message: Message, segmenter: Segmenter) -> set[bytes]:
    """The distinct words that the classifier reads."""
    return distinct_words(_spaced(message, segmenter))


@once_per_message
def _spaced(message: Message, segmenter: Segmenter) -> bytes:
    return segmenter.spaced(message.plain[:WORDS_CHARACTERS])


def _text(message: Message) -> list[str]:
    return [message.plain[:TEXT_CHARACTERS], *[link[:_LINK_CHARACTERS] for link in message.links[:_LINKS]]]


def _fields(message: Message, names: Iterable[str]) -> list[str]:
    headers = message.headers
    return [f"{name}: {headers[name][:_FIELD_CHARACTERS]}" for name in names if name in headers]


View = WordView | HabitView | GramView | LayoutView

TEXT = GramView("text", 19, _text, by_phrase=True)
_ALL: tuple[View, ...] = (
    WordView("words", 19),
    TEXT,
    LayoutView("layout", 17),
    GramView("sender", 17, lambda message: _fields(message, ("from", "reply-to"))),
    GramView("header", 18, lambda message: _fields(message, AUTHORS_FIELDS), alphabet=_NO_DIGITS),
    HabitView("habits", 16),
)
VIEWS = {view.name: view for view in _ALL}
