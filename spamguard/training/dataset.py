"""The examples as the learners take them: their features, counts of those, and matrices."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamguard.batches import in_batches
from spamguard.checks.phishing.mail import ShownMail
from spamguard.checks.phishing.search import signs_in
from spamguard.checks.phishing.sender import facts_about
from spamguard.classifier.examples import Example
from spamguard.classifier.features import Features, FeatureSets
from spamguard.classifier.model import Model
from spamguard.message.disguises import has_chinese
from spamguard.message.record import Message

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PAGE = 2**16  # Buckets. Every view has a whole number of pages.
_RUN = 256  # Rows. The work on so many stays in the processor's caches.
_LEFT_OUT = -1  # In place of the column of a bucket that has none.

Rows = NDArray[np.intp]
Labels = NDArray[np.bool_]
Floats = NDArray[np.float64]
Counts = NDArray[np.int32]


class FeatureRow(Struct, gc=False):
    places: NDArray[np.uint16]  # Of its buckets, in order, each within its page.
    edges: NDArray[np.int32]  # Where each page's places start, and where the last's end.
    by_starter: float  # Its margin for the text and the making of the message,
    by_facts: float  # and for the facts about the sender.
    has_chinese: bool


def read(
    features: Features, messages: Iterable[Message], starter: Model | None = None
) -> Iterator[FeatureRow]:
    pages = np.arange(0, features.edges[-1] + 1, PAGE, dtype=np.uint32)
    for batch in in_batches(messages):
        found = features.of(batch)
        margins = starter.margins(found).tolist() if starter else [0.0] * len(batch)
        each = zip(batch, np.split(found.buckets, found.edges[1:, 0]), margins, strict=True)
        for message, buckets, margin in each:
            edges = buckets.searchsorted(pages).astype(np.int32)
            by_facts = _margin_of_facts(message, starter) if starter else 0.0
            yield FeatureRow(buckets.astype(np.uint16), edges, margin, by_facts, has_chinese(message.text))


def _margin_of_facts(message: Message, starter: Model) -> float:
    """With every sign. A scan seeks signs only near the line, but here the line is yet to be placed."""
    mail = ShownMail(message)
    return sum(starter.about.facts.get(name, 0.0) for name in (*facts_about(mail), *signs_in(mail)))


def read_examples(features: Features, examples: Sequence[Example], starter: Model | None) -> list[FeatureRow]:
    """Each keeps its reading, since a refit makes up to six models of nearly the same examples."""
    manner = (*[view.name for view in features.views], features.segmenter, starter)
    unread = [example for example in examples if manner not in example.derived]
    for example, reading in zip(unread, read(features, map(Example.message, unread), starter), strict=True):
        example.derived[manner] = reading
    return [example.derived[manner] for example in examples]


class ExampleGroup(IntEnum):
    SPAM = 0
    HAM = 1  # Good mail from the time that the spam covers.
    OLDER_HAM = 2  # Junk is often emptied after a month, while the Inbox goes back years.
    REFERENCE = 3  # Our own good mail of common kinds,
    REFERENCE_SPAM = 4  # and spam in the same languages, so that no language reads as good in itself.


class Dataset:
    """The site's examples, oldest first, then any reported mail, then any reference mail."""

    def __init__(
        self,
        features: Features,
        readings: Sequence[FeatureRow],
        groups: Sequence[ExampleGroup],
        starter: Model | None = None,
    ) -> None:
        self.features, self.starter = features, starter
        self.starter_share = 0.0
        self.groups = np.array(groups, np.int8)
        self.by_facts = np.array([reading.by_facts for reading in readings])
        self.by_starter = np.array([reading.by_starter for reading in readings]) + self.by_facts
        self.has_chinese = [reading.has_chinese for reading in readings]
        self.reported: Rows = np.empty(0, np.intp)  # These lie in no stretch of the site's history.
        self.whole = slice(0, int(features.edges[-1]))  # The span of all views.
        self._places = [reading.places for reading in readings]
        self._edges = np.array([reading.edges for reading in readings])

    @classmethod
    def of(cls, features: Features, grouped: Sequence[tuple[Message, ExampleGroup]]) -> "Dataset":
        messages, groups = zip(*grouped, strict=True)
        return cls(features, list(read(features, messages)), groups)

    @cached_property
    def is_spam(self) -> Labels:
        return np.isin(self.groups, [ExampleGroup.SPAM, ExampleGroup.REFERENCE_SPAM])

    @cached_property
    def is_reference(self) -> Labels:
        return np.asarray(self.groups >= ExampleGroup.REFERENCE)

    def members(self, group: ExampleGroup) -> Rows:
        return np.flatnonzero(self.groups == group)

    def between(self, start: float, end: float) -> Rows:
        """The site's examples in the same stretch of each group's history: (0, 0.5) is the earlier halves."""
        groups = (group for group in ExampleGroup if group < ExampleGroup.REFERENCE)
        members = [np.setdiff1d(self.members(group), self.reported) for group in groups]
        stretches = [rows[int(start * len(rows) + 0.5) : int(end * len(rows) + 0.5)] for rows in members]
        return np.sort(np.concatenate(stretches))

    def span(self, view: int) -> slice:
        """One view's buckets, among all."""
        return slice(*self.features.edges[view : view + 2].tolist())

    def lengths(self, rows: Rows, span: slice) -> Rows:
        """How many features each of these examples has in a span."""
        starts, ends = self._edges[rows, span.start // PAGE], self._edges[rows, span.stop // PAGE]
        return np.asarray(ends - starts, np.intp)

    def buckets(self, rows: Rows, span: slice) -> Rows:
        """Those that each of these examples has in a span, one after another, counted from its start."""
        edges = self._edges[rows, span.start // PAGE : span.stop // PAGE + 1]
        stretches = zip(rows.tolist(), edges[:, 0].tolist(), edges[:, -1].tolist(), strict=True)
        pages = np.tile(np.arange(0, span.stop - span.start, PAGE), len(rows))
        buckets = pages.repeat(np.diff(edges).ravel())
        buckets += np.concatenate([self._places[row][start:end] for row, start, end in stretches])
        return buckets

    def found(self, rows: Rows) -> FeatureSets:
        """As the scorer takes them."""
        edges = self._edges[rows][:, self.features.edges // PAGE]
        starts = edges[:, -1:].cumsum(axis=0) - edges[:, -1:]
        return FeatureSets(self.buckets(rows, self.whole).astype(np.uint32), starts + edges)


def in_runs(rows: Rows) -> list[Rows]:
    return [rows[start : start + _RUN] for start in range(0, len(rows), _RUN)]


@dataclass(frozen=True)
class FeatureCounts:
    counts: Counts  # A row for each group, a column for each bucket.
    sizes: list[int]  # Of the groups.

    @classmethod
    def of(cls, data: Dataset, rows: Rows) -> "FeatureCounts":
        counts = np.zeros((len(ExampleGroup), data.features.edges[-1]), np.int32)
        one = np.int32(1)  # With another type than the counts', `add.at` takes its slow path.
        for group in ExampleGroup:
            for some in in_runs(rows[data.groups[rows] == group]):
                np.add.at(counts[group], data.buckets(some, data.whole), one)
        return cls(counts, np.bincount(data.groups[rows], minlength=len(ExampleGroup)).tolist())

    def seen(self) -> NDArray[np.bool_]:
        return np.asarray(self.counts.any(axis=0))

    def only(self, buckets: Rows | slice) -> "FeatureCounts":
        return FeatureCounts(self.counts[:, buckets], self.sizes)

    def of_groups(self, *groups: ExampleGroup) -> tuple[Counts, int]:
        """Each bucket's count in these groups together, and their size."""
        counts = self.counts[list(groups)].sum(axis=0, dtype=np.int32)
        return counts, sum(self.sizes[group] for group in groups)


class Columns:
    def __init__(self, data: Dataset, view: int, buckets: Rows) -> None:
        """`buckets` are in order, and counted from the view's start."""
        self.data, self._span, self._count = data, data.span(view), len(buckets)
        self._of_bucket = np.full(self._span.stop - self._span.start, _LEFT_OUT, np.int32)
        self._of_bucket[buckets] = np.arange(len(buckets))

    def lengths(self, rows: Rows) -> Rows:
        """How many features each of these examples has in the whole view."""
        return self.data.lengths(rows, self._span)

    def matrix(self, rows: Rows) -> "csr_array":
        """Which of them each example has."""
        from scipy.sparse import csr_array

        columns = self._of_bucket.take(self.data.buckets(rows, self._span))
        starts = np.append(0, self.lengths(rows)).cumsum(dtype=np.int32)
        matrix = csr_array((columns != _LEFT_OUT, columns, starts), (len(rows), self._count))
        if not matrix.data.all():
            matrix.eliminate_zeros()
        return matrix
