"""What the checks on images share: telling whether there are any, and keeping their work off the loop."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from spamguard.checks.check import Found, Scan
from spamguard.images import ImageError
from spamguard.message.record import Message
from spamguard.verdict import Finding

IMAGES_SKIPPED = "IMAGES_SKIPPED"

Result = TypeVar("Result")


def has_images(message: Message) -> bool:
    return any(file.real_type.startswith("image/") for file in message.files)


class Lane:
    """One thread, and room for so many messages. More are turned away, so no queue can build up."""

    def __init__(self, room: int, purpose: str) -> None:
        self._room, self._purpose = threading.Semaphore(room), purpose
        self._thread = ThreadPoolExecutor(1)

    async def findings(
        self, scan: Scan, work: Callable[[], Result], judge: Callable[[Result], Found], recipients: int
    ) -> Found:
        """What `judge` makes of the result of `work`. If that fails, a finding says so."""
        try:
            return judge(await self._on_thread(work) if scan.has_loop else work())
        except ImageError as error:
            return [(Finding(IMAGES_SKIPPED, 0.0, f"images were not {self._purpose}: {error}"),)] * recipients

    async def _on_thread(self, work: Callable[[], Result]) -> Result:
        import asyncio

        if not self._room.acquire(blocking=False):
            raise ImageError("the worker was busy with other images")
        job = self._thread.submit(work)
        job.add_done_callback(lambda _: self._room.release())  # Not before, even if the client has left.
        return await asyncio.wrap_future(job)
