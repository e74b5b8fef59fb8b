"""Letting the messages of a busy worker go through the pipeline together, which `spamguard.batches` explains.

A worker that gets one message at a time never waits. A long message can be built to cost half a second.
So those go one at a time, with room between them.
"""

import time
from collections import deque
from collections.abc import Callable, Sequence, Sized
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    import asyncio

# A batch that is not full waits until the worker has had nothing else to do for so long. The event loop
# counts whole milliseconds, so it may be up to one less.
IDLE_SECONDS = 0.002
MAX_WAIT_SECONDS = 0.02
MAX_SIZE = 8  # A longer one gains little more.
MAX_BYTES = 2**15  # Of a message in a batch. Few are longer.
REST = 0.2  # After a long message, as a share of its time. Other mail needs many turns of the event loop.

Item = TypeVar("Item", bound=Sized)
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]]) -> None:
        """`work` gives a result for each item, and never raises."""
        self._work = work
        self._items: list[Item] = []
        self._waiting: list[asyncio.Future[Result]] = []
        self._last_size = 0
        self._timer: asyncio.Handle | None = None
        self._long: deque[tuple[Item, asyncio.Future[Result]]] = deque()  # The first is under way.
        self._rested_at = 0.0

    def join(self, item: Item) -> "asyncio.Future[Result]":
        import asyncio  # Not above, since commands have no event loop and must start quickly.

        loop = asyncio.get_running_loop()
        turn: asyncio.Future[Result] = loop.create_future()
        if len(item) > MAX_BYTES:
            self._long.append((item, turn))
            if len(self._long) == 1:
                self._call_next()
            return turn
        self._items.append(item)
        self._waiting.append(turn)
        if len(self._waiting) >= MAX_SIZE:
            self._run_batch()
        elif self._timer is None:
            self._wait_for_company(time.monotonic() + MAX_WAIT_SECONDS)
        return turn

    def _wait_for_company(self, deadline: float) -> None:
        def look() -> None:
            has_worked = time.thread_time() - used > IDLE_SECONDS / 10
            if is_busy and has_worked and time.monotonic() < deadline:
                self._wait_for_company(deadline)
            else:
                self._run_batch()

        is_busy, used = self._last_size > 1, time.thread_time()
        self._timer = self._waiting[0].get_loop().call_later(IDLE_SECONDS if is_busy else 0, look)

    def _run_batch(self) -> None:
        if self._timer:
            self._timer.cancel()
        items, waiting = self._items, self._waiting
        self._items, self._waiting, self._timer, self._last_size = [], [], None, len(items)
        for turn, result in zip(waiting, self._work(items), strict=True):
            if not turn.done():
                turn.set_result(result)

    def _run_alone(self) -> None:
        began, (item, turn) = time.monotonic(), self._long[0]
        if not turn.done():
            turn.set_result(self._work([item])[0])
        turn.get_loop().call_soon(self._rest, began)  # By then it has been judged and marked as well.

    def _rest(self, began: float) -> None:
        now = time.monotonic()
        self._rested_at = now + REST * (now - began)
        self._long.popleft()
        if self._long:
            self._call_next()

    def _call_next(self) -> None:
        _, turn = self._long[0]
        turn.get_loop().call_later(self._rested_at - time.monotonic(), self._run_alone)
