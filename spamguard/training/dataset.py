"""The examples of a training, by row: their features, and where each lies in the site's history."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spamguard.classifier.features import Features, Found
from spamguard.message.record import Message
from spamguard.training.readings import PAGE, Reading, read

Rows = NDArray[np.intp]
Labels = NDArray[np.bool_]
Floats = NDArray[np.float64]

_RUN = 256  # Rows. The work on so many stays in the processor's caches.


class Group(IntEnum):
    SPAM = 0
    HAM = 1  # Good mail from the time that the spam covers.
    OLDER_HAM = 2  # Junk is often emptied after a month, while the Inbox goes back years.
    REFERENCE = 3  # Our own good mail of common kinds.


class Dataset:
    """The site's examples, oldest first, then any reported mail, then any reference mail."""

    def __init__(self, features: Features, readings: Sequence[Reading], groups: Sequence[Group]) -> None:
        self.features = features
        self.groups = np.array(groups, np.int8)
        self.addressees = [reading.addressees for reading in readings]
        self.has_chinese = [reading.has_chinese for reading in readings]
        self.reported: Rows = np.empty(0, np.intp)
        self.whole = slice(0, int(features.edges[-1]))  # The span of all views.
        self._places = [reading.places for reading in readings]
        self._edges = np.array([reading.edges for reading in readings])

    @classmethod
    def of(cls, features: Features, grouped: Sequence[tuple[Message, Group]]) -> "Dataset":
        messages, groups = zip(*grouped, strict=True)
        return cls(features, list(read(features, messages)), groups)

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

    def found(self, rows: Rows) -> Found:
        """As the scorer takes them."""
        edges = self._edges[rows][:, self.features.edges // PAGE]
        starts = edges[:, -1:].cumsum(axis=0) - edges[:, -1:]
        return Found(self.buckets(rows, self.whole).astype(np.uint32), starts + edges)


def in_runs(rows: Rows) -> list[Rows]:
    return [rows[start : start + _RUN] for start in range(0, len(rows), _RUN)]
