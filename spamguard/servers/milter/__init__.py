"""The milter, for Postfix and Sendmail. The mail server keeps the message, and we tell it what to edit.

Only this file does I/O, and asks the pipeline. codec reads what the mail server says and writes what we
say, and conversation follows one connection.
"""

import logging
import socket
import sys
from collections.abc import Callable, Iterator
from functools import partial

from spamguard.checks.check import Stage
from spamguard.envelope import Envelope
from spamguard.message.edit import tag_insertion
from spamguard.outcome import Edits, Outcome
from spamguard.pipeline.delivery import Resendable
from spamguard.quarantine.store import Arrival
from spamguard.servers import Service
from spamguard.servers.listener import Client, Listener, ProtocolError
from spamguard.servers.milter import codec
from spamguard.servers.milter.codec import EndOfMessage, MilterCodec, Quit, Terms
from spamguard.servers.milter.conversation import Conversation, Incoming
from spamguard.smtp.data import received, received_from
from spamguard.smtp.paths import EXTENSIONS, parse_recipient, parse_sender, tidy
from spamguard.smtp.replies import OUR_FAULT, RefusalError, Reply
from spamguard.verdict import Action

log = logging.getLogger("spamguard")

TOO_MANY_FORGED = Reply(451, "4.6.0 The message has too many forged header fields")


class MilterServer(Listener):
    name = "milter"

    async def converse(self, client: Client) -> None:
        share = client.share
        reader, conversation = MilterCodec(), Conversation(self.service, partial(self.capacity.grants, share))
        idle = True
        while data := await client.read(idle=idle):
            due = []
            try:
                for command in reader.feed(data):
                    if type(command) is Quit:
                        return
                    if type(command) is EndOfMessage:
                        # Under no name here, which would keep it in memory while the connection idles.
                        due.append(
                            await answer(self.service, *conversation.end_message(command), conversation.terms)
                        )
                    elif reply := conversation.hear(command):
                        if stage := conversation.terms.stages.get(type(command)):
                            reply = await _early_answer(self.service, stage, conversation) or reply
                        due.append(reply)
            except ValueError as error:
                raise ProtocolError(error) from error
            finally:
                await _acknowledge(client, b"".join(due))
            if idle := conversation.is_between_messages:
                share.message_bytes = 0
                idle = reader.is_between_packets
        if not reader.is_between_packets:
            raise ProtocolError("it hung up in the middle of a packet")


async def _acknowledge(client: Client, packets: bytes) -> None:
    """Mail servers hold a small write back until TCP has acknowledged the last one (RFC 896).

    With no reply to carry that acknowledgement, the kernel would delay it, and so the message, by 40 ms.
    """
    if packets:
        await client.write(packets)
    elif sys.platform == "linux" and client.host:
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


async def _early_answer(service: Service, stage: Stage, conversation: Conversation) -> bytes | None:
    """The refusal, if the pipeline has one at this stage."""
    if not (outcome := await service.pipeline.objection("milter", stage, conversation.so_far(stage))):
        return None
    conversation.refused(stage)
    service.publish(outcome, outcome.refused)
    return codec.refuse(str(outcome.refusal))


async def answer(service: Service, envelope: Envelope, message: Incoming, terms: Terms) -> bytes:
    """The packets that end a message."""
    outcome = Outcome("milter", envelope, message.size, [])
    try:
        original = partial(resendable, envelope, message.whole)
        outcome = await message.pipeline.handle(
            terms.abilities, envelope, message.to_scan(), original, message.is_cut
        )
        outcome.size = message.size
        result, packets = _translated(outcome, message, terms)
    except Exception:
        # Were we just to hang up, some mail servers would pass the message on with its forged fields.
        log.exception("milter: deferred a message after a fault of ours")
        outcome.refusal = OUR_FAULT
        result, packets = _translated(outcome, message, terms)
    service.publish(outcome, result)
    return packets


def _translated(outcome: Outcome, message: Incoming, terms: Terms) -> tuple[str, bytes]:
    """The result, and the packets."""
    if message.has_too_many_forged and any(not one.is_shadow for one in outcome.deliveries):
        outcome.refusal = outcome.refusal or TOO_MANY_FORGED
    if outcome.refusal:
        return outcome.refused, codec.refuse(str(outcome.refusal))
    if not outcome.deliveries:
        return f"quarantined: id {outcome.quarantine_id}", codec.DISCARD
    (delivery,) = outcome.deliveries
    packets = b"".join(_edits(delivery.edits, message, terms)) + codec.CONTINUE
    return "accepted" if delivery.action is Action.ACCEPT else "tagged", packets


def _edits(edits: Edits, message: Incoming, terms: Terms) -> Iterator[bytes]:
    """The mail server counts the fields anew after each edit, so ours are added last."""
    tag = edits.subject_tag
    if terms.may_change:
        # From the last to the first, so that no deletion changes the number of another.
        yield from (codec.delete_header(name, number) for name, number in reversed(message.forged))
        if tag:
            yield from _tagged_subjects(message.subjects, tag, terms)
    if terms.may_add:
        if tag and not message.subjects:
            yield terms.add_header(
                b"Subject", tag_insertion(b"", tag, b"\n").removeprefix(terms.implied_space)
            )
        for name, value in reversed(edits.added):
            yield terms.add_header(name.encode(), (b" " + value.encode()).removeprefix(terms.implied_space))


def _tagged_subjects(subjects: list[tuple[bytes, bytes]], tag: str, terms: Terms) -> Iterator[bytes]:
    for number, (name, value) in enumerate(subjects, 1):
        if insertion := tag_insertion(value, tag, b"\n"):
            tagged = (insertion + value).removeprefix(terms.implied_space)
            yield codec.change_header(name.rstrip(), number, tagged)


def resendable(envelope: Envelope, whole: Callable[[], bytes | None]) -> Resendable | None:
    """None if we lack some of the text, or SMTP cannot carry one of the addresses."""
    addresses = "".join([envelope.sender, *envelope.recipients])
    if not (envelope.recipients and (text := whole())) or "\N{REPLACEMENT CHARACTER}" in addresses:
        return None
    parameters = " BODY=8BITMIME" * (not text.isascii()) + " SMTPUTF8" * (not addresses.isascii())
    try:
        sender = parse_sender(f"FROM:<{envelope.sender}>{parameters}").spelled_for(EXTENSIONS)
        paths = [parse_recipient(f"TO:<{to}>").spelled_for(EXTENSIONS) for to in envelope.recipients]
    except RefusalError:
        return None
    helo, address = tidy(envelope.helo), envelope.client_address
    origin, trace = {}, b""
    if address:  # The mail server's own Received field is not shown to us, and goes with the discarded mail.
        origin = {"ADDR": address, "HELO": helo, "SOURCE": "REMOTE"}
        start = received_from(helo or "unknown", address, socket.gethostname())
        trace = received(start, "SMTP", envelope.queue_id or "unknown")
    return Resendable(
        Arrival(envelope.sender, sender, envelope.queue_id, origin, trace.decode()), paths, text
    )
