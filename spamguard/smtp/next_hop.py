"""The mail server that we send to: its idle connections, and one sender's mail on its way there."""

import asyncio
import contextlib
import logging
import re
import socket
import ssl
from collections.abc import Iterator

from spamguard.errors import UserError
from spamguard.settings.address import Address
from spamguard.settings.servers import RelaySettings
from spamguard.smtp.client import HopConnection, HopError
from spamguard.smtp.paths import Origin, Path
from spamguard.smtp.replies import Reply

MAX_IDLE = 20  # Each ties up one of Postfix's 100 server processes.
SWEEP_SECONDS = 2.0  # A connection unused from one sweep to the next is closed.
LOOK_SECONDS = 3.0  # How long a client's EHLO may wait for us to learn what the hop offers.

log = logging.getLogger("spamguard")
HOP_FAILED = Reply(451, "4.4.0 The next mail server is not available, please retry")


class NextHop:
    def __init__(self, settings: RelaySettings, hostname: str, tls: ssl.SSLContext | None) -> None:
        self.address = Address.parse(settings.next_hop or "")
        self._settings = settings
        self._hostname = hostname
        self._tls = tls
        self._extensions: dict[str, str] | None = None
        self._idle: list[HopConnection] = []  # The most recently used is last.
        self._max_idle = MAX_IDLE
        self._unused = 0  # How many, from the first, have not been taken since the last sweep.
        self._sweeper: asyncio.TimerHandle | None = None

    async def connect(self) -> HopConnection:
        connection = await HopConnection.open(self.address, self._settings, self._hostname, self._tls)
        self._extensions = connection.extensions
        return connection

    async def extensions(self) -> dict[str, str] | None:
        """What the hop offered when we last connected, or None if we have never reached it."""
        if self._extensions is None:
            with contextlib.suppress(HopError, TimeoutError):  # MAIL will report it.
                async with asyncio.timeout(LOOK_SECONDS):
                    self.give_back(await self.connect())
        return self._extensions

    async def is_reachable(self) -> bool:
        """The connection that shows it is kept, for the mail that follows."""
        try:
            async with asyncio.timeout(LOOK_SECONDS):
                kept = self.take()
                if kept and not kept.reusable:
                    kept.close()
                self.give_back(kept if kept and kept.reusable else await self.connect())
        except (HopError, TimeoutError):
            return False
        return True

    def take(self) -> HopConnection | None:
        """An idle connection, which the hop may have dropped without our knowing."""
        if not self._idle:
            return None
        self._unused = min(self._unused, len(self._idle) - 1)
        return self._idle.pop()

    def give_back(self, connection: HopConnection) -> None:
        if not connection.reusable or len(self._idle) >= self._max_idle:
            connection.close()
            return
        self._idle.append(connection)
        self._sweeper = self._sweeper or self._sweep_later()

    def close(self) -> None:
        """Close the idle connections now, and the others as they come back."""
        self._max_idle = 0
        if self._sweeper:
            self._sweeper.cancel()
        self._unused = len(self._idle)
        self._sweep()

    def _sweep_later(self) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        for connection in self._idle[: self._unused]:
            connection.close()
        del self._idle[: self._unused]
        self._unused = len(self._idle)
        self._sweeper = self._sweep_later() if self._idle else None


class Transaction:
    """Every fault of the hop comes back as a 4xx reply.

    A step is repeated on a new connection only while no text has been sent, so never with a duplicate.
    """

    def __init__(self, hop: NextHop, origin: Origin, sender: Path) -> None:
        self.origin = origin
        self.sender = sender
        self.recipients: list[Path] = []  # Those that the hop has accepted and awaits a text for.
        self._hop = hop
        self._connection: HopConnection | None = None

    async def begin(self) -> Reply:
        self.recipients = []
        if connection := self._connection or self._hop.take():
            self._connection = connection
            try:
                if connection.reusable:
                    reply = await connection.mail(self.origin, self.sender)
                    if not connection.refused:
                        return reply
            except HopError:
                pass
            self.release()  # It was stale, or had used up some allowance. Only a new one's answer counts.
        try:
            self._connection = await self._hop.connect()
            return await self._connection.mail(self.origin, self.sender)
        except HopError as error:
            return self._failed(error)

    async def add(self, recipient: Path) -> Reply:
        if not self._connection:
            return HOP_FAILED
        try:
            reply = await self._connection.rcpt(recipient)
        except HopError as error:
            return self._failed(error)
        if reply.ok:
            self.recipients.append(recipient)
        return reply

    async def send(self, recipients: list[Path], message: bytes) -> list[Reply]:
        """Send one copy, replaying the envelope if need be. Returns the outcome for each recipient."""
        if recipients == self.recipients and (outcome := await self._send_text(message)):
            return [outcome] * len(recipients)
        # Either this copy is for only some of them, or the hop hung up while our client was sending.
        if not (reply := await self.begin()).ok:
            return [reply] * len(recipients)
        replies = [await self.add(recipient) for recipient in recipients]
        if not self.recipients:
            return replies
        outcome = await self._send_text(message) or HOP_FAILED
        return [outcome if reply.ok else reply for reply in replies]

    def release(self) -> None:
        """Let go of the connection. Anything unfinished on it is reset before its next use."""
        if self._connection:
            self._hop.give_back(self._connection)
            self._connection = None

    async def _send_text(self, message: bytes) -> Reply | None:
        """None if the connection failed before the text was sent."""
        self.recipients = []
        if not self._connection:
            return None
        try:
            refusal = await self._connection.data()
        except HopError as error:
            self._failed(error)
            return None
        try:
            return refusal or await self._connection.text(message)
        except HopError as error:
            return self._failed(error)

    def _failed(self, error: HopError) -> Reply:
        log.warning("next hop %s: %s", self._hop.address, error)
        self.release()
        return HOP_FAILED


async def probe_next_hop(settings: RelaySettings) -> str:
    """Say hello to the next hop as the relay would, and return its greeting. UserError if that fails."""
    hop = next_hop(settings)
    try:
        connection = await hop.connect()
    except HopError as error:
        raise UserError(f"next hop {hop.address}: {error}") from error
    connection.close()
    return connection.greeting


def own_name(settings: RelaySettings) -> str:
    return settings.hostname or re.sub(r"[^A-Za-z0-9.-]", "-", socket.gethostname())


def next_hop(settings: RelaySettings) -> NextHop:
    context = None
    if settings.next_hop_tls == "verify":
        with reading_pem(settings.next_hop_ca or "the system's certificates"):
            context = ssl.create_default_context(cafile=settings.next_hop_ca)
    elif settings.next_hop_tls == "encrypt":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return NextHop(settings, own_name(settings), context)


@contextlib.contextmanager
def reading_pem(files: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot use {files} for TLS ({error.strerror}): [relay] needs readable, unencrypted PEM files."
        ) from error
