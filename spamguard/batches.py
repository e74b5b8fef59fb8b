"""Taking a long run of messages a few at a time, which is how the classifier is quickest."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

MAX_ITEMS = 64  # More no longer fit in the processor's caches.
MAX_BYTES = 2**20

Item = TypeVar("Item")


def in_batches(items: Iterable[Item], size_of: Callable[[Item], int] = lambda _: 0) -> Iterator[list[Item]]:
    """None is empty. If `items` raises, those that came before are still given."""
    batch: list[Item] = []
    size = 0
    try:
        for item in items:
            batch.append(item)
            size += size_of(item)
            if len(batch) == MAX_ITEMS or size >= MAX_BYTES:
                yield batch
                batch, size = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
