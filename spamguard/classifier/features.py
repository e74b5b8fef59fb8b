"""Messages as the sets of buckets that their features fall in.

A call of NumPy costs as much as its work on a whole message, so each call serves several.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamguard.batches import MAX_ITEMS
from spamguard.classifier.views import VIEWS, Hashed, Hashes
from spamguard.classifier.words import Segmenter
from spamguard.message.record import Message

# Raise this when a change moves features to other buckets: older models are then refused, not misread.
FEATURES_VERSION = 1

Buckets = NDArray[np.uint32]

_SCATTER = np.uint32(2654435761)  # 2**32 over the golden ratio: the product's top bits depend on all.
_SHIFTS = [np.uint32(32 - bits) for bits in range(32)]
_BUCKET_BITS = sum(1 << view.bits for view in VIEWS.values()).bit_length()
_BUCKET_MASK = np.uint32((1 << _BUCKET_BITS) - 1)
# Above its bucket, a feature carries its message's number, so that one sort serves them all.
_NUMBERS = np.arange(MAX_ITEMS, dtype=np.uint32) << _BUCKET_BITS


class Found(NamedTuple):
    """The features of some messages."""

    buckets: Buckets  # Message after message; in order, and each bucket once.
    edges: NDArray[np.intp]  # For each message, where each view's buckets start, and where the last's end.


class Features:
    """Some views, with their buckets numbered one view after another."""

    def __init__(self, view_names: Sequence[str], segmenter: Segmenter) -> None:
        self.views = [VIEWS[name] for name in view_names]
        self.segmenter = segmenter
        self.edges = np.array([0, *accumulate(1 << view.bits for view in self.views)], np.uint32)
        self._numbered_edges = _NUMBERS[:, None] + self.edges

    def of(self, messages: Sequence[Message]) -> Found:
        """For a batch of at least one message."""
        buckets = self.placed([view.hashes(messages, self.segmenter) for view in self.views])
        buckets.sort()
        is_new = np.empty(len(buckets), np.bool_)
        is_new[:1] = True
        np.not_equal(buckets[1:], buckets[:-1], out=is_new[1:])
        buckets = buckets.compress(is_new)
        edges = buckets.searchsorted(self._numbered_edges[: len(messages)])
        buckets &= _BUCKET_MASK
        return Found(buckets, edges)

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
