"""The message under examination, and where the work on it is done."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from spamguard.checks.authentication.body import Body
from spamguard.checks.authentication.fields import Header

MAX_INLINE_BYTES = 128 * 1024  # Hashed in about a millisecond. Below this a thread costs more than it saves.

_T = TypeVar("_T")


class Evidence:
    def __init__(self, raw: bytes, is_whole: bool) -> None:
        self.header = Header(raw)
        self.body = Body(raw, self.header.body_start)
        self.is_whole = is_whole
        self._is_large = len(raw) > MAX_INLINE_BYTES
        self._turn = asyncio.Lock()

    async def examine(self, work: Callable[[Header, Body], _T]) -> _T:
        """Off the event loop if the message is large; then in turn, so that the body is hashed only once."""
        if not self._is_large:
            return work(self.header, self.body)
        async with self._turn:
            return await asyncio.to_thread(work, self.header, self.body)
