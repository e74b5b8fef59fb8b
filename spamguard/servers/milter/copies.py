"""Separate copies, for the recipients whose marks differ from those on the mail server's own copy.

A milter has one set of edits for all recipients. So the others are taken out of the envelope, and we send
their copies through `milter.next_hop`. Each is in the spool before we answer, and leaves it a moment later.
"""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.outcome import Delivery, Outcome
from spamguard.pipeline.delivery import Original, Resendable
from spamguard.quarantine.store import Arrival
from spamguard.servers import Service
from spamguard.servers.milter.conversation import Incoming
from spamguard.settings import Settings
from spamguard.settings.servers import RelaySettings
from spamguard.smtp.data import received, received_from, with_crlf
from spamguard.smtp.next_hop import NextHop, next_hop
from spamguard.smtp.paths import EXTENSIONS, Path, parse_recipient, parse_sender, tidy
from spamguard.smtp.replies import RefusalError
from spamguard.spool.retry import Retrier, brief
from spamguard.spool.store import HANDOVER_SECONDS, Spool, SpooledCopy, SpooledRecipient
from spamguard.verdict import Action

# Of one message. Each copy costs a write and a sync while the sender waits.
MAX_COPIES, MAX_COPIED_BYTES = 50, 2**27
HOP_GRACE_SECONDS = 10.0  # When we stop, for the copies that are on their way.

_DSN_KEYWORDS = ("RET=", "ENVID=", "NOTIFY=", "ORCPT=")  # RFC 3461 section 4.

log = logging.getLogger("spamguard")


class Copies:
    def __init__(self, service: Service) -> None:
        self._service, self._spool = service, Spool(service.home)
        self._route: RelaySettings | None = None
        self._hop: NextHop | None = None
        self._retrier = Retrier(self._spool, self._current_hop, service.publish, "milter")

    def start(self) -> None:
        self._retrying = asyncio.create_task(self._retrier.run())

    async def stop(self) -> None:
        self._retrier.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._retrying, HOP_GRACE_SECONDS)
        if self._hop:
            self._hop.close()

    async def most(self, original: Original) -> int:
        """How many copies this message can become, with the mail server's own."""
        hop = self._current_hop()
        if not hop or self._service.pipeline.settings.marks.shadow or not (message := original()):
            return 1
        # A port that was never opened must not leave mail waiting in the spool.
        if not await hop.is_reachable():
            log.warning("milter: next_hop %s does not answer, so recipients share one copy", hop.address)
            return 1
        return max(2, min(MAX_COPIES, MAX_COPIED_BYTES // len(message.text)))

    async def send(self, outcome: Outcome, message: Resendable) -> list[str]:
        """To all whom the mail server's own copy does not serve: that is the first, and goes to no member.

        Returns their names in the spool, or raises and leaves none there.
        """
        first, *others = outcome.deliveries
        if outcome.paths:
            message = message._replace(paths=outcome.paths)
            if members := [place for place in first.places if outcome.sent_places[place] is None]:
                others.insert(0, replace(first, places=members))
        names = await asyncio.to_thread(self._spooled, others, message)
        separate = zip(others, names, strict=True)
        outcome.spooled = tuple((place, name, None) for one, name in separate for place in one.places)
        self._retrier.send_now(names)
        return names

    def _spooled(self, deliveries: Sequence[Delivery], message: Resendable) -> list[str]:
        # A milter is shown bare line ends as they came, and one could end DATA or hide a forged field.
        text, trace = with_crlf(message.text).removesuffix(b"\r\n") + b"\r\n", message.arrival.trace.encode()
        names: list[str] = []
        try:
            for one in deliveries:
                names.append(self._spool.add(_new_copy(one, message), trace + one.edits.applied_to(text)))
        except Exception:
            for name in names:  # The sender keeps the mail, and will bring it again.
                self._spool.remove(name)
            raise
        return names

    def _current_hop(self) -> NextHop | None:
        if (route := route_of(self._service.pipeline.settings)) != self._route:
            if self._hop:
                self._hop.close()
            self._route, self._hop = route, None
            try:
                self._hop = next_hop(route) if route.next_hop else None
            except UserError as error:
                log.error("milter: cannot send separate copies: %s", error)
        return self._hop


def route_of(settings: Settings) -> RelaySettings:
    """Our name, the timeouts and TLS are as for the relay."""
    return replace(settings.relay, next_hop=settings.milter.next_hop)


def resendable(envelope: Envelope, message: Incoming) -> Resendable | None:
    """None if we lack some of the text, or SMTP cannot carry one of the addresses."""
    addresses = "".join([envelope.sender, *envelope.recipients])
    if not (envelope.recipients and (text := message.whole())) or "\N{REPLACEMENT CHARACTER}" in addresses:
        return None
    parameters = " BODY=8BITMIME" * (not text.isascii()) + " SMTPUTF8" * (not addresses.isascii())
    if not all(message.rcpt_arguments):  # Without its spelling, a recipient cannot be removed.
        return None
    try:
        sender = _spelled(parse_sender, f"FROM:<{envelope.sender}>{parameters}", message.mail_arguments)
        paths = [
            _spelled(parse_recipient, f"TO:<{address}>", arguments)
            for address, arguments in zip(envelope.recipients, message.rcpt_arguments, strict=True)
        ]
    except RefusalError:
        return None
    helo, address = tidy(envelope.helo), envelope.client_address
    origin, trace = {}, b""
    if address:  # The mail server's own Received field is not shown to us.
        origin = {"ADDR": address, "HELO": helo, "SOURCE": "REMOTE"}
        start = received_from(helo or "unknown", address, socket.gethostname())
        trace = received(start, "ESMTPA" if envelope.login else "SMTP", envelope.queue_id or "unknown")
    return Resendable(
        Arrival(envelope.sender, sender, envelope.queue_id, origin, trace.decode()), paths, text
    )


def _spelled(parse: Callable[[str], Path], start: str, arguments: bytes) -> str:
    """With the sender's wishes for delivery notices, which may be to get none, if they are well formed."""
    words = arguments.decode(errors="replace").split("\0")[1:]
    wishes = [word for word in words if word.isascii() and word.upper().startswith(_DSN_KEYWORDS)]
    try:
        return parse(" ".join([start, *wishes])).spelled_for(EXTENSIONS)
    except RefusalError:
        return parse(start).spelled_for(EXTENSIONS)


def _new_copy(delivery: Delivery, message: Resendable) -> SpooledCopy:
    arrival, now = message.arrival, time.time()
    action = Action.ACCEPT if delivery.action is Action.ACCEPT else Action.TAG
    return SpooledCopy(
        queue_id=arrival.queue_id,
        sender=arrival.path,
        recipients=tuple(
            SpooledRecipient(message.paths[at], "not yet tried", False) for at in delivery.places
        ),
        origin=arrival.origin | {"IDENT": arrival.queue_id},
        held_at=now,
        retry_at=now + HANDOVER_SECONDS,
        attempts=0,
        verdict=replace(brief(delivery.verdict), action=action),
        server="milter",
    )
