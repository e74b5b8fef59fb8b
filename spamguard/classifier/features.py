"""A message's features, in six views, each with weights of its own.

No view reads Received lines, dates or recipients' addresses. They change with the site and the season
rather than with the mail, and differ between a stored copy and the one that each server is shown.
A call of NumPy costs as much as its work on a whole message, so each call serves several.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from stringzilla import translate

from spamguard.batches import MAX_ITEMS
from spamguard.classifier.habits import AUTHORS_FIELDS, SHAPES, habits
from spamguard.classifier.words import Segmenter, distinct_words, hashes_of, is_telling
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

# Raise this when a change moves features to other buckets: older models are then refused, not misread.
FEATURES_VERSION = 1

Buckets = NDArray[np.uint32]

_SCATTER = np.uint32(2654435761)  # 2**32 over the golden ratio: the product's top bits depend on all.
_SHIFTS = [np.uint32(32 - bits) for bits in range(32)]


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


_BUCKET_BITS = sum(1 << view.bits for view in VIEWS.values()).bit_length()
_BUCKET_MASK = np.uint32((1 << _BUCKET_BITS) - 1)
# Above its bucket, a feature carries its message's number, so that one sort serves them all.
_NUMBERS = np.arange(MAX_ITEMS, dtype=np.uint32) << _BUCKET_BITS


class FeatureSets(NamedTuple):
    """The features of some messages."""

    buckets: Buckets  # Message after message; in order, and each bucket once.
    edges: NDArray[np.intp]  # For each message, where each view's buckets start, and where the last's end.


class Features:
    """Some views, with their buckets numbered one view after another."""

    def __init__(self, view_names: Sequence[str], segmenter: Segmenter) -> None:
        self.views = [VIEWS[name] for name in view_names]
        self.segmenter = segmenter
        self.edges = np.array([0, *accumulate([1 << view.bits for view in self.views])], np.uint32)
        self._numbered_edges = _NUMBERS[:, None] + self.edges

    def of(self, messages: Sequence[Message]) -> FeatureSets:
        """For a batch of at least one message."""
        buckets = self.placed([view.hashes(messages, self.segmenter) for view in self.views])
        buckets.sort()
        is_new = np.empty(len(buckets), np.bool_)
        is_new[:1] = True
        np.not_equal(buckets[1:], buckets[:-1], out=is_new[1:])
        buckets = buckets.compress(is_new)
        edges = buckets.searchsorted(self._numbered_edges[: len(messages)])
        buckets &= _BUCKET_MASK
        return FeatureSets(buckets, edges)

    def placed(self, by_view: Sequence[Hashed]) -> Buckets:
        """The bucket of each hash, under its message's number."""
        buckets = np.concatenate(
            [scattered(hashes, view.bits) for (hashes, _), view in zip(by_view, self.views, strict=True)]
        )
        counts = np.array([counts for _, counts in by_view])
        buckets += self._numbered_edges[: counts.shape[1], :-1].T.repeat(counts.ravel())
        return buckets


def scattered(hashes: Hashes, bits: int) -> Buckets:
    """Turns them, in place, into buckets of a view."""
    hashes *= _SCATTER
    hashes >>= _SHIFTS[bits]
    return hashes
