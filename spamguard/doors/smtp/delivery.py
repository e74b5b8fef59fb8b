"""What becomes of a whole message: rejected, quarantined, or sent on in one copy for each set of marks.

The client gets one answer for all recipients. Until a copy has gone through, a failure is that
answer and the client keeps the mail. After that the answer must be 250, so what fails is held.
The quarantine comes first because it can be undone, as it is whenever the answer is not 250.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec import Struct
from stringzilla import find

from spamguard.doors.log import log_message
from spamguard.doors.quarantine.intake import Intake
from spamguard.doors.smtp.paths import EXTENSIONS, Path
from spamguard.doors.smtp.replies import Reply
from spamguard.doors.smtp.retry import hold
from spamguard.doors.smtp.server import OUR_FAULT, log
from spamguard.doors.smtp.transaction import HOP_FAILED, Transaction
from spamguard.engine import Engine
from spamguard.envelope import Envelope, Via
from spamguard.errors import UserError
from spamguard.message.edit import mbox_line_as_field
from spamguard.policy.marks import enforced, mark, verdict_headers
from spamguard.settings.marks import MarkSettings
from spamguard.store.held import HeldMail
from spamguard.store.quarantine import Arrival
from spamguard.verdict import Action, Verdict

# Once a copy is through, a client that tires of waiting would send it again. Postfix waits 100 seconds.
LATER_COPIES_SECONDS = 30.0

SPAM = Reply(550, "5.7.1 The message was refused as spam")

Judged = tuple[Path, Verdict]
Copy = tuple[Verdict, list[Path]]
Failure = tuple[Verdict, list[tuple[Path, Reply]]]


class Stores(NamedTuple):
    """Where mail goes that we accept and the next hop does not get."""

    held: HeldMail
    intake: Intake


async def deliver(
    engine: Engine,
    stores: Stores,
    transaction: Transaction,
    queue_id: str,
    trace: bytes,
    message: bytes,
    via: Via,
) -> Reply:
    """Scan the message, act on the verdicts and log the outcome. Returns the answer to the final dot."""
    settings, origin = engine.settings, transaction.origin
    envelope = Envelope(
        transaction.sender.readable,
        tuple([recipient.readable for recipient in transaction.recipients]),
        origin.get("ADDR", ""),
        origin.get("HELO", ""),
        queue_id,
        via=via,
    )
    verdicts = await stores.intake.honour_pass(message, await engine.judge(envelope, message))
    if not settings.relay.after_queue and {enforced(v, settings.marks) for v in verdicts} == {Action.REJECT}:
        reply, outcome = SPAM, "rejected"
    else:
        delivery = _Delivery(engine, stores, transaction, queue_id, trace, message)
        reply, outcome = await delivery.run(verdicts)
    log_message("smtp", envelope, len(message), verdicts, f"{outcome}: {reply}")
    return reply


class _Delivery(Struct):
    """A message that we do not refuse. Each step returns the answer, and the outcome for the log."""

    engine: Engine
    stores: Stores
    transaction: Transaction
    queue_id: str
    trace: bytes
    message: bytes

    def run(self, verdicts: list[Verdict]) -> Awaitable[tuple[Reply, str]]:
        fits = len(self.message) <= self.engine.settings.quarantine.max_message_bytes
        to_send: list[Judged] = []
        to_quarantine: list[Judged] = []
        for recipient, verdict in zip(self.transaction.recipients, verdicts, strict=True):
            is_wanted = fits and self.stores.intake.wants(self.engine, recipient.readable, verdict)
            (to_quarantine if is_wanted else to_send).append((recipient, verdict))
        return self._quarantine_and_send(to_quarantine, to_send) if to_quarantine else self._send(to_send)

    async def _quarantine_and_send(
        self, to_quarantine: list[Judged], to_send: list[Judged]
    ) -> tuple[Reply, str]:
        intake = self.stores.intake
        if not (message_id := await self._quarantine(to_quarantine)):
            if not intake.tags_instead:
                return OUR_FAULT, "deferred"
            reply, outcome = await self._send(to_send + to_quarantine)
            return reply, f"{outcome}, as the quarantine is away"
        accepted = Reply(250, f"2.0.0 Ok: id {message_id}")
        if not to_send:
            return accepted, "quarantined"
        reply, outcome = await self._send(to_send, accepted)
        if not reply.ok:
            await intake.withdraw(message_id)
            return reply, outcome
        return reply, f"{outcome}, partly quarantined as {message_id}"

    async def _quarantine(self, judged: list[Judged]) -> str | None:
        sender, origin = self.transaction.sender, dict(self.transaction.origin)
        arrival = Arrival(
            sender.readable, sender.spelled_for(EXTENSIONS), self.queue_id, origin, self.trace.decode()
        )
        recipients = [(path.readable, path.spelled_for(EXTENSIONS), verdict) for path, verdict in judged]
        return await self.stores.intake.hold(self.engine, arrival, recipients, self.message)

    async def _send(self, judged: list[Judged], quarantined: Reply | None = None) -> tuple[Reply, str]:
        copies = _copies(judged, self.engine.settings.marks)
        reply, failures = await _send_copies(self.transaction, copies, self._marked)
        if reply.permanent and quarantined:  # The hop's refusal is not for those whose copy we keep.
            reply = quarantined
        if not reply.ok:
            return reply, "refused" if reply.permanent else "deferred"
        if not failures:
            return reply, "delivered"
        try:
            await asyncio.to_thread(self._hold, failures)
        except (OSError, UserError) as error:
            log.error(
                "cannot hold a copy of %s, so some recipients will get it twice: %s", self.queue_id, error
            )
            return OUR_FAULT, "deferred"
        return reply, "partly held"

    def _hold(self, failures: list[Failure]) -> None:
        for verdict, failed in failures:
            hold(self.stores.held, self.transaction, self.queue_id, failed, verdict, self._marked(verdict))

    def _marked(self, verdict: Verdict) -> bytes:
        """Only the header is edited, so that a large body is copied just once."""
        message = self.message
        gap = find(message, b"\r\n\r\n")
        end = len(message) if gap < 0 else gap + 2
        header = mark(mbox_line_as_field(message[:end]), verdict, self.engine.settings.marks)
        return b"".join((self.trace, header, memoryview(message)[end:]))


def _copies(judged: list[Judged], marks: MarkSettings) -> list[Copy]:
    """Group the recipients whose headers would be the same. Good mail goes first."""
    if len(judged) == 1:
        [(recipient, verdict)] = judged
        return [(verdict, [recipient])]
    copies: dict[tuple[tuple[str, str], ...], Copy] = {}
    for recipient, verdict in judged:
        copies.setdefault(tuple(verdict_headers(verdict, marks)), (verdict, []))[1].append(recipient)
    return sorted(copies.values(), key=lambda copy: copy[0].action is not Action.ACCEPT)


async def _send_copies(
    transaction: Transaction, copies: list[Copy], marked: Callable[[Verdict], bytes]
) -> tuple[Reply, list[Failure]]:
    """The answer for the client and, if that is 250, who has not got the message."""
    accepted: Reply | None = None
    failures: list[Failure] = []
    deadline = 0.0
    for verdict, recipients in copies:
        if accepted:
            replies = await _send_by(deadline, transaction, recipients, marked(verdict))
        else:
            replies = await transaction.send(recipients, marked(verdict))
            deadline = time.monotonic() + LATER_COPIES_SECONDS
        failed = []
        for recipient, reply in zip(recipients, replies, strict=True):
            if reply.ok:
                accepted = accepted or reply
            else:
                failed.append((recipient, reply))
        if not accepted and (temporary := [reply for reply in replies if not reply.permanent]):
            return temporary[0], []
        if failed:
            failures.append((verdict, failed))
    return accepted or replies[0], failures


async def _send_by(
    deadline: float, transaction: Transaction, recipients: list[Path], text: bytes
) -> list[Reply]:
    if (seconds := deadline - time.monotonic()) > 0:
        try:
            async with asyncio.timeout(seconds):
                return await transaction.send(recipients, text)
        except TimeoutError:
            transaction.release()
    return [HOP_FAILED] * len(recipients)
