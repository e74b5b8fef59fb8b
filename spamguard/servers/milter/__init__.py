"""The milter, for Postfix and Sendmail. The mail server keeps the message, and we tell it what to edit.

This file talks to the mail server, and asks the pipeline. codec reads what the mail server says and writes
what we say, conversation follows one connection, and copies serves recipients whose marks differ.
"""

import logging
import socket
import sys
from collections.abc import Awaitable, Iterator
from functools import partial

from msgspec.structs import replace

from spamguard.checks.check import Stage
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.message.edit import tag_insertion
from spamguard.outcome import Edits, Outcome
from spamguard.pipeline.delivery import note_departures
from spamguard.servers import Service
from spamguard.servers.listener import Client, Listener, ProtocolError
from spamguard.servers.milter import codec
from spamguard.servers.milter.codec import EndOfMessage, MilterCodec, Quit, Terms
from spamguard.servers.milter.conversation import Conversation, Incoming
from spamguard.servers.milter.copies import Copies, resendable
from spamguard.smtp.replies import OUR_FAULT, Reply
from spamguard.verdict import Action

log = logging.getLogger("spamguard")

TOO_MANY_FORGED = Reply(451, "4.6.0 The message has too many forged header fields")


class MilterServer(Listener):
    name = "milter"

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._copies = Copies(service)

    async def start(self, listener: socket.socket) -> None:
        await super().start(listener)
        self._copies.start()

    async def stop(self) -> None:
        await super().stop()
        await self._copies.stop()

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
                        due.append(await self._end_message(conversation, command))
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

    def _end_message(self, conversation: Conversation, command: EndOfMessage) -> Awaitable[bytes]:
        """Apart from `converse`, where a variable would keep the message in memory while the client idles."""
        envelope, message = conversation.end_message(command)
        return answer(self.service, self._copies, envelope, message, conversation.terms)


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


async def answer(
    service: Service, copies: Copies, envelope: Envelope, message: Incoming, terms: Terms
) -> bytes:
    """The packets that end a message."""
    outcome, abilities = Outcome("milter", envelope, message.size, []), terms.abilities
    try:
        original = partial(resendable, envelope, message)
        if len(envelope.recipients) > 1 or message.pipeline.has_alias_tables:
            abilities = replace(abilities, most_copies=partial(copies.most, original))
        outcome = await message.pipeline.handle(
            abilities, envelope, message.to_scan(), original, message.is_cut
        )
        outcome.size = message.size
        result, packets = _translated(outcome, message, terms)
        # Last, since nothing may fail once they are on their way.
        if (len(outcome.deliveries) > 1 or (outcome.paths and outcome.deliveries)) and not outcome.refusal:
            resent = original()
            assert resent  # Or there would be only one.
            if names := await copies.send(outcome, resent):
                result += f", with separate copies: {' '.join(names)}"
    except Exception as error:
        # Were we just to hang up, some mail servers would pass the message on with its forged fields.
        if isinstance(error, OSError | UserError):
            log.error("milter: cannot keep a copy of %s, so it is deferred: %s", envelope.queue_id, error)
        else:
            log.exception("milter: deferred a message after a fault of ours")
        outcome.refusal = OUR_FAULT
        result, packets = _translated(outcome, message, terms)
    if outcome.refusal:
        await message.pipeline.withdraw(outcome)
    else:
        note_departures(outcome)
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
    delivery = outcome.deliveries[0]  # Good mail, if there is any, takes the usual way.
    result = "accepted" if delivery.action is Action.ACCEPT else "tagged"
    packets, places = list(_edits(delivery.edits, message, terms)), delivery.places
    if outcome.paths:
        places = [sent for place in places if (sent := outcome.sent_places[place]) is not None]
    if len(places) < len(message.rcpt_arguments):
        staying = set(places)
        leaving = (one for place, one in enumerate(message.rcpt_arguments) if place not in staying)
        packets += map(codec.remove_recipient, leaving)
    if outcome.quarantine_id:
        result += f", partly quarantined as {outcome.quarantine_id}"
    return result, b"".join(packets) + codec.CONTINUE if places else codec.DISCARD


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
