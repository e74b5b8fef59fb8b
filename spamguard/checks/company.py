"""Messages that were read together, and the work that is cheaper when done for them all."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from spamguard.message.record import Message

Result = TypeVar("Result")


class Company:
    def __init__(self, messages: Sequence[Message] = ()) -> None:
        self._messages = messages
        self._done: dict[object, dict[int, Any]] = {}

    def share(self, work: Callable[[Sequence[Message]], Sequence[Result]], message: Message) -> Result:
        """This message's part of the results. The first to ask has the work done for all.

        One that is not of the company, such as a check's altered copy, is worked on alone.
        """
        if len(self._messages) > 1 and work not in self._done:
            self._done[work] = {}
            with suppress(Exception):  # Each then tries alone, so that only the one at fault fails.
                self._done[work] = dict(zip(map(id, self._messages), work(self._messages), strict=True))
        results: dict[int, Result] = self._done.get(work, {})
        return results[id(message)] if id(message) in results else work([message])[0]
