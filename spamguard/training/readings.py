"""What a fit needs of each message, in two bytes for each feature: these are most of training's memory."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamguard.batches import in_batches
from spamguard.classifier.addressees import addressees
from spamguard.classifier.examples import Example
from spamguard.classifier.features import Features
from spamguard.message.disguises import has_chinese
from spamguard.message.record import Message

PAGE = 2**16  # Buckets. Every view has a whole number of pages.


class Reading(Struct, gc=False):
    places: NDArray[np.uint16]  # Of its buckets, in order, each within its page.
    edges: NDArray[np.int32]  # Where each page's places start, and where the last's end.
    addressees: set[int]
    has_chinese: bool


def read(features: Features, messages: Iterable[Message]) -> Iterator[Reading]:
    pages = np.arange(0, features.edges[-1] + 1, PAGE, dtype=np.uint32)
    for batch in in_batches(messages):
        found = features.of(batch)
        for message, buckets in zip(batch, np.split(found.buckets, found.edges[1:, 0]), strict=True):
            edges = buckets.searchsorted(pages).astype(np.int32)
            yield Reading(buckets.astype(np.uint16), edges, addressees(message), has_chinese(message.text))


def read_examples(features: Features, examples: Sequence[Example]) -> list[Reading]:
    """Each keeps its reading, since a refit makes up to six models of nearly the same examples."""
    manner = (*[view.name for view in features.views], features.segmenter)
    unread = [example for example in examples if manner not in example.derived]
    for example, reading in zip(unread, read(features, map(Example.message, unread)), strict=True):
        example.derived[manner] = reading
    return [example.derived[manner] for example in examples]
