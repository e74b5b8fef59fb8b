"""Messages as the matrices that scikit-learn fits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from spamguard.batches import in_batches
from spamguard.classifier.addressees import addressees
from spamguard.classifier.features import Buckets, Features, Found
from spamguard.message.record import Message

Rows = NDArray[np.intp]
Labels = NDArray[np.bool_]
Floats = NDArray[np.float64]


class Group(IntEnum):
    SPAM = 0
    HAM = 1  # Good mail from the time that the spam covers.
    OLDER_HAM = 2  # Junk is often emptied after a month, while the Inbox goes back years.
    REFERENCE = 3  # Our own good mail of common kinds.


@dataclass
class Dataset:
    """The site's examples, oldest first, then any reported mail, then any reference mail."""

    features: Features
    buckets: list[Buckets]
    edges: NDArray[np.intp]  # For each example, where each view's buckets start.
    addressees: list[set[int]]
    groups: NDArray[np.int8]
    reported: Rows = field(default_factory=lambda: np.empty(0, np.intp))

    @classmethod
    def of(cls, features: Features, grouped: Iterable[tuple[Message, Group]]) -> "Dataset":
        buckets: list[Buckets] = []
        written_to: list[set[int]] = []
        edges, groups = [], []
        for batch in in_batches(grouped):
            messages = [message for message, _ in batch]
            found = features.of(messages)
            buckets += np.split(found.buckets, found.edges[1:, 0])
            edges.append(found.edges - found.edges[:, :1])
            written_to += map(addressees, messages)
            groups += [group for _, group in batch]
        return cls(features, buckets, np.concatenate(edges), written_to, np.array(groups, np.int8))

    def found(self, rows: Sequence[int]) -> Found:
        """As the scorer takes them."""
        edges = self.edges[list(rows)]
        starts = edges[:, -1:].cumsum(axis=0) - edges[:, -1:]
        return Found(np.concatenate([self.buckets[row] for row in rows]), starts + edges)

    @cached_property
    def is_spam(self) -> Labels:
        return np.asarray(self.groups == Group.SPAM)

    def set_apart(self, reported: Rows) -> None:
        """These rows are users' reports, which lie in no stretch of the site's history."""
        self.reported = reported
        for row in reported[self.is_spam[reported]]:
            self.addressees[row] = set()  # Somebody's spam says nothing of what their good mail is like.

    def members(self, group: Group) -> Rows:
        return np.flatnonzero(self.groups == group)

    def between(self, start: float, end: float) -> Rows:
        """The site's examples in the same stretch of each group's history: (0, 0.5) is the earlier halves."""
        groups = (group for group in Group if group is not Group.REFERENCE)
        members = [np.setdiff1d(self.members(group), self.reported) for group in groups]
        stretches = [rows[int(start * len(rows) + 0.5) : int(end * len(rows) + 0.5)] for rows in members]
        return np.sort(np.concatenate(stretches))

    def span(self, view: int) -> slice:
        """One view's buckets, among all."""
        return slice(*self.features.edges[view : view + 2].tolist())

    def lengths(self, rows: Rows, view: int) -> Rows:
        """How many features each of these examples has in one view."""
        return np.asarray(self.edges[rows, view + 1] - self.edges[rows, view])

    def matrix(self, rows: Rows, view: int, buckets: Rows) -> csr_array:
        """Which of these buckets, all of one view and counted from its start, each example has."""
        span = self.span(view)
        stretches = self.edges[rows, view : view + 2]
        found = np.concatenate(
            [self.buckets[row][start:end] for row, (start, end) in zip(rows, stretches, strict=True)]
        ).view(np.int32)
        found -= span.start
        starts = np.append(0, self.lengths(rows, view)).cumsum(dtype=np.int32)
        shape = (len(rows), span.stop - span.start)
        return csr_array((np.ones(len(found), np.bool_), found, starts), shape)[:, buckets]
