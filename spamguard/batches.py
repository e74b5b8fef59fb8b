"""Taking messages a few at a time, and taking those through the same code together.

A message runs through more code than the processor's caches hold. So a step costs far less if another message
has just taken it, and a call of NumPy costs little more for several messages than for one.
"""

import types
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Sequence
from typing import Any, TypeVar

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


@types.coroutine
def keep_in_step() -> Generator[None, None, None]:
    """Lets the others of a batch come as far. It needs no event loop, unlike `asyncio.sleep(0)`."""
    yield


def run_in_step(coroutines: Sequence[Coroutine[Any, Any, Item]]) -> list[Item]:
    """Their results, without an event loop. They may await nothing but `keep_in_step`."""
    results: dict[int, Item] = {}
    while len(results) < len(coroutines):
        for place, coroutine in enumerate(coroutines):
            try:
                if place not in results and coroutine.send(None) is not None:
                    raise AssertionError("a check waited, with no event loop to wake it")
            except StopIteration as done:
                results[place] = done.value
    return [results[place] for place in range(len(coroutines))]
