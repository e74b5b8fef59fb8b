"""Letting the messages of a busy worker go through the engine together.

They then take each stage one after another, while its code is in the processor's caches, and share
the calls of NumPy. A worker that gets one message at a time never waits.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    import asyncio

MAX_WAIT_SECONDS = 0.002  # The event loop counts whole milliseconds, so it may be up to one less.
MAX_SIZE = 8  # A longer one gains little more.

Item = TypeVar("Item")
Result = TypeVar("Result")


class Convoy(Generic[Item, Result]):
    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]]) -> None:
        """`work` gives a result for each item, and never raises."""
        self._work = work
        self._items: list[Item] = []
        self._waiting: list[asyncio.Future[Result]] = []
        self._last_size = 0
        self._departure: asyncio.Handle | None = None

    def join(self, item: Item) -> "asyncio.Future[Result]":
        import asyncio  # Not above, since commands have no event loop and must start quickly.

        loop = asyncio.get_running_loop()
        self._items.append(item)
        self._waiting.append(turn := loop.create_future())
        if len(self._waiting) >= MAX_SIZE:
            self._depart()
        elif self._departure is None:
            is_busy = self._last_size > 1
            self._departure = loop.call_later(MAX_WAIT_SECONDS if is_busy else 0, self._depart)
        return turn

    def _depart(self) -> None:
        if self._departure:
            self._departure.cancel()
        items, waiting = self._items, self._waiting
        self._items, self._waiting, self._departure, self._last_size = [], [], None, len(items)
        for turn, result in zip(waiting, self._work(items), strict=True):
            if not turn.done():
                turn.set_result(result)
