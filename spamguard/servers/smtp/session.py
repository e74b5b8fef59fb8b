"""A client's mail transactions: XFORWARD, MAIL, RCPT, DATA and RSET."""

# ruff: noqa: N802 (aiosmtpd names the verbs' methods)
import random
from collections.abc import Callable, Sequence

from aiosmtpd.smtp import syntax

from spamguard.checks.check import Stage
from spamguard.envelope import Envelope, Via
from spamguard.message.edit import MAX_HEADER_BYTES
from spamguard.pipeline.delivery import Abilities
from spamguard.servers import Capacity, Service, Share, makes_room
from spamguard.servers.smtp.commands import FarewellError, Setup, log
from spamguard.servers.smtp.delivery import deliver
from spamguard.servers.smtp.greeting import GreetingServer
from spamguard.servers.smtp.refusals import HopRefusals
from spamguard.smtp.data import MAX_HOPS, DataDecoder, header_of, is_looping, protocol_name, received
from spamguard.smtp.next_hop import Transaction
from spamguard.smtp.paths import Path, parse_recipient, parse_sender, parse_xforward
from spamguard.smtp.replies import RefusalError, Reply

PROGRESS_BYTES = 2**16  # Each so many buy more time, so that a slow link works and a trickle does not.

OK = Reply(250, "2.0.0 Ok")
GO_AHEAD = Reply(354, "End data with <CR><LF>.<CR><LF>")
TOO_BIG = Reply(552, "5.3.4 The message is too big")
HEADER_TOO_BIG = Reply(552, "5.3.4 The message's header is too big")
NO_ROOM = Reply(452, "4.3.1 Too many large messages at once, please retry")
LOOPING = Reply(554, f"5.4.6 The message has passed {MAX_HOPS} servers, so it is in a loop")
SHUTTING_DOWN = "4.3.2 Shutting down"


class Session(GreetingServer):
    def __init__(
        self,
        service: Service,
        current_setup: Callable[[], Setup],
        peers: set["Session"],
        capacity: Capacity,
        refusals: HopRefusals,
    ) -> None:
        super().__init__(current_setup())
        self._service = service
        self._current_setup = current_setup
        self._peers = peers
        self._capacity = capacity
        self._refusals = refusals
        self._share = Share()
        self._transaction: Transaction | None = None
        self._stages: frozenset[Stage] = frozenset()  # Those at which this transaction asks the pipeline.
        self._stopping = False

    async def admit(self) -> None:
        is_full = len(self._peers) >= self.setup.settings.max_connections
        if is_full and not makes_room(self._peers, self.loop.time()):
            log.warning("turned a client away: max_connections is reached")
            raise FarewellError("4.3.2 Too many connections")
        self._peers.add(self)
        self._capacity.shares.add(self._share)
        await self.identify_client()
        client, limit = self.client, self.setup.settings.max_connections_per_client
        if not (self.trusted or self._capacity.admits_stranger(self._share, client.network, limit)):
            log.warning("turned %s away: max_connections_per_client is reached", client.address)
            raise FarewellError("4.7.0 Too many connections from your address")

    @property
    def awaited_since(self) -> float:
        return self.wire.awaited_since

    def give_way(self) -> None:
        log.warning("closed the slowest client's connection: max_connections is reached")
        self.wire.end(FarewellError("4.3.2 Too many connections"))

    def leave(self) -> None:
        self._peers.discard(self)
        self._capacity.shares.discard(self._share)
        self._release()

    def stop(self, *, patiently: bool) -> None:
        """Say 421 when we next wait for the client or, `patiently`, once its transaction is over."""
        self._stopping = True
        if not (patiently and self._transaction):
            self.wire.end(FarewellError(SHUTTING_DOWN))

    def reset(self) -> None:
        self.client.forwarded = {}
        self._release()

    @syntax("RSET")
    async def smtp_RSET(self, arg: str) -> None:
        self.reset()
        self.say(OK)

    @syntax("XFORWARD attribute=value ...", when="trusted")
    async def smtp_XFORWARD(self, arg: str) -> None:
        if not self.trusted:
            raise RefusalError(550, "5.7.0 Not a trusted network")
        if self._transaction:
            raise RefusalError(503, "5.5.1 A transaction is under way")
        self.client.forwarded |= parse_xforward(arg)
        self.say(OK)

    @syntax("MAIL FROM:<address>", extended=" [parameters]")
    async def smtp_MAIL(self, arg: str | None) -> None:
        if self._transaction:
            raise RefusalError(503, "5.5.1 A transaction is under way")
        if not self.greeted:
            raise RefusalError(503, "5.5.1 Say EHLO first")
        if self._stopping:
            raise FarewellError(SHUTTING_DOWN)
        self.setup = self._current_setup()
        sender = parse_sender(arg or "")
        if sender.declared_size > self.setup.settings.max_message_bytes:
            self._log_and_refuse(TOO_BIG, f"<{sender.readable}>")
            return
        self._stages = frozenset() if self.setup.settings.after_queue else self._service.pipeline.early_stages
        # Only now has a front server said for which client it speaks.
        if self._stages and not await self._may_go_on((Stage.CONNECT, Stage.MAIL), sender):
            return
        self._transaction = Transaction(self.setup.hop, self.client.origin, sender)
        reply = await self._transaction.begin()
        if not reply.ok:
            self._note_refusal(reply, sender)
            self._release()
        self.say(reply)

    @syntax("RCPT TO:<address>", extended=" [parameters]")
    async def smtp_RCPT(self, arg: str | None) -> None:
        if not self._transaction:
            raise RefusalError(503, "5.5.1 Say MAIL first")
        recipient = parse_recipient(arg or "")
        if not self.setup.access.takes_mail_for(recipient.address, from_loopback=self.client.is_loopback):
            self._log_and_refuse(Reply(554, "5.7.1 Relay access denied"), f"<{recipient.readable}>")
        elif len(self._transaction.recipients) >= self.setup.settings.max_recipients:
            self.say(Reply(452, "4.5.3 Too many recipients"))
        elif not self._stages or await self._may_go_on((Stage.RCPT,), self._transaction.sender, recipient):
            reply = await self._transaction.add(recipient)
            if not reply.ok:
                self._note_refusal(reply, self._transaction.sender, recipient)
            self.say(reply)

    @syntax("DATA")
    async def smtp_DATA(self, arg: str) -> None:
        if not (transaction := self._transaction) or not transaction.recipients:
            raise RefusalError(503, "5.5.1 No recipient has been accepted")
        if arg:
            raise RefusalError(501, "5.5.4 Syntax: DATA")
        self.say(GO_AHEAD)
        message = await self._read_message()
        if isinstance(message, Reply):
            self._log_and_refuse(message, f"mail from <{transaction.sender.readable}>")
        else:
            await self._pass_on(transaction, message)
        self.reset()

    async def _read_message(self) -> bytes | Reply:
        """The message, or why we refuse it. RFC 5321 section 4.2.5 lets us say so only after its end."""
        wire, settings, share = self.wire, self.setup.settings, self._share
        decoder = DataDecoder(settings.max_message_bytes)
        next_mark = 0
        while True:
            rest = decoder.feed(wire.buffer) if wire.buffer else None
            wire.buffer = rest or b""
            kept = 0 if decoder.dropped else decoder.size
            if not self._capacity.grants(share, kept, settings.max_message_bytes):
                decoder.drop()
            if rest is not None:
                break
            if decoder.size >= next_mark and not decoder.too_big:
                wire.allow(settings.client_timeout)
                next_mark = decoder.size + PROGRESS_BYTES
            await wire.more()
        if decoder.dropped:
            return TOO_BIG if decoder.too_big else NO_ROOM
        header = header_of(message := decoder.message())
        if len(header) > MAX_HEADER_BYTES:
            return HEADER_TOO_BIG
        return LOOPING if is_looping(header) else message

    async def _pass_on(self, transaction: Transaction, message: bytes) -> None:
        forwarded_id = transaction.origin.get("IDENT", "")
        queue_id = forwarded_id if forwarded_id.isalnum() else f"{random.getrandbits(48):012X}"
        protocol = protocol_name(
            extended=self.client.extended,
            secure=self.wire.secure,
            utf8="SMTPUTF8" in transaction.sender.parameters,
        )
        trace = received(self.client.received_from, protocol, queue_id)
        envelope = self._envelope(transaction.sender, transaction.recipients, queue_id)
        # Behind a queue, a refusal would become a bounce.
        abilities = Abilities("smtp", not self.setup.settings.after_queue, True, self._stages)
        reply = await deliver(self._service, abilities, envelope, transaction, trace, message)
        self.commands_since_message = 0
        self.say(reply)
        if reply.ok and self.wire.ended and not (self.wire.buffer or self._stopping):
            log.warning("%s was delivered, but the client had hung up and may send it again", queue_id)

    async def _may_go_on(self, stages: Sequence[Stage], sender: Path, *recipients: Path) -> bool:
        """If not, the client has been told why."""
        pipeline, envelope = self._service.pipeline, self._envelope(sender, recipients)
        for stage in filter(self._stages.__contains__, stages):
            if (outcome := await pipeline.objection("smtp", stage, envelope)) and (reply := outcome.refusal):
                self._service.publish(outcome, outcome.refused)
                self.say(reply)
                return False
        return True

    def _envelope(self, sender: Path, recipients: Sequence[Path], queue_id: str = "") -> Envelope:
        origin, via = self.client.origin, Via.FRONT_SERVER if self.trusted else Via.STRANGER
        addresses = tuple([recipient.readable for recipient in recipients])
        return Envelope(
            sender.readable, addresses, origin.get("ADDR", ""), origin.get("HELO", ""), queue_id, "", via
        )

    def _note_refusal(self, reply: Reply, sender: Path, *recipients: Path) -> None:
        queue_id = self.client.origin.get("IDENT", "")
        self._refusals.note(self._envelope(sender, recipients, queue_id if queue_id.isalnum() else ""), reply)

    def _log_and_refuse(self, reply: Reply, what: str) -> None:
        log.info("did not take %s, sent by %s: %s", what, self.client.origin.get("ADDR"), reply.text)
        self.refuse(reply)

    def _release(self) -> None:
        self._share.message_bytes = 0
        if self._transaction:
            self._transaction.release()
            self._transaction = None
        if self._stopping:
            self.stop(patiently=False)
