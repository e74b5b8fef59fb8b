"""Carrying out an outcome at the relay: the next hop gets one copy for each set of marks.

The client gets one answer for all recipients. Until a copy has gone through, a failure is that answer and
the client keeps the mail. After that the answer must be 250, so what fails goes into the spool.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from stringzilla import find

from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.message.edit import mbox_line_as_field
from spamguard.outcome import Delivery, Outcome
from spamguard.pipeline.delivery import Abilities, Resendable
from spamguard.quarantine.store import Arrival
from spamguard.servers import Service
from spamguard.smtp.next_hop import HOP_FAILED, Transaction
from spamguard.smtp.paths import EXTENSIONS, Path, parse_recipient
from spamguard.smtp.replies import OUR_FAULT, Reply
from spamguard.spool.retry import hold
from spamguard.spool.store import Spool

# Once a copy is through, a client that tires of waiting would send it again. Postfix waits 100 seconds.
LATER_COPIES_SECONDS = 30.0

Failure = tuple[Delivery, list[tuple[Path, Reply]]]
Marker = Callable[[Delivery], bytes]

log = logging.getLogger("spamguard")


async def deliver(
    service: Service,
    abilities: Abilities,
    envelope: Envelope,
    transaction: Transaction,
    trace: bytes,
    message: bytes,
) -> Reply:
    """Returns the answer to the final dot."""
    pipeline, original = service.pipeline, partial(_resendable, envelope, transaction, trace, message)
    outcome = await pipeline.handle(abilities, envelope, message, original)
    if reply := outcome.refusal:
        result = outcome.refused
    elif not outcome.deliveries:
        reply, result = _quarantined(outcome), "quarantined"
    else:
        reply, result = await _send(service, outcome, transaction, partial(_marked, trace, message))
        if outcome.is_quarantine_away:
            result += ", as the quarantine is away"
        elif outcome.quarantine_id and reply.ok:
            result += f", partly quarantined as {outcome.quarantine_id}"
        elif outcome.quarantine_id:
            await pipeline.withdraw(outcome)
    service.publish(outcome, result if outcome.refusal else f"{result}: {reply}")
    return reply


def _resendable(envelope: Envelope, transaction: Transaction, trace: bytes, message: bytes) -> Resendable:
    sender, origin = transaction.sender.spelled_for(EXTENSIONS), dict(transaction.origin)
    paths = [recipient.spelled_for(EXTENSIONS) for recipient in transaction.recipients]
    return Resendable(
        Arrival(envelope.sender, sender, envelope.queue_id, origin, trace.decode()), paths, message
    )


def _quarantined(outcome: Outcome) -> Reply:
    return Reply(250, f"2.0.0 Ok: id {outcome.quarantine_id}")


def _marked(trace: bytes, message: bytes, delivery: Delivery) -> bytes:
    """Only the header is edited, so that a large body is copied just once."""
    gap = find(message, b"\r\n\r\n")
    end = len(message) if gap < 0 else gap + 2
    header = delivery.edits.applied_to(mbox_line_as_field(message[:end]))
    return b"".join((trace, header, memoryview(message)[end:]))


async def _send(
    service: Service, outcome: Outcome, transaction: Transaction, marked: Marker
) -> tuple[Reply, str]:
    """The answer for the client, and the result."""
    everybody = transaction.recipients
    if outcome.paths:
        everybody = [parse_recipient(f"TO:{path}") for path in outcome.paths]
    reply, failures = await _send_copies(transaction, everybody, outcome.deliveries, marked)
    if reply.permanent and outcome.quarantine_id:  # The hop's refusal is not for those whose copy we keep.
        reply = _quarantined(outcome)
    if not reply.ok:
        return reply, "refused" if reply.permanent else "deferred"
    if not failures:
        return reply, "delivered"
    spool, queue_id = Spool(service.home), outcome.envelope.queue_id
    try:
        for delivery, failed in failures:
            name = await asyncio.to_thread(
                hold, spool, transaction, queue_id, failed, delivery.verdict, marked(delivery)
            )
            for place in delivery.places:
                outcome.spooled += tuple((place, name, said) for to, said in failed if to is everybody[place])
    except (OSError, UserError) as error:
        log.error("cannot hold a copy of %s, so some recipients will get it twice: %s", queue_id, error)
        return OUR_FAULT, "deferred"
    return reply, "partly held"


async def _send_copies(
    transaction: Transaction, everybody: Sequence[Path], deliveries: Sequence[Delivery], marked: Marker
) -> tuple[Reply, list[Failure]]:
    """The answer for the client and, if that is 250, who has not got the message."""
    accepted: Reply | None = None
    failures: list[Failure] = []
    deadline = 0.0
    for delivery in deliveries:
        recipients = [everybody[place] for place in delivery.places]
        if accepted:
            replies = await _send_by(deadline, transaction, recipients, marked(delivery))
        else:
            replies = await transaction.send(recipients, marked(delivery))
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
            failures.append((delivery, failed))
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
