"""Holding a copy that the next hop did not take, and offering it again until it does."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from spamguard.envelope import Envelope
from spamguard.outcome import Outcome, Subscriber
from spamguard.smtp.next_hop import NextHop, Transaction
from spamguard.smtp.paths import EXTENSIONS, Path, parse_recipient, parse_sender
from spamguard.smtp.replies import Reply
from spamguard.spool.store import MAX_DELAY_SECONDS, Spool, SpooledCopy, SpooledRecipient
from spamguard.verdict import Verdict

log = logging.getLogger("spamguard")

POLL_SECONDS = 2.0
FIRST_DELAY_SECONDS = 2.0  # Doubles with each failure.


def hold(
    spool: Spool,
    transaction: Transaction,
    queue_id: str,
    failed: list[tuple[Path, Reply]],
    verdict: Verdict,
    text: bytes,
) -> str:
    """Returns the copy's name, once it is safely on disk."""
    now = time.time()
    copy = SpooledCopy(
        queue_id=queue_id,
        sender=transaction.sender.spelled_for(EXTENSIONS),
        recipients=_held_recipients(failed),
        origin=dict(transaction.origin),
        held_at=now,
        retry_at=now + FIRST_DELAY_SECONDS,
        verdict=brief(verdict),
    )
    _report(name := spool.add(copy, text), copy)
    return name


def brief(verdict: Verdict) -> Verdict:
    """The findings are those of only one of the recipients, and the links have been counted already."""
    return replace(verdict, findings=(), summary=replace(verdict.summary, links=()))


class Retrier:
    """Every worker runs one for each server. A copy's lock decides which of them sends it."""

    def __init__(
        self, spool: Spool, hop: Callable[[], NextHop | None], publish: Subscriber, server: str
    ) -> None:
        self._spool, self._hop, self._publish, self._server = spool, hop, publish, server
        self._is_stopping = False
        self._woken = asyncio.Event()
        self._new: deque[str] = deque()
        self._unrecorded: dict[str, SpooledCopy] = {}  # What a full disk has kept out of a copy's file.

    async def run(self) -> None:
        look_at = 0.0
        while self._new or not self._is_stopping:
            self._woken.clear()
            try:
                await self._send_new()
                if time.monotonic() >= look_at:
                    await self._send_due()
                    look_at = time.monotonic() + POLL_SECONDS
            except Exception:
                # We may not know who has a copy, and must not keep sending it to them.
                log.exception("cannot retry held mail for now")
                look_at = time.monotonic() + MAX_DELAY_SECONDS
            if not (self._new or self._is_stopping):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), look_at - time.monotonic())

    def send_now(self, names: Iterable[str]) -> None:
        """Copies that have not been tried yet."""
        self._new.extend(names)
        self._woken.set()

    def stop(self) -> None:
        """`run` returns once the attempt under way is over, and the new copies have had theirs."""
        self._is_stopping = True
        self._woken.set()

    async def _send_new(self) -> None:
        while self._new:
            await self._retry(self._new.popleft())

    async def _send_due(self) -> None:
        copies = await asyncio.to_thread(self._spool.list) if self._hop() else {}
        self._unrecorded = {name: copy for name, copy in self._unrecorded.items() if name in copies}
        for name, copy in copies.items():
            if copy and copy.server == self._server and copy.is_due and not self._is_stopping:
                await self._retry(name)

    async def _retry(self, name: str) -> None:
        with self._spool.claim(name) as claimed:
            if not (claimed and (claimed[0].is_due or claimed[0].is_new) and (hop := self._hop())):
                return
            copy, text = claimed
            if (known := self._unrecorded.get(name)) and known.attempts > copy.attempts:
                copy = known
            if copy.is_due or copy.is_new:
                copy = _after_attempt(copy, await self._offer(hop, name, copy, text))
                _report(name, copy)
            if copy.recipients:
                await self._keep(name, copy, text)
            else:
                self._spool.remove(name)

    async def _keep(self, name: str, copy: SpooledCopy, text: bytes) -> None:
        try:
            await asyncio.to_thread(self._spool.write, name, copy, text)
            self._unrecorded.pop(name, None)
        except OSError as error:
            if name not in self._unrecorded:
                log.error("cannot update held copy %s, so some may get it twice: %s", name, error)
            self._unrecorded[name] = copy

    async def _offer(
        self, hop: NextHop, name: str, copy: SpooledCopy, text: bytes
    ) -> list[tuple[Path, Reply]]:
        recipients = [parse_recipient(f"TO:{r.path}") for r in copy.recipients if not r.refused]
        transaction = Transaction(hop, copy.origin, parse_sender(f"FROM:{copy.sender}"))
        try:
            replies = await transaction.send(recipients, text)
        finally:
            transaction.release()
        outcomes = list(zip(recipients, replies, strict=True))
        for news in _news(name, copy, transaction.sender, len(text), outcomes):
            self._publish(news)
        return [(recipient, reply) for recipient, reply in outcomes if not reply.ok]


def _after_attempt(copy: SpooledCopy, failed: list[tuple[Path, Reply]]) -> SpooledCopy:
    delay = min(FIRST_DELAY_SECONDS * 2 ** min(copy.attempts, 30), MAX_DELAY_SECONDS)
    left = (*(r for r in copy.recipients if r.refused), *_held_recipients(failed))
    return replace(copy, recipients=left, attempts=copy.attempts + 1, retry_at=time.time() + delay)


def _news(
    name: str, copy: SpooledCopy, sender: Path, size: int, outcomes: list[tuple[Path, Reply]]
) -> Iterator[Outcome]:
    """For each recipient whose wait is over."""
    client, verdicts = copy.origin.get("ADDR", ""), [copy.verdict] if copy.verdict else []
    for recipient, reply in outcomes:
        if reply.ok or reply.permanent:
            envelope = Envelope(sender.readable, (recipient.readable,), client, queue_id=copy.queue_id)
            outcome = f"{name} {'delivered' if reply.ok else 'refused, and still held'}: {reply}"
            yield Outcome("held", envelope, size, verdicts, outcome, time.time(), kept_at=copy.held_at)


def _held_recipients(failed: Iterable[tuple[Path, Reply]]) -> tuple[SpooledRecipient, ...]:
    return tuple(
        SpooledRecipient(path.spelled_for(EXTENSIONS), str(reply), reply.permanent) for path, reply in failed
    )


def _report(name: str, copy: SpooledCopy) -> None:
    if not copy.recipients:
        log.info("held copy %s of %s is delivered", name, copy.queue_id)
        return
    last = copy.recipients[-1]
    level = logging.ERROR if copy.refused else logging.WARNING
    fate = "see `spamguard held list`" if copy.refused else "will retry"
    log.log(level, "holding copy %s of %s for %s (%s): %s", name, copy.queue_id, last.path, last.reply, fate)
